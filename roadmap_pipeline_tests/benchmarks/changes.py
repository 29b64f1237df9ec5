"""Damage the benchmarks' reference maps, and see whether the findings point at the damage.

Stretches from junction to junction are drawn at random among the well-driven ones, whatever lies beside them.
"""

import argparse

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline import infer
from roadmap_pipeline.findings.changes import find_changes
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.reading.maps import MapReader, read_source_map
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED

CITIES = {"chicago": ("traces.zip", "EPSG:32616", 15), "berlin": ("traces.csv.gz", "EPSG:32633", 40)}
WELL_DRIVEN_PASSES, MIN_LENGTH_M = 10, 80.0
APART_M = 60.0
"""Damaged stretches lie this far apart, so that a finding can point at one only."""
NEAR_M = 20.0
KINDS_OF_DAMAGE = {"removed": ["missing_road", "missing_connection"], "reversed": ["wrong_oneway"]}


def well_driven_stretches(reference, driven):
    """Lines between junctions, with their `rows` of the reference and whether they can be reversed."""
    stretches = gpd.GeoDataFrame(geometry=graph_of(reference).lines.to_shapely(), crs=reference.crs)
    middles = reference.interpolate(0.5, normalized=True)
    row, twin = driven.sindex.nearest(middles, max_distance=0.5, return_all=False)
    passes = np.zeros((len(reference), 2))
    passes[row] = driven[["forward", "backward"]].to_numpy()[twin]
    parts = pd.DataFrame(
        {
            "stretch": stretches.sindex.nearest(middles, return_all=False)[1],
            "row": reference.index,
            "passes": passes.sum(1),
            "legal": np.where(reference["oneway"], passes[:, 0], 0),
        }
    )
    stretches = stretches.join(
        parts.groupby("stretch").agg(rows=("row", list), passes=("passes", "min"), legal=("legal", "min"))
    )
    stretches["reversible"] = stretches["legal"] >= WELL_DRIVEN_PASSES
    return stretches[(stretches["passes"] >= WELL_DRIVEN_PASSES) & (stretches.length >= MIN_LENGTH_M)]


def draw_damage(stretches, count, seed):
    """Up to `count` stretches to reverse, and as many others to remove."""
    chosen = {}
    for damage, pool in (("reversed", stretches[stretches["reversible"]]), ("removed", stretches)):
        wanted = len(chosen) + count
        for number, line in pool.geometry.sample(frac=1, random_state=seed).items():
            if len(chosen) < wanted and not stretches.geometry[list(chosen)].dwithin(line, APART_M).any():
                chosen[number] = damage
    return stretches.loc[list(chosen)].assign(damage=list(chosen.values()))


def damaged(reference, damage):
    rows = damage.explode("rows").set_index("rows")["damage"].reindex(reference.index)
    geometry = reference.geometry.where(rows != "reversed", reference.reverse())
    return reference.assign(geometry=geometry)[rows != "removed"]


def points_at(findings, damage):
    """Pairs of a finding and a stretch: of a fitting kind, and with half of either near the other."""
    finding, stretch = damage.sindex.query(findings.geometry, "dwithin", distance=NEAR_M)
    ours, theirs = findings.geometry.to_numpy()[finding], damage.geometry.to_numpy()[stretch]
    shares = [
        shapely.length(shapely.intersection(one, shapely.buffer(other, NEAR_M))) / shapely.length(one)
        for one, other in ((ours, theirs), (theirs, ours))
    ]
    kinds = zip(findings["kind"].to_numpy()[finding], damage["damage"].to_numpy()[stretch], strict=True)
    fits = np.array([kind in KINDS_OF_DAMAGE[done] for kind, done in kinds], bool) & (
        np.maximum(*shares) >= 0.5
    )
    return finding[fits], stretch[fits]


def trial(tables, reference, before, damage):
    """The damage with a column `found`, and the findings that it added with a column `right`."""
    after = find_changes(tables, ChangeSettings(), MapReader(damaged(reference, damage)))["changes"]
    is_old = [
        (before["kind"].eq(kind) & (before.hausdorff_distance(line) <= NEAR_M)).any()
        for kind, line in zip(after["kind"], after.geometry, strict=True)
    ]
    added = after[~np.array(is_old, bool)]
    finding, stretch = points_at(added, damage)
    return (
        damage.assign(found=np.isin(np.arange(len(damage)), stretch)),
        added.assign(right=np.isin(np.arange(len(added)), finding)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    print_header(
        "Benchmark", "Findings before", "Removed, found", "Reversed, found", "Found", "Added findings, right"
    )
    for name, (traces, crs, count) in CITIES.items():
        folder = SHARED / "data" / name
        tables = infer([folder / traces], crs=crs).tables
        reference = read_source_map(folder / "reference.parquet").ways.to_crs(tables["inferred_map"].crs)
        reference = reference[["reference_id", "oneway", "geometry"]]
        stretches = well_driven_stretches(
            reference, gpd.read_file(folder / "driven.geojson").to_crs(reference.crs)
        )
        before = find_changes(tables, ChangeSettings(), MapReader(reference))["changes"]
        trials = [trial(tables, reference, before, draw_damage(stretches, count, seed)) for seed in seeds]
        damage, added = (pd.concat(parts) for parts in zip(*trials, strict=True))
        found = [damage.loc[damage["damage"] == done, "found"] for done in KINDS_OF_DAMAGE]
        cells = [
            f"{hits.sum()} of {len(hits)} ({hits.mean():.1%})"
            for hits in (*found, damage["found"], added["right"])
        ]
        print_row(name, len(before), *cells)


if __name__ == "__main__":
    main()
