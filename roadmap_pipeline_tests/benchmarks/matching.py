"""Matching on Porto: the routes' mismatch, the confidence, and the speed beside three peers.

python -m roadmap_pipeline_tests.benchmarks.matching [--fit] [--fmm PYTHON]

`--fit` prints the weights of the confidence. PYTHON is an interpreter that has the package `fastmm`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import expit
from scipy.stats import mannwhitneyu

import roadmap_pipeline as roadmap
from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.matching.confidence import pass_confidence, pass_features
from roadmap_pipeline.matching.network import Network
from roadmap_pipeline.matching.placing import split_for_matching
from roadmap_pipeline.matching.route_choice import network_matcher
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import scorer_named
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.outputs.consumers import run_beside

PORTO = SHARED / "data" / "porto"
MAP = PORTO / "map.osm.pbf"
INTERVALS_S = (15, 30, 60, 90, 120, 180)
FMM_REACH_M = {15: 700.0, 60: 1500.0}
"""The longest routes in FMM's table: a step on a motorway, or nearly."""


def true_routes():
    return gpd.read_parquet(PORTO / "routes.parquet").astype({"trace_id": int})


def thinned(interval_s, scratch):
    """Every nth fix of each trip and its last, as the benchmark's own thinned files have them."""
    fixes = pd.read_csv(PORTO / "traces.csv.gz")
    trips, path = fixes.groupby("trip_id"), scratch / f"every_{interval_s}s.csv"
    is_kept = (trips.cumcount() % (interval_s // 15) == 0) | (trips.cumcount(ascending=False) == 0)
    fixes[is_kept].to_csv(path, index=False)
    return path


def prepared(path):
    """The tables of a file of traces, the network near them, and its matcher."""
    settings = configure(up_to("split_traces"), "default", {})
    tables = dict(run_in_memory([path], {"raw_traces": settings["raw_traces"]}))
    tables |= split_for_matching(tables, settings["split_traces"])
    network, scales = Network.of(MapReader(MAP).read(tables)), tables["scales"].iloc[0]
    return tables, network, network_matcher(network, scales["noise_m"], scales["step_m"])


def labelled_passes(path):
    """The lawful passes of the trips whose route is known: their features, and whether they lie on it."""
    tables, network, matcher = prepared(path)
    fixes, truth = tables["split_traces"], true_routes()
    match = matcher.match(fixes)
    passes = match.passes
    trip = tables["traces"]["trace_id"].astype(int).to_numpy()[fixes["trace"].to_numpy()[passes["first"]]]
    route = truth.to_crs(tables["site"]["crs"].item()).set_index("trace_id").geometry.reindex(trip).array
    middle = shapely.points(
        network.graph.lines.point_at(passes["edge"], (passes["from_m"] + passes["to_m"]) / 2)
    )
    labels = {"is_right": shapely.dwithin(middle, route, 1), "trip": trip}
    table = pass_features(network, match).assign(**labels, confidence=pass_confidence(network, match))
    is_lawful = network.graph.attributes.allowed.ravel()[match.pass_arc]
    return table[~route.isna() & is_lawful & (passes["driven_m"] > 1)]


def fitted_weights(passes):
    """Logistic regression by Newton's method."""
    features = passes.drop(columns=["is_right", "trip", "confidence"])
    rows, weights = features.to_numpy(), np.zeros(features.shape[1])
    for _ in range(20):
        chance = expit(rows @ weights)
        weights += np.linalg.solve(
            rows.T * (chance * (1 - chance)) @ rows, rows.T @ (passes["is_right"] - chance)
        )
    return dict(zip(features, weights.round(2).tolist(), strict=True))


def print_accuracy(scratch):
    """The costs and the confidence were fitted to the trips with even ids."""
    truth = true_routes()
    truth[truth["trace_id"] % 2 == 1].to_parquet(scratch / "routes.parquet")
    print_header("Interval", "Mismatch", "Held out", "Passes right, held out", "Mean confidence", "AUC")
    for interval_s in INTERVALS_S:
        path, output = thinned(interval_s, scratch), scratch / "matched.parquet"
        roadmap.match(path, MAP, output)
        mismatch = [scorer_named("score_routes")(output, folder)["mismatch"] for folder in (PORTO, scratch)]
        passes = labelled_passes(path).query("trip % 2 == 1")
        wrong, right = (each for _, each in passes.groupby("is_right")["confidence"])
        area = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
        figures = [*mismatch, passes["is_right"].mean(), passes["confidence"].mean()]
        print_row(f"{interval_s} s", *(f"{figure:.3f}" for figure in figures), area)


def cpu_seconds(call):
    """Of this process and of those that the call starts."""
    before = os.times()
    start_s = time.process_time()
    call()
    return time.process_time() - start_s + sum(os.times()[2:4]) - sum(before[2:4])


def fmm_seconds(python, tables, graph, reach_m, scratch):
    arcs = np.flatnonzero(graph.attributes.allowed.ravel())
    lines, node = graph.arc_lines(arcs), graph.start_node.tolist()
    job = {
        "arcs": [
            (arc, node[arc], node[arc ^ 1], lines.vertices(n).tolist()) for n, arc in enumerate(arcs.tolist())
        ],
        "traces": [
            trace[["x", "y"]].to_numpy().tolist() for _, trace in tables["raw_traces"].groupby("trace")
        ],
        "reach_m": reach_m,
    }
    (scratch / "job.json").write_text(json.dumps(job))
    command = [python, "-I", Path(__file__).with_name("fmm_peer.py"), scratch / "job.json", scratch / "fmm"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])


def router_seconds(router, traces):
    """The whole job, from the PBF to matches in memory."""
    with tempfile.TemporaryDirectory() as folder:
        pbf, script = (
            shutil.copyfile(MAP, Path(folder) / MAP.name),
            Path(__file__).with_name("router_peers.py"),
        )
        return cpu_seconds(partial(run_beside, router, script, router, pbf, traces))


def print_speed(python, scratch):
    """FMM reads no PBF, so its whole job is counted without reading or writing any file."""
    print_header("Interval", "Fixes per CPU second", "FMM", "Whole job, CPU s", "FMM", "OSRM", "Valhalla")
    for interval_s, reach_m in FMM_REACH_M.items():
        path = thinned(interval_s, scratch)
        tables, network, matcher = prepared(path)
        match_s = min(cpu_seconds(partial(matcher.match, tables["split_traces"])) for _ in range(3))
        command = [sys.executable, "-m", "roadmap_pipeline", "match", path, "--map", MAP, "-o"]
        outputs = [scratch / f"{interval_s}_{attempt}.gpkg" for attempt in range(3)]
        runs = [
            partial(subprocess.run, [*command, each], check=True, capture_output=True) for each in outputs
        ]
        whole_s, fmm = (
            min(map(cpu_seconds, runs)),
            fmm_seconds(python, tables, network.graph, reach_m, scratch),
        )
        routers_s = (router_seconds(router, path) for router in ("osrm", "valhalla"))
        rates = (f"{len(tables['raw_traces']) / seconds:,.0f}" for seconds in (match_s, fmm["match_s"]))
        print_row(f"{interval_s} s", *rates, whole_s, fmm["prepare_s"] + fmm["match_s"], *routers_s)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--fmm", metavar="PYTHON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.fit:
            passes = pd.concat(labelled_passes(thinned(each, Path(folder))) for each in (15, 30, 60, 120))
            print(fitted_weights(passes.query("trip % 2 == 0")))
        elif arguments.fmm:
            print_speed(arguments.fmm, Path(folder))
        else:
            print_accuracy(Path(folder))


if __name__ == "__main__":
    main()
