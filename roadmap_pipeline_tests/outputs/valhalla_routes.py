"""Run in the routers' environment: `valhalla_routes.py MAP.pbf [fastest] < trips > summaries`.

A trip is the places to drive through, each [lon, lat] or [lon, lat, heading]. Its summary has `length` in km
and `time` in s; null if there is no route.
"""

import json
import subprocess
import sys
from pathlib import Path

import valhalla


def route(actor, trip, shortest):
    through = {"minimum_reachability": 1, "type": "through", "heading_tolerance": 30}
    locations = [dict(zip(("lon", "lat", "heading"), place, strict=False)) | through for place in trip]
    request = {"locations": locations, "costing": "auto", "costing_options": {"auto": {"shortest": shortest}}}
    try:
        return actor.route(request)["trip"]["summary"]
    except RuntimeError:
        return None


def build(pbf):
    tiles, config_path = pbf.with_name("tiles"), pbf.with_name("valhalla.json")
    tiles.mkdir()
    config = valhalla.get_config(tile_extract="", tile_dir=tiles)
    config["mjolnir"]["concurrency"] = 1
    config_path.write_text(json.dumps(config))
    subprocess.run(["valhalla_build_tiles", "-c", config_path, pbf], check=True, stdout=sys.stderr)
    return valhalla.Actor(config_path)


def main(pbf, shortest):
    actor = build(pbf)
    print(json.dumps([route(actor, trip, shortest) for trip in json.load(sys.stdin)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "fastest" not in sys.argv[2:])
