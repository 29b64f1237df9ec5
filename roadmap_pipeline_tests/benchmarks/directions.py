"""Score the map's one-ways against the references' flags: would a router send anybody the wrong way?"""

import argparse
import tempfile
from pathlib import Path

from roadmap_pipeline import infer
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import CRS_BY_SET, scores_of, traces_of
from roadmap_pipeline_tests.conftest import SHARED

DOWNTOWN = [-122.412, 37.783, -122.385, 37.800]


def cases(cabs_folder):
    yield "porto", traces_of("porto"), "porto"
    yield "porto, every 60 s", SHARED / "data/porto/every_60s.csv.gz", "porto"
    yield "berlin", traces_of("berlin"), "berlin"
    if cabs_folder:
        cabs = sorted(cabs_folder.glob("new_*.txt"))
        yield "San Francisco, twenty cabs", cabs[:20], "san_francisco"
        yield "San Francisco, all cabs", cabs, "san_francisco"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cabs", type=Path, help="the folder of Cabspotting's files")
    print_header("Traces", "wrong_way", "two_way_open", "Downtown astray", "Downtown on_road_km")
    with tempfile.TemporaryDirectory() as scratch:
        for name, traces, city in cases(parser.parse_args().cabs):
            given = infer(traces, crs=CRS_BY_SET.get(city)).edges, SHARED / "data" / city, Path(scratch)
            scores = scores_of(*given, "score_directions")
            downtown = scores_of(*given, "score_directions", box=DOWNTOWN) if city == "san_francisco" else {}
            cells = (
                scores["wrong_way"],
                scores["two_way_open"],
                downtown.get("astray"),
                downtown.get("on_road_km"),
            )
            print_row(name, *("" if cell is None else f"{cell:g}" for cell in cells))


if __name__ == "__main__":
    main()
