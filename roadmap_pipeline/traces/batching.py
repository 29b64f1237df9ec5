"""Cleaning in batches of whole vehicles, for input that is too large to clean at once."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import Buckets, TableBuilder, batches_of, concat_batches, rows_of
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.cleaning.date_order import settle_date_order
from roadmap_pipeline.traces.cleaning.ordering import order_by, trace_places

BUCKETS = 128
"""Vehicles are dealt at random to this many buckets, so that each batch is a fair sample of the site."""


COUNTS = ["rows_read", "fixes_kept", "fixes_dropped", "dates_mended"]


def vehicle_batches(parts: Iterable[Tables]) -> Iterator[Iterable[Tables]]:
    """The parts as they are if they fit one batch; else regrouped, with every file listed in each batch."""
    parts, first = iter(parts), []
    for part in parts:
        first.append(part)
        del part
        if sum(len(each["parsed_fixes"]) for each in first) > batches.BATCH_ROWS:
            yield from ([batch] for batch in _regrouped(chain(_drained(first), parts)))
            return
    yield _drained(first)


def _drained(parts: list[Tables]) -> Iterator[Tables]:
    """Each part is released once it has been handed on."""
    while parts:
        yield parts.pop(0)


def _regrouped(parts: Iterable[Tables]) -> Iterator[Tables]:
    file_tables: list[pd.DataFrame] = []
    label_tables: list[pd.DataFrame] = []
    with Buckets() as buckets:
        for part in parts:
            labels, bucket = part["parsed_labels"], _bucket_of_labels(part)
            for fixes in batches_of(part["parsed_fixes"]):
                label = fixes["label"].to_numpy()
                buckets.scatter(bucket[label], fixes.assign(label=label + sum(map(len, label_tables))))
            label_tables.append(labels.assign(file=labels["file"] + sum(map(len, file_tables))))
            file_tables.append(part["parsed_files"])
        files, labels = (pd.concat(tables, ignore_index=True) for tables in (file_tables, label_tables))
        settle_date_order(files)
        for load in buckets.batches():
            fixes = buckets.take(*load)
            label, used = pd.factorize(fixes["label"].to_numpy(), sort=True)
            yield {
                "parsed_fixes": fixes.assign(label=label),
                "parsed_labels": labels.take(used).reset_index(drop=True),
                "parsed_files": files,
            }


def _bucket_of_labels(part: Tables) -> np.ndarray:
    """Rows that can be one trace, or copies of each other, share a bucket.

    They have the same id or, with no id, come from files that start at the same place.
    """
    labels, fixes = part["parsed_labels"], part["parsed_fixes"]
    owner = labels["vehicle"].fillna(labels["trace_id"])
    digest = pd.util.hash_pandas_object(owner, index=False).to_numpy()
    if owner.isna().any():
        start = fixes["x"].groupby(labels["file"].to_numpy()[fixes["label"]]).first()
        digest = np.where(owner.isna(), pd.util.hash_array(labels["file"].map(start).to_numpy()), digest)
    return (digest % BUCKETS).astype(np.uint8)


def joined(cleaned: Iterable[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """The tables of the batches as one set, with traces in the order that one batch would give them."""
    fixes, rest, places, counts = TableBuilder(), [], [], []
    for tables in cleaned:
        raw = tables.pop("raw_traces")
        bounds = run_bounds(raw["trace"].to_numpy())
        places.append(trace_places(bounds, *(raw[name].to_numpy() for name in ("x", "y", "time_s"))))
        counts.append(np.diff(bounds))
        fixes.add(raw)
        rest.append(tables)
    if len(rest) == 1:
        return {"raw_traces": raw} | rest[0]
    order = order_by(*np.hstack(places))
    traces, dropped, sources, site = (
        pd.concat([tables[name] for tables in rest]) for name in ("traces", "dropped", "sources", "site")
    )
    sources = _summed(sources)
    file = pd.Index(sources["file"].unique()).get_indexer(dropped["file"])
    return {
        "raw_traces": _in_order(fixes.table(), np.concatenate(counts), order),
        "traces": traces.take(order).reset_index(drop=True).assign(trace=np.arange(len(order))),
        "dropped": dropped.take(np.lexsort((dropped["line"], file))).reset_index(drop=True),
        "sources": sources,
        "site": site.iloc[[np.argmax(list(map(len, counts)))]].assign(dated=site["dated"].any()),
    }


def _summed(sources: pd.DataFrame) -> pd.DataFrame:
    """A row for each file, with the guesses of the batch that kept most of it."""
    by_file = sources.sort_values("fixes_kept", ascending=False, kind="stable").groupby(level=0)
    return by_file.head(1).sort_index().assign(**by_file[COUNTS].sum())


def _in_order(fixes: pd.DataFrame, counts: np.ndarray, order: np.ndarray) -> pd.DataFrame:
    """Runs of `counts` rows, put in this order and numbered by it."""
    if not len(order):
        return fixes
    first, counts = bounds_of(counts)[order], counts[order]

    def batch(low: int, high: int) -> pd.DataFrame:
        trace, place = expand_runs(counts[low:high])
        return rows_of(fixes, first[low + trace] + place).assign(trace=low + trace)

    bounds = run_bounds(np.cumsum(counts) // batches.BATCH_ROWS)
    return concat_batches(map(batch, bounds[:-1], bounds[1:]))
