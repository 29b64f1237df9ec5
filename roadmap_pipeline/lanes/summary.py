"""A short account of the lane tables."""

from typing import Any

from roadmap_pipeline.settings import Tables

PLACES, MIN_SHARE = 5, 0.001
"""The places without lanes that are named: the largest few, if each has this share of the fixes."""


def summarize_lanes(tables: Tables) -> dict[str, Any]:
    """Counts, `coverage` as the share of the fixes with a lane or path, and the `uncovered` places."""
    sections, graph, uncovered = tables["sections"], tables["lane_graph"], tables["lane_coverage"]
    places = uncovered[uncovered["share"] >= MIN_SHARE].head(PLACES)
    return {
        "sections": len(sections),
        "resolved": int(sections["resolved"].sum()),
        "unresolved": sections["reason"].value_counts().to_dict(),
        "lanes": tables["lane_tables"]["lane_id"].nunique(),
        "paths": int((graph["kind"] == "path").sum()),
        "junctions": tables["turning_counts"]["junction"].nunique(),
        "stop_lines": len(tables["stop_lines"]),
        "lane_changes": len(tables["lane_changes"]),
        "coverage": 1 - float(uncovered["share"].sum()) if len(graph) else 0.0,
        "uncovered": places.astype(object).where(places.notna(), None).to_dict("records"),
    }
