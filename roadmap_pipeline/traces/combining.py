"""The second step of reading: parsed parts to the tables of the `raw_traces` stage."""

import json
import logging
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.errors import InputError, TooLittleDataError
from roadmap_pipeline.messages import counted, first_of
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.batching import join_batches, vehicle_batches
from roadmap_pipeline.traces.cleaning import jumps, ordering, speeding, stops, timestamps, wrong_dates
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.cleaning.projecting import project_fixes
from roadmap_pipeline.traces.cleaning.speed_heading import convert_speed_and_heading
from roadmap_pipeline.traces.columns.guesses import ASSUMED_SECONDS
from roadmap_pipeline.traces.options import refuse_unused_options
from roadmap_pipeline.traces.reasons import Reason
from roadmap_pipeline.traces.settings import ReadSettings

log = logging.getLogger(__name__)

MAX_JUMP_SHARE = 0.3
"""If more of the fixes than this are jumps, the columns or units have been misread."""


def combine_parts(parts: Iterable[Tables], settings: ReadSettings) -> dict[str, pd.DataFrame]:
    """Filter, project, clean and sort the parsed parts into the stage's tables."""
    tables = join_batches(_cleaned_batches(parts, settings))
    raw, dropped, sources = tables["raw_traces"], tables["dropped"], tables["sources"]
    sources.insert(0, "source", np.arange(len(sources), dtype=np.int32))
    for file, error in sources[["file", "error"]].dropna().itertuples(index=False):
        log.warning("Skipped %s: %s", file, error)
    if raw.empty:
        _refuse_empty(sources, dropped)
    reasons = "".join(f", {count:,} {reason}" for reason, count in dropped["reason"].value_counts().items())
    counts = {"row": len(raw) + len(dropped), "fix": len(raw), "trace": len(tables["traces"])}
    log.info("Read %s: %s in %s%s", *map(counted, counts.values(), counts), reasons)
    return tables | {"site": tables["site"].assign(mode=settings.mode, time_zone=settings.time_zone or "UTC")}


def _cleaned_batches(parts: Iterable[Tables], settings: ReadSettings) -> Iterator[dict[str, pd.DataFrame]]:
    """Clean each batch. The first that has fixes chooses the CRS for the rest."""
    for batch in vehicle_batches(parts):
        tables = _cleaned(Fixes(batch), settings)
        if len(tables["traces"]):
            settings = settings.model_copy(update={"metric_crs": tables["site"]["crs"].item()})
        yield tables


def _cleaned(fixes: Fixes, settings: ReadSettings) -> dict[str, pd.DataFrame]:
    files, tracks = fixes.files, fixes.tracks
    files["guesses"] = pd.Series(list(map(json.loads, files["guesses"])), dtype=object)
    files["dates_mended"] = 0
    file_stem = tracks["file"].map(files["stem"])
    tracks["name"] = tracks["trace_id"].fillna(tracks["vehicle"]).fillna(file_stem)
    refuse_unused_options(files, settings)
    _filter_vehicles(fixes, settings)
    crs = project_fixes(fixes, settings)
    _order_fixes(fixes, settings)
    if not len(fixes):
        fixes["stopped"] = np.empty(0, bool)
        return _tables(fixes, crs, dated=False)
    _build_traces(fixes, settings)
    convert_speed_and_heading(fixes, crs)
    dated = _drop_relative_times(fixes)
    ordering.sort_traces(fixes)
    return _tables(fixes, crs, dated)


def _filter_vehicles(fixes: Fixes, settings: ReadSettings) -> None:
    tracks = fixes.tracks
    if settings.vehicles:
        wanted = tracks["vehicle"].fillna(tracks["name"]).isin([name.strip() for name in settings.vehicles])
        fixes.drop(~wanted.to_numpy()[fixes["track"]], Reason.OTHER_VEHICLE)
    if settings.vehicle_types:
        wanted = tracks["vehicle_type"].isin([name.strip().lower() for name in settings.vehicle_types])
        fixes.drop(~wanted.to_numpy()[fixes["track"]], Reason.OTHER_VEHICLE_TYPE)


def _order_fixes(fixes: Fixes, settings: ReadSettings) -> None:
    """Group the fixes by id and sort them by time. These steps may drop every fix."""
    ordering.group_by_ids(fixes)
    wrong_dates.fix_dates(fixes, settings.max_speed_mps)
    timestamps.drop_untimed_fixes(fixes)
    ordering.drop_duplicates(fixes)
    ordering.sort_by_time(fixes)
    ordering.order_ties(fixes)
    speeding.drop_impossible_speeds(fixes, settings.max_speed_mps)


def _build_traces(fixes: Fixes, settings: ReadSettings) -> None:
    jumps.drop_stale(fixes)
    before = len(fixes)
    jumps.drop_jumps(fixes, settings.max_speed_mps)
    jumps.drop_spikes(fixes, settings.max_speed_mps)
    _refuse_if_mostly_jumps(fixes, before)
    timestamps.spread_ties(fixes)
    unit_assumed = [each.get("time_unit") == ASSUMED_SECONDS for each in fixes.files["guesses"]]
    timestamps.refuse_wrong_unit(fixes, fixes.of_file(np.array(unit_assumed)))
    fixes["stopped"] = stops.find_stops(fixes)
    fixes.cut(
        stops.resumes(fixes, fixes["stopped"], settings.trip_gap_s) & fixes.of_file(fixes.files["dated"])
    )


def _refuse_if_mostly_jumps(fixes: Fixes, count: int) -> None:
    limit = max(MAX_JUMP_SHARE * count, jumps.MIN_SUBTRACE_FIXES)
    if count - len(fixes) <= limit:
        return
    dropped = _dropped_table(fixes)
    jumped = dropped[dropped["reason"] == Reason.JUMP.text]
    if len(jumped) > limit:
        raise InputError(
            f"{len(jumped) / count:.0%} of the fixes are jumps that no vehicle can make, "
            f"such as {jumped['file'].iloc[0]}, line {jumped['line'].iloc[0]}. If the rows are of several "
            "vehicles, pass --vehicle-column; otherwise check --crs, --time-column and --time-unit.",
            settings=["vehicle_column", "crs", "time_column", "time_unit"],
        )


def _refuse_empty(files: pd.DataFrame, dropped: pd.DataFrame) -> None:
    if files.empty:
        raise InputError("The archives hold only outputs of roadmap. Name the traces themselves.")
    counts = dropped["reason"].value_counts()
    place = first_of(files["file"].tolist())
    if len(counts):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        raise TooLittleDataError(
            f"{place}: every row was dropped ({reasons}). Check the files, their units, and any filter."
        )
    cause = (
        "none of the files could be read" if files["error"].notna().all() else "there are no positions in it"
    )
    raise TooLittleDataError(f"{place}: {cause}. Give files with a row or point for each fix.")


def _drop_relative_times(fixes: Fixes) -> bool:
    """Return whether the times are dates. If so, blank relative times, which would read as 1970."""
    timed, dated = ~np.isnan(fixes["time_s"]), fixes.of_file(fixes.files["dated"])
    if not (timed & dated).any():
        return False
    if (undated := timed & ~dated).any():
        log.warning(
            "%s has times without dates, among files with dates; its times are left out",
            fixes.file_name(int(np.argmax(undated))),
        )
        fixes["time_s"][undated] = np.nan
    return True


def _tables(fixes: Fixes, crs: str, dated: bool) -> dict[str, pd.DataFrame]:
    files, dropped = fixes.files, _dropped_table(fixes)
    first = fixes.tracks.iloc[fixes["track"][run_bounds(fixes["trace"])[:-1]]].reset_index(drop=True)
    traces = first[["name", "vehicle", "vehicle_type"]].rename(columns={"name": "trace_id"})
    traces.insert(0, "trace", np.arange(len(traces)))
    traces["file"] = files["file"].array.take(first["file"].to_numpy())
    traces["rounded"] = first["rounded"]
    kept = np.bincount(fixes.of_track("file"), minlength=len(files))
    sources = files[["file", "layout", "rows_read"]].assign(
        fixes_kept=kept,
        fixes_dropped=files["rows_read"] - kept,
        dates_mended=files["dates_mended"],
        guesses=pd.array([json.dumps(each, ensure_ascii=False) for each in files["guesses"]], "str"),
        error=files["error"],
        vehicle_guessed=files["vehicle_guessed"],
    )
    names = ("trace", "x", "y", "time_s", "speed_mps", "heading_deg", "altitude_m", "stopped")
    source = fixes.of_track("file").astype(np.int32)
    raw = pd.DataFrame({name: fixes.pop(name) for name in names} | {"source": source}, copy=False)
    site = pd.DataFrame({"crs": [crs], "dated": [dated]})
    return {"raw_traces": raw, "traces": traces, "dropped": dropped, "sources": sources, "site": site}


def _dropped_table(fixes: Fixes) -> pd.DataFrame:
    rows = fixes.dropped()
    file = fixes.tracks["file"].to_numpy()[rows["track"]]
    order = np.lexsort((rows["line"], file))
    track, reasons = rows["track"].to_numpy()[order], pd.array([reason.text for reason in Reason], "str")
    return pd.DataFrame(
        {
            "file": fixes.files["file"].array.take(file[order]),
            "line": rows["line"].to_numpy()[order],
            "reason": reasons.take(rows["reason"].to_numpy()[order]),
            "trace_id": fixes.tracks["name"].array.take(track),
            "vehicle": fixes.tracks["vehicle"].array.take(track),
            "time_s": rows["time_s"].to_numpy()[order],
        }
    )
