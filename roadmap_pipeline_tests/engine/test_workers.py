import os
import signal
import socket
import time
from concurrent.futures import BrokenExecutor
from functools import partial

import pandas as pd
import psutil
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.engine import tiling, workers
from roadmap_pipeline.engine.workers import WorkerError, workers_at
from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.simulation.towns import CRS
from roadmap_pipeline_tests.engine.conftest import TILED


def square_or_die_once(number, marker):
    """The worker that first gets number 3 kills itself."""
    if number == 3 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_killed_worker_loses_nothing(on_dask, request, tmp_path):
    with workers_at(request.getfixturevalue("scheduler") if on_dask else None) as pool:
        results = list(pool.results(partial(square_or_die_once, n, tmp_path / "died") for n in range(8)))
    assert (tmp_path / "died").exists()
    assert results == [n**2 for n in range(8)]


def test_a_tile_that_always_ends_its_worker_is_an_error():
    with workers_at(None) as pool, pytest.raises(WorkerError, match="tile_m lower"):
        list(pool.results([partial(os._exit, 1)]))


def test_a_worker_that_dies_just_after_an_idle_pool_restarts_it_is_noticed(monkeypatch):
    monkeypatch.setattr(workers, "IDLE_S", 0.1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    with workers_at(None) as pool:
        (pid,) = pool.results([os.getpid])
        while psutil.pid_exists(pid):
            time.sleep(0.05)
        with pytest.raises(BrokenExecutor):
            pool.submit(partial(os._exit, 1)).result(timeout=60)


def test_a_cluster_gives_the_same_map_as_local_workers(logs, tiled, scheduler, monkeypatch):
    monkeypatch.delattr(workers, "_submit_locally")
    pd.testing.assert_frame_equal(
        api.infer(logs, crs=CRS, settings=TILED, scheduler=scheduler).edges, tiled.edges
    )


def test_workers_of_another_release_are_refused(logs, scheduler, monkeypatch):
    monkeypatch.setenv("ROADMAP_SCHEDULER", scheduler)
    monkeypatch.setattr(tiling, "_release", lambda: "another")
    with pytest.raises(WorkerError, match="same release"):
        api.infer(logs, crs=CRS, settings=TILED)


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECT_S", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(SettingsError, match="no Dask scheduler answers"), workers_at(address):
            pass
