"""Travel times on Porto's map: the error on 300 trips that they were not made from, also in two routers.

python -m roadmap_pipeline_tests.benchmarks.travel_times
"""

import tempfile
from pathlib import Path

import numpy as np
import osmium
import pandas as pd

import roadmap_pipeline as roadmap
from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline_tests.benchmarks.matching import MAP, PORTO
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import scorer_named
from roadmap_pipeline_tests.outputs import consumers

WAYPOINT_SPACING_M, MIN_SEGMENT_M = 300.0, 10.0
"""A router is held to a route by the middles of segments that are long enough to be told from the next."""


def timed_trips():
    """Each trip's `hour`, its `trip_s`, and two ways to ask for it: `ends` and `waypoints`."""
    places = {node.id: (node.lon, node.lat) for node in osmium.FileProcessor(MAP, osmium.osm.NODE)}
    segments = pd.read_parquet(PORTO / "timed_trips.parquet")
    start, end = (np.array([places[node] for node in segments[name]]) for name in ("from_node", "to_node"))
    east, north = (end - start).T
    heading_deg = heading_of(east * np.cos(np.radians(start[:, 1])), north).astype(int)
    segments["place"] = [
        [*middle, heading] for middle, heading in zip((start + end) / 2, heading_deg.tolist(), strict=True)
    ]
    segments["stretch"] = segments.groupby("trace_id")["length_m"].cumsum() // WAYPOINT_SPACING_M
    segments = segments[segments["length_m"] > MIN_SEGMENT_M]
    is_waypoint = ~segments.duplicated(["trace_id", "stretch"]) | ~segments.duplicated(
        "trace_id", keep="last"
    )
    trips = (
        segments[is_waypoint]
        .groupby("trace_id")
        .agg(hour=("hour", "first"), trip_s=("trip_s", "first"), waypoints=("place", list))
    )
    return trips.assign(ends=[[each[0], each[-1]] for each in trips["waypoints"]]).sort_values("hour")


def print_errors(name, requests, routes):
    ratio = np.array([route["time"] if route else np.nan for route in routes]) / requests["trip_s"]
    for kind, own in ratio.groupby(requests["kind"]):
        print_row(
            f"{name}, given the {kind}", own.count(), f"{(own - 1).abs().mean():.3f}", f"{own.median():.3f}"
        )


def main(folder):
    result = roadmap.infer(PORTO / "without_timed_trips.csv.gz", base=MAP)
    (pbf,), files = result.export(folder / "map.osm.pbf"), result.export(folder / "{hour}.csv", "osrm")
    trips, scores = timed_trips(), scorer_named("score_times")(folder / "{hour}.csv", PORTO)
    print_header("Timed by", "Trips", "MAPE", "Median ratio")
    print_row(
        "The speed files, along the true route", len(trips), *(f"{each:.3f}" for each in scores.values())
    )

    requests = trips.melt(["hour", "trip_s"], var_name="kind").sort_values("hour", ignore_index=True)
    by_file = {files[hour]: own.tolist() for hour, own in requests.groupby("hour")["value"]}
    routes = consumers.osrm_routes_by_speeds(pbf, by_file)
    print_errors("OSRM", requests, [route for of_hour in routes for route in of_hour])
    print_errors(
        "Valhalla", requests, consumers.valhalla_routes(pbf, requests["value"].tolist(), fastest=True)
    )
    print({name: value for name, value in roadmap.evaluate(result).metrics.items() if "travel_time" in name})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
