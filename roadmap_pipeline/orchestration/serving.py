"""`roadmap ui`: Dagster's web server and daemon, started and stopped together."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import dagster as dg
import psutil

from roadmap_pipeline.errors import RoadmapError, SettingsError
from roadmap_pipeline.orchestration.automation import nightly_schedule, register
from roadmap_pipeline.orchestration.instance import dagster_home, open_instance
from roadmap_pipeline.orchestration.processes import fail_dead_runs
from roadmap_pipeline.store.layout import dataset_names

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
"""The UI has no login and can run code, so it is never offered to the network."""
POLL_S = 0.25
GRACE_S = 5.0
"""How long processes get to end by themselves. Killing a run loses nothing."""


def serve(home: Path, port: int, variables: Mapping[str, str]) -> None:
    """Run until interrupted. `variables` set the schedule and the sensor."""
    _check_schedule(variables)
    _check_port(port)
    with open_instance(home) as instance:
        register(instance, dataset_names(home))
        fail_dead_runs(instance)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name) and not (
            name == "SIGHUP" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        ):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    server = _start(home, port, variables)
    family: set[psutil.Process] = set()
    try:
        is_announced = False
        while server.poll() is None:
            family = {each for each in family if each.is_running()} | _descendants()
            if not is_announced and (is_announced := _is_listening(port)):
                log.info("The UI is at http://%s:%d. Ctrl-C stops it.", HOST, port)
            time.sleep(POLL_S)
        raise RoadmapError("Dagster stopped by itself. Its last messages, above, say why.")
    except KeyboardInterrupt:
        log.info("Stopping")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _end(family | _descendants())


def _start(home: Path, port: int, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "roadmap_pipeline.definitions"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    folder = dagster_home(home)
    environment = os.environ | {
        **variables,
        "ROADMAP_HOME": str(home),
        "DAGSTER_HOME": str(folder),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",
    }
    log.info("Starting Dagster on the workspace %s", home)
    return subprocess.Popen(command, env=environment, cwd=folder)


def _check_schedule(variables: Mapping[str, str]) -> None:
    try:
        nightly_schedule(variables)
    except dg.DagsterInvalidDefinitionError as error:
        raise SettingsError(
            f'{error} Give --cron five fields, such as "0 2 * * *", and --timezone a name such as Europe/Berlin.'
        ) from error


def _check_port(port: int) -> None:
    if _is_listening(port):
        raise SettingsError(f"Port {port} is in use. Choose another with --port.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def _end(processes: set[psutil.Process]) -> None:
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        processes = set(psutil.wait_procs(processes, timeout=GRACE_S)[1]) | _descendants()
