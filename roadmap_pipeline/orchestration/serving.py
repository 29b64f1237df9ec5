"""`roadmap ui`: Dagster's web server and daemon, started and stopped together."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import dagster as dg
import psutil

from roadmap_pipeline.errors import RoadmapError, SettingsError
from roadmap_pipeline.orchestration.assets import HOW_TO_ADD
from roadmap_pipeline.orchestration.automation import nightly_schedule, register
from roadmap_pipeline.orchestration.instance import dagster_home, open_instance
from roadmap_pipeline.orchestration.processes import fail_dead_runs
from roadmap_pipeline.store.layout import dataset_names

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
"""The UI has no login and can run code, so it is never offered to the network."""
POLL_S = 0.5
GRACE_S = 3.0
"""How long processes get to end by themselves. Killing a run loses nothing."""


def serve(module: str, home: Path, port: int, variables: Mapping[str, str]) -> None:
    """Serve the definitions in `module` until interrupted. `variables` set the schedule and the sensor."""
    _check_schedule(variables)
    _check_port(port)
    with open_instance(home) as instance:
        register(instance, names := dataset_names(home))
        fail_dead_runs(instance)
    if not names:
        log.info("There is no dataset yet. %s", HOW_TO_ADD)
    _stop_on_signals()
    with dagster_home(home) as folder:
        _supervise(_start(module, home, folder, port, variables), port)


def _supervise(server: subprocess.Popen[str], port: int) -> None:
    """Relay the server's output until it ends or is interrupted, and then end all its processes."""
    stopping = threading.Event()
    threading.Thread(target=_relay, args=(server.stdout, stopping), daemon=True).start()
    family: set[psutil.Process] = set()
    try:
        is_announced = False
        while server.poll() is None:
            family = _alive(family) | _descendants()  # an orphan is no longer a descendant
            if not is_announced and (is_announced := _is_listening(port)):
                log.info("The UI is at http://%s:%d. Ctrl-C stops it.", HOST, port)
            time.sleep(POLL_S)
        raise RoadmapError("Dagster stopped by itself. Its last messages, above, say why.")
    except KeyboardInterrupt:
        stopping.set()
        log.info("Stopping")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _end(family)


def _stop_on_signals() -> None:
    """Being terminated, or losing the terminal unless under nohup, is taken as Ctrl-C."""
    for number in signal.Signals:
        is_hangup = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN
        if is_hangup or number.name in ("SIGINT", "SIGTERM", "SIGBREAK"):
            signal.signal(number, signal.default_int_handler)


def _start(
    module: str, home: Path, folder: Path, port: int, variables: Mapping[str, str]
) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", module]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    environment = os.environ | {
        **variables,
        "ROADMAP_HOME": str(home),
        "DAGSTER_HOME": str(folder),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",
    }
    log.info("Starting Dagster on the workspace %s", home)
    return subprocess.Popen(
        command,
        env=environment,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )


def _relay(lines: Iterable[str], stopping: threading.Event) -> None:
    """Show Dagster's output, but not the tracebacks with which its processes miss each other as they end."""
    for line in lines:
        if not stopping.is_set() and " - DEBUG - " not in line:  # every event of every run
            sys.stderr.write(line)


def _check_schedule(variables: Mapping[str, str]) -> None:
    try:
        nightly_schedule(variables)
    except dg.DagsterInvalidDefinitionError as error:
        raise SettingsError(
            f'{str(error).rstrip(".")}. Give --cron five fields, such as "0 2 * * *", '
            "and --timezone a name such as Europe/Berlin."
        ) from error


def _check_port(port: int) -> None:
    if _is_listening(port):
        raise SettingsError(f"Port {port} is in use. Choose another with --port.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def _alive(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    alive = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.add(process)
    return alive


def _end(processes: set[psutil.Process]) -> None:
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        processes |= _descendants()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                stop(process)
        deadline = time.monotonic() + GRACE_S
        while (processes := _alive(processes)) and time.monotonic() < deadline:
            time.sleep(POLL_S)
