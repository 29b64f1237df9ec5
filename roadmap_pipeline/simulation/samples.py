"""The files that `roadmap demo` runs on."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd

from roadmap_pipeline.simulation.drone import write_drone_sample
from roadmap_pipeline.simulation.roads import Town
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline.simulation.traffic import drive

DEGREE_DIGITS = 7
"""About a centimetre."""


class Sample(NamedTuple):
    """What a dataset's definition names."""

    sources: list[Path]
    crs: str | None = None
    reference: Path | None = None
    labels: Path | None = None


def write_sample(name: str, folder: Path) -> Sample:
    """Write one of `SAMPLES` into `folder`. The bytes are the same each time."""
    folder.mkdir(parents=True, exist_ok=True)
    return SAMPLES[name](folder)


def _write_town(folder: Path) -> Sample:
    """Two weeks of a fleet's logs, and a map of its town with two faults to find."""
    town = make_town(seed=1, motorway=True)
    fixes = drive(town, trips=600, seed=1)
    places = gpd.GeoSeries.from_xy(fixes["x"], fixes["y"], crs=town.edges.crs).to_crs(4326)
    log = fixes[["vehicle_id", "time"]].assign(
        lon=places.x.round(DEGREE_DIGITS),
        lat=places.y.round(DEGREE_DIGITS),
        altitude=fixes["altitude_m"].round(1),
    )
    traces, reference = folder / "traces.csv", folder / "reference.geojson"
    log.to_csv(traces, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    reference.write_text(_outdated_map(town).to_json(drop_id=True, to_wgs84=True), encoding="utf-8")
    return Sample([traces], reference=reference)


def _outdated_map(town: Town) -> gpd.GeoDataFrame:
    """The town's roads without the winding one, and with one block of a one-way street reversed."""
    roads = town.edges[town.edges["kind"] != "winding"].copy()
    block = roads.index[roads["kind"] == "oneway"][2]
    roads.loc[block, "geometry"] = roads.geometry[block].reverse()
    return roads[["reference_id", "oneway", "geometry"]]


def _write_drone(folder: Path) -> Sample:
    return Sample([write_drone_sample(folder)], labels=folder / "labels")


SAMPLES: dict[str, Callable[[Path], Sample]] = {"town": _write_town, "drone": _write_drone}
