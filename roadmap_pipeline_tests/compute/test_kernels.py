import threading

import pytest

from roadmap_pipeline.compute.kernels import in_chunks, in_parallel


@pytest.fixture(params=["1", "2", "5"])
def threads(request, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", request.param)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(("count", "least"), [(0, 1), (1, 1), (7, 1), (1000, 1), (1000, 300)])
def test_chunks_cover_the_range_in_order(count, least):
    chunks = in_chunks(lambda low, high: list(range(low, high)), count, least)
    assert [item for chunk in chunks for item in chunk] == list(range(count))
    assert min(map(len, chunks)) >= min(least, count)


@pytest.mark.usefixtures("threads")
def test_jobs_may_share_out_their_own_work():
    def total(_low, _high):
        return sum(in_chunks(lambda low, high: high - low, 100))

    assert set(in_chunks(total, 40)) == {100}


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("failing", range(3))
def test_the_error_of_any_job_reaches_the_caller(failing):
    jobs = [int, int]
    jobs.insert(failing, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        in_parallel(*jobs)


def test_two_jobs_run_at_once(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    both_here = threading.Barrier(2, timeout=30)
    assert sorted(in_parallel(both_here.wait, both_here.wait)) == [0, 1]
