"""Run in the routers' environment: `osrm_routes.py MAP.pbf < jobs > summaries`.

A job is [a segment speed file or null, trips]. Trips and summaries are as for `valhalla_routes.py`.
"""

import json
import subprocess
import sys
from pathlib import Path

import osrm

PACKAGE = Path(osrm.__file__).parent
BEARING_RANGE_DEG = 30


def tool(name, *arguments):
    subprocess.run([PACKAGE / "bin" / f"osrm-{name}", "-t", "1", *arguments], check=True, stdout=sys.stderr)


def route(engine, trip):
    parameters = osrm.RouteParameters(
        coordinates=[tuple(place[:2]) for place in trip],
        bearings=[(round(place[2]) % 360, BEARING_RANGE_DEG) if place[2:] else None for place in trip],
    )
    try:
        best = engine.Route(parameters)["routes"][0]
    except RuntimeError:
        return None
    return {"length": best["distance"] / 1000, "time": best["duration"]}


def build(pbf):
    graph = pbf.with_name(pbf.name.removesuffix(".osm.pbf") + ".osrm")
    tool("extract", "-p", PACKAGE / "share" / "profiles" / "car.lua", pbf)
    tool("partition", graph)
    return graph


def main(pbf):
    graph, summaries = build(pbf), []
    for speeds, trips in json.load(sys.stdin):
        tool("customize", graph, *(["--segment-speed-file", speeds] if speeds else []))
        engine = osrm.OSRM(storage_config=str(graph), algorithm="MLD", use_shared_memory=False)
        summaries.append([route(engine, trip) for trip in trips])
    print(json.dumps(summaries))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
