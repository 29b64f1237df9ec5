"""A tiny fleet, and workspaces that hold it: what the tests of the store, the commands and Dagster run on."""

import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import geopandas as gpd

import roadmap_pipeline as api
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive

ROADMAP = [sys.executable, "-m", "roadmap_pipeline"]
STAGE_NAMES = [stage.name for stage in STAGES]
CRS = "EPSG:32632"
EAST, NORTH = 500_000, 5_400_000
MAIN_STREET = [(0, 0), (400, 0), (800, 0)]
CROSS_STREET = [(400, -300), (400, 0), (400, 300)]
SIDE_STREET = [(800, 0), (800, 400)]
UNDRIVEN_RING = [(-200, -500), (1500, -500), (1500, 600), (-200, 600), (-200, -500)]
ALL_STREETS = (MAIN_STREET, CROSS_STREET, SIDE_STREET)


def town(streets=ALL_STREETS):
    return town_of([[(EAST + x, NORTH + y) for x, y in street] for street in streets], crs=CRS)


def write_day(folder, day, streets=ALL_STREETS, **fleet):
    """One day's log of March 2025, in longitude and latitude."""
    fixes = drive(
        town(streets),
        seed=day,
        start=f"2025-03-{day:02}",
        **{"trips": 30, "days": 0.9, "vehicles": 8} | fleet,
    )
    places = gpd.GeoSeries.from_xy(fixes["x"], fixes["y"], crs=CRS).to_crs(4326)
    log = fixes[["vehicle_id", "time"]].assign(lon=places.x.round(7), lat=places.y.round(7))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"day{day:02}.csv"
    log.to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    return path


def define_fleet(home, name="fleet"):
    """Two days of logs, and a reference that lacks the side street."""
    folder = home / "data" / name
    for day in (1, 2):
        write_day(folder, day)
    roads = town([MAIN_STREET, CROSS_STREET, UNDRIVEN_RING]).edges[["reference_id", "oneway", "geometry"]]
    (folder / "reference.geojson").write_text(roads.to_json(drop_id=True, to_wgs84=True))
    (folder / "dataset.toml").write_text('# The test fleet.\nreference = "reference.geojson"\n')
    return folder


@cache
def _published_once():
    folder = tempfile.TemporaryDirectory()
    define_fleet(Path(folder.name))
    api.workspace(folder.name).run("fleet")
    return folder


def copy_published(home):
    """A workspace in which the dataset "fleet" has been run and published."""
    shutil.copytree(_published_once().name, home, dirs_exist_ok=True)
    return api.workspace(home)


def redefine(workspace, text, name="fleet"):
    """Put `text` after the reference in the dataset's definition."""
    (workspace.dataset(name).folder / "dataset.toml").write_text(f'reference = "reference.geojson"\n{text}\n')


def environment_for(home, **variables):
    return {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"} | {
        "ROADMAP_HOME": str(home),
        **variables,
    }


def computed(outcomes):
    return [stage for stage, outcome in outcomes.items() if outcome == "computed"]


def snapshot(folder):
    """Every file's content, by its path."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
