from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of benchmarks and real sample files, kept beside the repository."""
    if not SHARED.is_dir():
        pytest.skip(
            "needs the benchmarks and sample files in ../shared, which are not part of the repository"
        )
    return SHARED


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The current workspace, in which the dataset "fleet" is published. Its path needs quoting everywhere."""
    from roadmap_pipeline_tests.fleets import copy_published

    home = tmp_path / "it's a [home]? 100%20 #1: {a}; $b"
    monkeypatch.setenv("ROADMAP_HOME", str(home))
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    return copy_published(home)
