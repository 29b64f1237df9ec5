"""The traces that the models are fitted on, each with its truth. Cases of one city are left out together."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline.simulation.roads import Road, town_of
from roadmap_pipeline.simulation.towns import make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet, simulate
from roadmap_pipeline_tests.benchmarks.yardstick import CRS_BY_SET, traces_of
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.simulation.tables import raw_tables

KEPT_TABLES = ("split_traces", "site", "scales", "tunnels", "traces", "headings", "grouped_strokes")
CAB_BOXES = {20: (548_000, 4_177_000, 555_000, 4_185_500), None: (551_500, 4_181_300, 555_000, 4_184_200)}
"""By number of cabs, the part of San Francisco that is used, in UTM metres."""


class Case(NamedTuple):
    city: str
    tables: dict
    truth: gpd.GeoDataFrame
    lacks_dead_ends: bool = False


def benchmark_case(name, traces=None, every=1):
    """A public benchmark, with only one fix in `every`."""
    raw = _read([traces or traces_of(name)], CRS_BY_SET[name])
    raw["raw_traces"] = raw["raw_traces"][::every].reset_index(drop=True)
    driven = gpd.read_file(SHARED / "data" / name / "driven.geojson").to_crs(raw["site"]["crs"].item())
    return Case(name.split("_")[0], _to_strokes(raw), driven, name not in ("porto", "suburb"))


def cab_case(folder, cabs):
    """Cabspotting has no driven roads, so its truth is the whole reference with its legal directions."""
    raw = _read(sorted(folder.glob("new_*.txt"))[:cabs], None)
    reference = gpd.read_parquet(SHARED / "data/san_francisco/reference.parquet").to_crs(
        raw["site"]["crs"].item()
    )
    truth = reference.assign(forward=1, backward=~reference["oneway"]).explode()
    return Case("san_francisco", _to_strokes(raw, shapely.box(*CAB_BOXES[cabs])), truth)


def simulated_cases():
    """Clean and faulty loggers that the public sets lack. The seeds differ from those of the tests."""
    x = np.arange(0, 3000, 10.0)
    winding = town_of([Road(np.column_stack([x, 70 * np.sin(x / 55)]), speed_mps=9)])
    fleets = [
        (make_town(201, motorway=True), Fleet(60, 1, 1.5)),
        (make_town(202, motorway=True), Fleet(400, 2, 4, jump_share=0.02)),
        (make_town(203, motorway=True), Fleet(1500, 15, 4, jump_share=0.02)),
        (make_town(204), Fleet(2000, 30, 6, jump_share=0.01)),
        (make_town(205), Fleet(300, 5, 7, fragment_fixes=6)),
        (make_city(10, 206), Fleet(2500, 60, 8)),
        (winding, Fleet(400, 30, 6)),
        (_small_roundabouts(), Fleet(250, 0.2, 0.2)),
    ]
    for seed, (town, fleet) in enumerate(fleets, 200):
        fixes, driven = simulate(town, fleet, seed)
        yield Case("simulated", _to_strokes(raw_tables(fixes)), driven)
    for seed, (town, fleet) in enumerate(
        [(make_town(207), Fleet(3000, 20, 4)), (_crossing(), Fleet(4000, 40, 4))], 220
    ):
        fixes, driven = simulate(town, fleet, seed)
        yield Case("simulated", _to_strokes(raw_tables(_with_scatter(fixes, seed))), driven)


def _crossing():
    """Two avenues and a cross street, with no other road that scatter could be on."""
    return town_of(
        [*([(-1000, y), (0, y), (1000, y)] for y in (0, 350)), [(0, -800), (0, 0), (0, 350), (0, 1100)]]
    )


def _with_scatter(fixes, seed):
    """As between towers: toward the middle, ever more fixes are thrown aside."""
    rng, xy = np.random.default_rng(seed), fixes[["x", "y"]].to_numpy()
    is_thrown = rng.random(len(xy)) < 0.45 - np.hypot(*(xy - xy.mean(0)).T) / 1500
    x, y = (xy + is_thrown[:, None] * rng.standard_t(6, xy.shape) * 40).T
    return fixes.assign(x=x, y=y)


def _small_roundabouts():
    """Two in a row, as a drone sees them."""
    ring = np.exp(2j * np.pi * np.arange(25) / 24).round(9)
    rings = [Road(_xy(middle + radius_m * ring), True, 6) for middle, radius_m in ((0, 11), (70, 15))]
    arms = [
        [11, 55],
        *([11 * ring[k], 45 * ring[k]] for k in (8, 15)),
        *(70 + np.array([15, 50]) * ring[k] for k in (1, 7, 18)),
    ]
    return town_of([*rings, *(Road(_xy(np.array(arm)), speed_mps=8) for arm in arms)])


def _xy(points):
    return np.column_stack([points.real, points.imag])


def _read(sources, crs):
    return dict(
        run_in_memory(
            sources, configure(up_to("raw_traces"), "default", {"raw_traces.crs": crs} if crs else {})
        )
    )


def _to_strokes(raw, box=None):
    settings = configure(up_to("grouped_strokes")[1:], "default", {"split_traces.tile_m": 0})
    tables = dict(run_in_memory(raw, {"split_traces": settings.pop("split_traces")}))
    if box:
        fixes = tables["split_traces"]
        fixes = fixes[shapely.contains_xy(box, fixes["x"], fixes["y"])]
        piece = np.cumsum(starts_run(fixes["piece"].to_numpy(), fixes.index - np.arange(len(fixes)))) - 1
        tables["split_traces"] = fixes.assign(piece=piece).reset_index(drop=True)
    tables = run_in_memory(tables, settings)
    return {name: tables[name] for name in KEPT_TABLES}


def all_cases(cabs_folder):
    cases = [benchmark_case(name) for name in CRS_BY_SET]
    cases += [
        benchmark_case("porto", every=4),
        *(benchmark_case("chicago", every=n) for n in (2, 5)),
        *simulated_cases(),
    ]
    return cases + [cab_case(cabs_folder, cabs) for cabs in CAB_BOXES if cabs_folder]
