"""Cleaning in batches of whole vehicles, for input that is too large to clean at once."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import Buckets, TableBuilder, batches_of, concat_batches, rows_of
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.cleaning.date_order import resolve_date_order
from roadmap_pipeline.traces.cleaning.ordering import order_by, trace_sort_keys

BUCKETS = 128
"""Vehicles are hashed to this many buckets, so that each batch is a random sample of the fleet."""
COUNTS = ["rows_read", "fixes_kept", "fixes_dropped", "dates_mended"]


def vehicle_batches(parts: Iterable[Tables]) -> Iterator[Iterable[Tables]]:
    """Regroup the parts into batches of whole vehicles, unless they fit one. Each batch lists every file."""
    parts, first = iter(parts), []
    for part in parts:
        first.append(part)
        del part
        if sum(len(each["parsed_fixes"]) for each in first) > batches.BATCH_ROWS:
            yield from ([batch] for batch in _regrouped(chain(_released(first), parts)))
            return
    yield _released(first)


def _released(parts: list[Tables]) -> Iterator[Tables]:
    """Yield the parts, keeping no reference to those already yielded."""
    while parts:
        yield parts.pop(0)


def _regrouped(parts: Iterable[Tables]) -> Iterator[Tables]:
    file_tables: list[pd.DataFrame] = []
    track_tables: list[pd.DataFrame] = []
    with Buckets() as buckets:
        for part in parts:
            tracks, bucket = part["parsed_tracks"], _bucket_of_tracks(part)
            for fixes in batches_of(part["parsed_fixes"]):
                track = fixes["track"].to_numpy()
                buckets.scatter(bucket[track], fixes.assign(track=track + sum(map(len, track_tables))))
            track_tables.append(tracks.assign(file=tracks["file"] + sum(map(len, file_tables))))
            file_tables.append(part["parsed_files"])
        files, tracks = (pd.concat(tables, ignore_index=True) for tables in (file_tables, track_tables))
        resolve_date_order(files)
        for numbers in buckets.batches():
            fixes = buckets.take(*numbers)
            track, used = pd.factorize(fixes["track"].to_numpy(), sort=True)
            yield {
                "parsed_fixes": fixes.assign(track=track),
                "parsed_tracks": tracks.take(used).reset_index(drop=True),
                "parsed_files": files,
            }


def _bucket_of_tracks(part: Tables) -> np.ndarray:
    """Hash tracks so that those which may be one trace, or duplicates, share a bucket.

    The hash is of the id or, without one, of the position at which the file starts.
    """
    tracks, fixes = part["parsed_tracks"], part["parsed_fixes"]
    owner = tracks["vehicle"].fillna(tracks["trace_id"])
    digest = pd.util.hash_pandas_object(owner, index=False).to_numpy()
    if owner.isna().any():
        start = fixes["x"].groupby(tracks["file"].to_numpy()[fixes["track"]]).first()
        digest = np.where(owner.isna(), pd.util.hash_array(tracks["file"].map(start).to_numpy()), digest)
    return (digest % BUCKETS).astype(np.uint8)


def join_batches(cleaned: Iterable[dict[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate the batches' tables, with traces in the order that a single batch would give."""
    fixes, rest, sort_keys, counts = TableBuilder(), [], [], []
    for tables in cleaned:
        raw = tables.pop("raw_traces")
        bounds = run_bounds(raw["trace"].to_numpy())
        sort_keys.append(trace_sort_keys(bounds, *(raw[name].to_numpy() for name in ("x", "y", "time_s"))))
        counts.append(np.diff(bounds))
        fixes.add(raw)
        rest.append(tables)
    if len(rest) == 1:
        return {"raw_traces": raw} | rest[0]
    order = order_by(*np.hstack(sort_keys))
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
    """Sum each file's counts over the batches. Its guesses come from the batch that kept most of it."""
    by_file = sources.sort_values("fixes_kept", ascending=False, kind="stable").groupby(level=0)
    return by_file.head(1).sort_index().assign(**by_file[COUNTS].sum())


def _in_order(fixes: pd.DataFrame, counts: np.ndarray, order: np.ndarray) -> pd.DataFrame:
    """Reorder and renumber the traces, which have `counts` rows each."""
    if not len(order):
        return fixes
    first, counts = bounds_of(counts)[order], counts[order]

    def batch(low: int, high: int) -> pd.DataFrame:
        trace, place = expand_runs(counts[low:high])
        return rows_of(fixes, first[low + trace] + place).assign(trace=low + trace)

    bounds = run_bounds(np.cumsum(counts) // batches.BATCH_ROWS)
    return concat_batches(map(batch, bounds[:-1], bounds[1:]))
