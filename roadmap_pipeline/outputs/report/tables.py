"""The figures and tables under the report's map. Each is empty if its stage was not run."""

import json
import re
from typing import Any

import pandas as pd

from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

MAX_FILES = 2000
MAX_CHARACTERS = 300
"""Limits that keep the page readable. The store and the exports hold every row and every name in full."""

MEASURE = re.compile(r"(?P<of>.+)_(?P<measure>precision|recall|f)(?P<at>_\d+m)?")
LANE_MEASURES = {"lane_precision": "lane_change_precision", "lane_sensitivity": "lane_change_recall"}
"""The paper's names for the two measures that `lane_change_f` is made of."""

MEANINGS = {
    "geo": "Position: the share of road length that has a parallel road of the other map this near.",
    "topo": "Connections: the share of places within a 300 m drive that can be reached on both maps.",
    "junction": "Junctions that have one on the other map within 30 m.",
    "lane_change": "Lane changes found at the time and to the side that the labels give.",
}
LABELS = {
    "map_km": "Length of the map, km",
    "compared_km": "Length compared, km",
    "reference_km": "Length of the truth, km",
    "route_agreement": "Share of routes within 10% of their true length",
    "reachable_share": "Share of the length from which all the rest of it can be reached",
    "fixes_matched_share": "Share of fixes that lie on the map",
    "traces_unbroken_share": "Share of traces that can be driven on it without a break",
}


def shown(value: Any, small_number: str = "{:.3g}") -> str:
    """A value as the page prints it."""
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value)) or None
    if pd.isna(value):
        return "\N{EN DASH}"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_number(value):
        return small_number.format(value) if abs(value) < 100 else f"{value:,.1f}".removesuffix(".0")
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M}"
    text = str(value)
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"


def accounting(tables: Tables) -> list[dict[str, Any]]:
    """How many rows were dropped, kept and used. It holds only counts, so no privacy setting changes it."""
    if "raw_traces" not in tables or "dropped" not in tables:
        return []
    fixes, reasons = tables["raw_traces"], tables["dropped"]["reason"].value_counts()
    read, stopped = len(fixes) + int(reasons.sum()), int(fixes["stopped"].sum())
    rows = [(0, "Rows read", read), (1, "Dropped", int(reasons.sum()))]
    rows += [(2, reason.replace("_", " ").capitalize(), count) for reason, count in reasons.items() if count]
    rows += [(1, "Kept", len(fixes)), (2, "Standing still", stopped)]
    if "split_traces" in tables:
        used, outside = len(tables["split_traces"]), 0
        if "period" in tables and tables["period"].notna().all(axis=None):
            outside = int((~fixes["time_s"].between(*tables["period"].iloc[0]) & ~fixes["stopped"]).sum())
            rows += [(2, "Outside the chosen dates", outside)]
        thinned = max(0, len(fixes) - stopped - outside - used)
        rows += [(2, "Thinned out", thinned), (2, "Used for the map", used)]
    if "matches" in tables:
        rows += [(3, "Matched to an edge", int(tables["matches"]["edge_id"].notna().sum()))]
    return [
        {"depth": depth, "label": label, "count": n, "share": n / max(read, 1)} for depth, label, n in rows
    ]


def files(tables: Tables, *, private: bool) -> dict[str, Any]:
    """The input files with their rows, the skipped ones first, and `notes` on what the list leaves out."""
    if "sources" not in tables:
        return {}
    sources, notes = tables["sources"], []
    names, is_skipped = sources["file"], sources["error"].notna()
    note = ("Skipped: " + sources["error"].fillna("")).where(is_skipped, "")
    if private:  # an error may quote the file's values
        note = note.mask(is_skipped, "Skipped, as it could not be read. `roadmap inspect` says why.")
        if (is_id := _is_named_after_its_trace(sources, tables["traces"])).any():
            names = names.mask(is_id, [f"File {number}" for number in range(1, len(names) + 1)])
            notes.append(
                "A file whose name is the id of a vehicle or trip has its number in the order of names."
            )
    table = sources.assign(name=names, note=note).sort_values("note", ascending=False, kind="stable")
    if len(rest := table.iloc[MAX_FILES:]):
        notes.append(
            f"{counted(len(rest), 'more file')}, with {rest['rows_read'].sum():,} rows, are not listed."
        )
    return {
        "rows": table.head(MAX_FILES).to_dict("records"),
        "notes": notes,
        "skipped": int(is_skipped.sum()),
    }


def _is_named_after_its_trace(sources: pd.DataFrame, traces: pd.DataFrame) -> pd.Series:
    """Whether a path holds the id of the file's one vehicle or trip. An empty file follows the rest."""
    ids = traces["vehicle"].fillna(traces["trace_id"]).groupby(traces["file"]).agg(["first", "nunique"])
    holds_id = [count == 1 and str(first).lower() in file.lower() for file, first, count in ids.itertuples()]
    by_file = pd.Series(holds_id, ids.index, dtype=float)
    return sources["file"].map(by_file).fillna(by_file.mean()) >= 0.5


def scores(tables: Tables) -> dict[str, Any]:
    """What was compared; a row for each metric that has a precision, a recall and an F; and the others."""
    if not len(tables.get("evaluation_metrics", ())):
        return {}
    triples: dict[str, dict[str, Any]] = {}
    others, meanings = {}, dict(MEANINGS)
    for metric, value in tables["evaluation_metrics"][["metric", "value"]].itertuples(index=False):
        if parts := MEASURE.fullmatch(LANE_MEASURES.get(metric, metric)):
            label = _label(parts["of"] + (parts["at"] or ""))
            row = triples.setdefault(label, {"meaning": meanings.pop(parts["of"], "")})
            row[parts["measure"]] = value
        else:
            others[LABELS.get(metric) or _label(metric)] = value
    statements = tables["evaluation_scope"]["statement"] if "evaluation_scope" in tables else []
    return {"scope": " ".join(statements), "triples": triples, "others": others}


def _label(metric: str) -> str:
    words = re.sub(r"_(\d+)m$", r" at \1 m", metric).replace("_", " ").capitalize()
    return re.sub(r"^(Geo|Topo)\b", lambda name: name[0].upper(), words)


def lane_coverage(tables: Tables) -> dict[str, str]:
    """The share of the fixes that have a lane or a path, and that have none for each reason."""
    if not len(tables.get("lane_graph", ())):
        return {}
    without = tables["lane_coverage"].groupby("reason")["share"].sum().sort_values(ascending=False)
    shares = {"In a lane, or on a path": 1 - without.sum()} | without.add_prefix("No lane: ").to_dict()
    return {outcome: f"{share:.1%}" for outcome, share in shares.items()}


def stage_settings(lineage: pd.DataFrame | None, *, private: bool) -> dict[str, dict[str, Any]]:
    """Each stage's settings. A private report omits those with vehicles' ids or findings' places."""
    if lineage is None or "settings" not in lineage:
        return {}
    stages = zip(lineage["stage"], map(json.loads, lineage["settings"]), strict=True)
    hidden = {"vehicles", "dismissed"} if private else set()
    return {
        stage: {name: values[name] for name in values if name not in hidden}
        for stage, values in stages
        if values
    }


def lineage(stages: pd.DataFrame | None) -> list[dict[str, Any]]:
    if stages is None:
        return []
    return stages.filter(["stage", "version", "code_version", "created", "seconds"]).to_dict("records")
