"""Take ways out of Porto's map, extend what is left, and score the OpenStreetMap export.

The selection's parameters were set on the first row's damage. The other rows draw ways at random.
"""

import tempfile
from pathlib import Path

import osmium

from roadmap_pipeline import infer
from roadmap_pipeline.graph.reading.maps import read_source_map
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import scorer_named, traces_of
from roadmap_pipeline_tests.conftest import SHARED

PORTO = SHARED / "data" / "porto"
WAYS, MIN_PASSES, MIN_LENGTH_M = 60, 4, 120.0
SCORES = ("ways_harmed", "restored", "added_right", "doubled")


def well_driven_ways():
    edges = infer(traces_of("porto"), base=PORTO / "map.osm.pbf").edges.query("in_base")
    by_way = edges.assign(passes=edges["passes_forward"] + edges["passes_backward"]).groupby("way_id")
    is_fit = (by_way["passes"].min() >= MIN_PASSES) & (by_way["length_m"].sum() >= MIN_LENGTH_M)
    ways = read_source_map(PORTO / "map.osm.pbf").ways
    return ways[ways["way_id"].isin(is_fit.index[is_fit])]


def write_damage(removed, folder):
    ends = {"from_node": removed["node_ids"].str[0], "to_node": removed["node_ids"].str[-1]}
    removed[["geometry"]].assign(**ends).to_parquet(folder / "removed.parquet")
    way_ids = set(removed["way_id"])
    with osmium.SimpleWriter(folder / "damaged.osm.pbf", overwrite=True) as writer:
        for each in osmium.FileProcessor(PORTO / "map.osm.pbf"):
            if not (each.is_way() and each.id in way_ids):
                writer.add(each)


def print_scores(name, folder, scratch):
    infer(traces_of("porto"), scratch / "extended.osm.pbf", base=folder / "damaged.osm.pbf")
    scores = scorer_named("score_update")(scratch / "extended.osm.pbf", folder)
    print_row(name, *(f"{scores[each]:g}" for each in SCORES))


def main():
    print_header("Damage", "Ways harmed", "Restored", "Added, right", "Doubled")
    with tempfile.TemporaryDirectory() as name:
        scratch, ways = Path(name), well_driven_ways()
        print_scores("The benchmark's own", PORTO, scratch)
        for seed in range(2):
            write_damage(ways.sample(WAYS, random_state=seed), scratch)
            print_scores(f"Held out, seed {seed}", scratch, scratch)


if __name__ == "__main__":
    main()
