import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import Buckets, batches_of, concat_batches, sample_rows


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 100)
    rng = np.random.default_rng(0)
    key = np.sort(rng.integers(0, 40, 1000))
    maybe = pd.arrays.IntegerArray(key * 2**50, rng.random(1000) < 0.3)
    return pd.DataFrame({"key": key, "x": rng.random(1000), "flag": key % 2 == 0, "maybe": maybe})


def test_batches_keep_keys_whole_and_gather_to_the_same_table(table):
    parts = list(batches_of(table, "key"))
    assert len(parts) > 5
    assert sum(part["key"].nunique() for part in parts) == table["key"].nunique()
    mapped = concat_batches([table.head(0), *parts, table.head(0)])
    batches.release_pages()
    pd.testing.assert_frame_equal(mapped, table)


def test_buckets_give_rows_back_in_their_order_in_loads_of_a_batch(table):
    with Buckets() as buckets:
        for part in batches_of(table):
            buckets.scatter(part.index.to_numpy() % 25, part)
        loads = [buckets.take(*load) for load in buckets.batches()]
    assert max(map(len, loads)) <= 100
    expected = table.take(np.argsort(table.index % 25, kind="stable")).reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.concat(loads, ignore_index=True), expected)


def test_a_sample_is_everything_or_about_a_batch():
    assert sample_rows(0).tolist() == []
    assert sample_rows(2500).tolist() == list(range(2500))
    rows = sample_rows(50 * batches.BATCH_ROWS)
    assert len(rows) == batches.BATCH_ROWS and rows[-1] > 49 * batches.BATCH_ROWS
