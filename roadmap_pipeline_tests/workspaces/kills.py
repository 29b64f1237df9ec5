"""Killing `roadmap run` at random moments. To do it 50 times:

python -m roadmap_pipeline_tests.workspaces.kills 50
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import roadmap_pipeline as api
from roadmap_pipeline_tests.fleets import ROADMAP, computed, copy_published, environment_for, write_day

COMPARED = ("raw_traces", "inferred_map", "nodes", "turns", "evaluation_metrics", "changes")


def results(workspace):
    """The published versions, and their tables as text."""
    tables = workspace.tables("fleet")
    return workspace.dataset("fleet").read_state().published, [tables[name].to_csv() for name in COMPARED]


def run_for(home, seconds):
    """Kill a run that long after it begins its first stage, and return for how long it ran."""
    command = [*ROADMAP, "run", "fleet"]
    with subprocess.Popen(
        command, env=environment_for(home), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        run.stderr.readline()
        started = time.monotonic()
        try:
            assert run.wait(seconds) == 0, run.stderr.read()
        except subprocess.TimeoutExpired:
            run.kill()
    return time.monotonic() - started


def kill_runs(folder, count, seed=0):
    """Check that no kill loses anything. Returns how many stages each following run had to compute."""
    start = copy_published(folder / "start")
    old = results(start)
    write_day(start.dataset("fleet").folder, 3)
    undisturbed = api.workspace(shutil.copytree(start.home, folder / "undisturbed"))
    whole_s = run_for(undisturbed.home, None)
    new, rng, left = results(undisturbed), random.Random(seed), []
    assert new != old

    for attempt in range(count):
        workspace = api.workspace(shutil.copytree(start.home, folder / "killed"))
        shutil.copytree(undisturbed.home / ".dagster", workspace.home / ".dagster")
        run_for(workspace.home, whole_s * (attempt + rng.random()) / count)
        dataset = workspace.dataset("fleet")
        assert results(workspace) in (old, new)
        assert len(api.diff(dataset.output / "map.gpkg", dataset.output / "map.gpkg", earlier=True)) == 0
        assert (dataset.output / "report.html").read_bytes().rstrip().endswith(b"</html>")
        left.append(len(computed(workspace.run("fleet"))))
        assert results(workspace) == new
        assert not list(workspace.home.rglob(".writing-*"))
        shutil.rmtree(workspace.home)
    return left


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        stages_left = Counter(kill_runs(Path(scratch), int(sys.argv[1])))
    print(f"{stages_left.total()} kills lost nothing.")
    print("Kills by the number of stages left to compute:", dict(sorted(stages_left.items())))
