"""What a match comes to, in figures and in words."""

from typing import Any

from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables


def summarize(tables: Tables) -> dict[str, Any]:
    routes, matches = tables["routes"], tables["matches"]
    return {
        "fixes": len(matches),
        "traces": matches["trace_id"].nunique(),
        "routes_km": round(float(routes["length_m"].sum()) / 1000, 3),
        "off_map_fixes": int((matches["status"] == "off_map").sum()),
        "wrong_way_km": round(float(routes["wrong_way_m"].sum()) / 1000, 3),
        "banned_turns": int(routes["banned_turns"].sum()),
    }


def describe(summary: dict[str, Any]) -> str:
    given = f"{counted(summary['fixes'], 'fix')} in {counted(summary['traces'], 'trace')}"
    return (
        f"Matched {given} to {summary['routes_km']:,.1f} km of routes.\n"
        f"Off the map: {counted(summary['off_map_fixes'], 'fix')}. "
        f"Against it: {summary['wrong_way_km']:,.1f} km the wrong way, "
        f"and {counted(summary['banned_turns'], 'banned turn')}."
    )
