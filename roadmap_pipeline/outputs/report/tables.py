"""The figures and tables under the report's map. Each is empty if its stage was not run."""

import json
import re
from typing import Any

import pandas as pd

from roadmap_pipeline.messages import noun_for
from roadmap_pipeline.settings import Tables

MAX_ROWS = 100
MAX_CHARACTERS = 300
"""A page is for looking at; the store and the exports hold every row and every name in full."""

MEASURE = re.compile(r"(?P<of>.+)_(?P<measure>precision|recall|f)(?P<at>_\d+m)?")
LANE_MEASURES = {"lane_precision": "lane_change_precision", "lane_sensitivity": "lane_change_recall"}
"""The paper's names for the two measures that `lane_change_f` is made of."""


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


def headline(tables: Tables, traces: int) -> dict[str, Any]:
    """The few figures that say what was found, by what they count."""
    edges = tables["inferred_map"]
    junctions = int((tables["nodes"]["degree"] > 2).sum())
    figures = {
        "km of road": round(edges["length_m"].sum() / 1000, 1),
        noun_for(junctions, "junction"): junctions,
    }
    counts = {
        "trace": traces,
        "lane change": len(tables.get("lane_changes", ())),
        "finding": len(tables.get("changes", ())),
    }
    figures |= {noun_for(count, noun): count for noun, count in counts.items() if count}
    if edges["first_seen"].notna().any():
        days = dict.fromkeys(
            f"{day:%Y-%m-%d}" for day in (edges["first_seen"].min(), edges["last_seen"].max())
        )
        figures["driven"] = " to ".join(days)
    return figures


def findings(tables: Tables) -> dict[str, Any]:
    """How many there are of each kind, and the first ones, in the order of the map's layer."""
    if not len(tables.get("changes", ())):
        return {}
    table = tables["changes"].assign(kind=tables["changes"]["kind"].str.replace("_", " "))
    return {"kinds": table["kind"].value_counts().to_dict(), "rows": table.head(MAX_ROWS).to_dict("records")}


def accounting(tables: Tables) -> list[dict[str, Any]]:
    """What became of every row read. It holds counts alone, so the privacy setting leaves it whole."""
    if "raw_traces" not in tables or "dropped" not in tables:
        return []
    fixes, reasons = tables["raw_traces"], tables["dropped"]["reason"].value_counts()
    read, stopped = len(fixes) + int(reasons.sum()), int(fixes["stopped"].sum())
    rows = [(0, "Rows read", read), (1, "Dropped", int(reasons.sum()))]
    rows += [(2, reason.replace("_", " ").capitalize(), count) for reason, count in reasons.items() if count]
    rows += [(1, "Kept", len(fixes)), (2, "Standing still", stopped)]
    if "split_traces" in tables:
        used = len(tables["split_traces"])
        rows += [(2, "Thinned out, or outside the dates", len(fixes) - stopped - used)]
        rows += [(2, "Used for the map", used)]
    if "matches" in tables:
        rows += [(3, "Matched to an edge", int(tables["matches"]["edge_id"].notna().sum()))]
    return [
        {"depth": depth, "label": label, "count": n, "share": n / max(read, 1)} for depth, label, n in rows
    ]


def scores(tables: Tables) -> dict[str, Any]:
    """What was compared; a row for each metric that has a precision, a recall and an F; and the others."""
    if not len(tables.get("evaluation_metrics", ())):
        return {}
    triples: dict[str, dict[str, float]] = {}
    others = {}
    for metric, value in tables["evaluation_metrics"][["metric", "value"]].itertuples(index=False):
        if parts := MEASURE.fullmatch(LANE_MEASURES.get(metric, metric)):
            triples.setdefault(_label(parts["of"] + (parts["at"] or "")), {})[parts["measure"]] = value
        else:
            others[_label(metric)] = value
    statements = tables["evaluation_scope"]["statement"] if "evaluation_scope" in tables else []
    return {"scope": " ".join(statements), "triples": triples, "others": others}


def _label(metric: str) -> str:
    words = re.sub(r"_(\d+)m$", r" at \1 m", metric).replace("_", " ").capitalize()
    return re.sub(r"^(Geo|Topo)\b", lambda name: name[0].upper(), words)


def lane_sections(tables: Tables) -> dict[str, int]:
    """The number of sections with lanes, and without them for each reason."""
    if "sections" not in tables:
        return {}
    return tables["sections"]["reason"].fillna("Lanes resolved").value_counts().head(MAX_ROWS).to_dict()


def stage_settings(lineage: pd.DataFrame | None, *, private: bool) -> dict[str, dict[str, Any]]:
    """Each stage's settings. A private report leaves out the filter by vehicle, which holds their ids."""
    if lineage is None or "settings" not in lineage:
        return {}
    stages = zip(lineage["stage"], map(json.loads, lineage["settings"]), strict=True)
    hidden = {"vehicles"} if private else set()
    return {
        stage: {name: values[name] for name in values if name not in hidden}
        for stage, values in stages
        if values
    }


def lineage(stages: pd.DataFrame | None) -> list[dict[str, Any]]:
    if stages is None:
        return []
    return stages.filter(["stage", "version", "code_version", "created", "seconds"]).to_dict("records")
