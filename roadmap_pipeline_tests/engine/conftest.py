import pytest

import roadmap_pipeline as api
from roadmap_pipeline.simulation.towns import CRS, make_city
from roadmap_pipeline.simulation.traffic import drive

CITY = make_city(8, seed=3)
TILED = {"split_traces.tile_m": 1000}


def write_log(path, fixes):
    fixes[["vehicle_id", "time", "x", "y"]].to_parquet(path)


@pytest.fixture(scope="session")
def logs(tmp_path_factory):
    """Three files of a city that lies in several tiles. Each vehicle is in all of them."""
    folder = tmp_path_factory.mktemp("logs")
    fixes = drive(CITY, trips=250, interval_s=3).sort_values("time")
    for number in range(3):
        write_log(
            folder / f"{number}.parquet",
            fixes.iloc[number * len(fixes) // 3 : (number + 1) * len(fixes) // 3],
        )
    return folder


@pytest.fixture(scope="session")
def untiled(logs):
    return api.infer(logs, crs=CRS)


@pytest.fixture(scope="session")
def tiled(logs):
    return api.infer(logs, crs=CRS, settings=TILED)
