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
