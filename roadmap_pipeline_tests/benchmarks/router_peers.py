"""Run in the routers' environment: `router_peers.py osrm|valhalla MAP.osm.pbf TRACES.csv`.

It builds the router's graph beside the map, matches every trip, and prints how many it matched.
"""

import csv
import runpy
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

GPS_ERROR_M = 15.0


def osrm_matcher(script, pbf):
    osrm, graph = script["osrm"], script["build"](pbf)
    script["tool"]("customize", graph)
    engine = osrm.OSRM(storage_config=str(graph), algorithm="MLD", use_shared_memory=False)
    return lambda trip: engine.Match(
        osrm.MatchParameters(coordinates=trip, radiuses=[GPS_ERROR_M] * len(trip))
    )


def valhalla_matcher(script, pbf):
    actor, request = script["build"](pbf), {"costing": "auto", "shape_match": "map_snap"}
    return lambda trip: actor.trace_attributes(request | {"shape": [{"lon": x, "lat": y} for x, y in trip]})


def main(router, pbf, traces):
    script = runpy.run_path(Path(__file__).parents[1] / "outputs" / f"{router}_routes.py")
    match, matched = {"osrm": osrm_matcher, "valhalla": valhalla_matcher}[router](script, Path(pbf)), 0
    with Path(traces).open() as file:
        for _, fixes in groupby(csv.DictReader(file), lambda fix: fix["trip_id"]):
            with suppress(RuntimeError):
                match([(float(fix["lon"]), float(fix["lat"])) for fix in fixes])
                matched += 1
    print(matched)


if __name__ == "__main__":
    main(*sys.argv[1:])
