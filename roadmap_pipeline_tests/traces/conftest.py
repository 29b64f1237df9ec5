import pytest

from roadmap_pipeline_tests.traces.reads import read
from roadmap_pipeline_tests.traces.writers import fleet, write_csv


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """What the default fleet reads as from a plain CSV."""
    return read(write_csv(fleet(), tmp_path_factory.mktemp("clean")))
