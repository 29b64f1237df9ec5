"""Run by a Python that has `fastmm`: `fmm_peer.py JOB.json CACHE_DIR` prints the CPU seconds of each part.

The job has `arcs` (id, start node, end node, vertices), `traces` (lists of x and y), and `reach_m`, the
longest route that FMM's table holds.
"""

import json
import sys
import time
from pathlib import Path

import fastmm

CANDIDATES, RADIUS_M, GPS_ERROR_M = 8, 50.0, 15.0


def main(job, cache):
    start = time.process_time()
    network = fastmm.Network()
    for arc, source, target, vertices in job["arcs"]:
        network.add_edge(arc, source, target, list(map(tuple, vertices)))
    network.finalize()
    matcher = fastmm.FastMapMatch(network, fastmm.TransitionMode.SHORTEST, job["reach_m"], cache_dir=cache)
    prepare_s = time.process_time() - start
    traces = [fastmm.Trajectory.from_xy_tuples(list(map(tuple, trace))) for trace in job["traces"]]
    match_s = []
    for _ in range(3):
        start = time.process_time()
        for trace in traces:
            matcher.match(trace, CANDIDATES, candidate_search_radius=RADIUS_M, gps_error=GPS_ERROR_M)
        match_s.append(time.process_time() - start)
    print(json.dumps({"prepare_s": prepare_s, "match_s": min(match_s)}))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
