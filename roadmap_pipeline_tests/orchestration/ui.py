"""A real `roadmap ui`, and its GraphQL API."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import requests

from roadmap_pipeline_tests.fleets import ROADMAP, environment_for

PATIENCE_S, POLL_S = 400, 0.25
REPOSITORY = {"repositoryLocationName": "roadmap_pipeline.definitions", "repositoryName": "__repository__"}
FINISHED = ("SUCCESS", "FAILURE", "CANCELED")


def wait_for(find):
    """The first true value that `find` gives."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if found := find():
                return found
        time.sleep(POLL_S)
    raise TimeoutError(f"waited {PATIENCE_S} s")


class Ui:
    def __init__(self, process, port):
        self.process, self.url = process, f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        assert self.process.poll() is None, "roadmap ui has ended"
        answer = requests.post(f"{self.url}/graphql", json={"query": query, "variables": variables}).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def asset_names(self):
        return [node["assetKey"]["path"][0] for node in self.ask("{ assetNodes { assetKey { path } } }")]

    def runs(self, tag):
        """The runs that have a tag, each with its id, status and dataset."""
        found = self.ask("{ runsOrError { ... on Runs { results { id status tags { key value } } } } }")[
            "results"
        ]
        tagged = [(run, {each["key"]: each["value"] for each in run["tags"]}) for run in found]
        return [run | {"dataset": tags["dagster/partition"]} for run, tags in tagged if tag in tags]

    def finished_runs(self, tag, count):
        """Wait for that many runs with a tag to end, and return them by dataset."""

        def find():
            runs = self.runs(tag)
            return len(runs) >= count and all(run["status"] in FINISHED for run in runs) and runs

        return {run["dataset"]: run for run in wait_for(find)}

    def mutate(self, call, kind, value):
        """The type of a mutation's answer. `call` is such as `terminateRun(runId: $it)`."""
        return self.ask(f"mutation($it: {kind}!) {{ {call} {{ __typename }} }}", it=value)["__typename"]

    def processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def press_ctrl_c(self):
        self.process.send_signal(signal.CTRL_BREAK_EVENT if sys.platform == "win32" else signal.SIGINT)
        return self.process.wait(PATIENCE_S)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_ui(home, *arguments, command=ROADMAP, **variables):
    port = free_port()
    process = subprocess.Popen(
        [*command, "ui", "--port", str(port), *arguments],
        cwd=home,
        env=environment_for(home, **variables),
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    ui = Ui(process, port)
    try:
        wait_for(ui.asset_names)
        yield ui
    finally:
        if process.poll() is None:
            ui.press_ctrl_c()
