"""Run by the Python of Valhalla's own environment: `valhalla_routes.py MAP.pbf < trips > summaries`.

A trip is [[lon, lat], [lon, lat]]. Its summary has `length` in km and `time` in s; null if there is no route.
"""

import json
import subprocess
import sys
from pathlib import Path

import valhalla


def route(actor, trip):
    locations = [{"lon": lon, "lat": lat, "minimum_reachability": 1} for lon, lat in trip]
    request = {"locations": locations, "costing": "auto", "costing_options": {"auto": {"shortest": True}}}
    try:
        return actor.route(request)["trip"]["summary"]
    except RuntimeError:
        return None


def main(pbf):
    tiles, config_path = pbf.with_name("tiles"), pbf.with_name("valhalla.json")
    tiles.mkdir()
    config = valhalla.get_config(tile_extract="", tile_dir=tiles)
    config["mjolnir"]["concurrency"] = 1
    config_path.write_text(json.dumps(config))
    subprocess.run(["valhalla_build_tiles", "-c", config_path, pbf], check=True, stdout=sys.stderr)
    actor = valhalla.Actor(config_path)
    print(json.dumps([route(actor, trip) for trip in json.load(sys.stdin)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
