"""The time and memory of a command, with all that it starts."""

import contextlib
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil

POLL_S = 0.05


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def measured(command, **options):
    """Run a command to its end; its output is shown only if it fails."""
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=output, **options)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
                process.wait(POLL_S)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{output.read().decode()}")
    return Cost(seconds, peak / 2**20)


def call_seconds(call):
    """The time of a call in this process."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def command_seconds(command, **options):
    """The time alone. Watching the memory takes a share of a core, and sees the end late."""
    return call_seconds(lambda: subprocess.run(command, check=True, capture_output=True, **options))


def own_peak_mb():
    """The most memory that this process has held. Each system tells it in its own way."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
