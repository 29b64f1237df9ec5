import pytest

from roadmap_pipeline import infer
from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline.simulation.towns import CRS, make_town
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.outputs.pages import chromium
from roadmap_pipeline_tests.outputs.tiny_map import tiny_map
from roadmap_pipeline_tests.simulation.tables import raw_tables


@pytest.fixture
def tiny():
    return tiny_map()


@pytest.fixture(scope="session")
def town():
    """Every table up to the map, inferred from a simulated fleet."""
    raw = raw_tables(drive(make_town(seed=2), seed=2, trips=200), crs=CRS)
    return run_in_memory(raw, configure(up_to("inferred_map")[1:], "default", {}))


@pytest.fixture(scope="session")
def chicago(shared):
    return dict(infer([shared / "data/chicago/traces.zip"], crs="EPSG:32616").tables)


@pytest.fixture(scope="session", params=["town", "chicago"])
def inferred(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
