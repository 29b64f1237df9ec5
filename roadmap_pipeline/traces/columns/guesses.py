"""Report how a table was read, and which options took effect."""

from typing import Any

from roadmap_pipeline.traces.columns import times
from roadmap_pipeline.traces.columns.names import normalized_name
from roadmap_pipeline.traces.columns.numbers import is_text
from roadmap_pipeline.traces.columns.schema import ROLES, Schema
from roadmap_pipeline.traces.settings import ParseSettings

ASSUMED_SECONDS = "s (assumed)"


def guesses_of(schema: Schema, time_format: times.TimeFormat, dated: bool) -> dict[str, Any]:
    """How the table was read, as the settings that would give the same result."""
    has = {role for role in ROLES if schema.columns.get(role) is not None} - {"polyline"}
    measured = has & {"x", "y", "speed", "heading", "altitude"}
    numbers = (schema.table.sample(schema.columns[role] or 0) for role in measured)
    has_time_unit = time_format.numeric and not time_format.frame_rate
    guesses = {**schema.table.notes, "crs": schema.crs}
    guesses |= {
        f"{role}_column": schema.name(role) for role in ROLES if role in has and schema.name(role)[:1] != "("
    }
    guesses |= {f"{role}_column": "none" for role in ("time", "vehicle") if role not in has}
    guesses |= {
        "axis_order": schema.axis_order if schema.unnamed_axes else None,
        "decimal": schema.decimal if any(map(is_text, numbers)) else None,
        "date_order": schema.date_order if dated and not time_format.numeric else None,
        "time_unit": schema.time_unit or ASSUMED_SECONDS if has_time_unit else None,
        "frame_rate": time_format.frame_rate,
        "time_zone": schema.time_zone or "UTC" if dated and schema.time_unit in (None, "days") else None,
        "speed_unit": schema.speed_unit if "speed" in has else None,
        "heading_unit": schema.heading_unit if "heading" in has else None,
        "heading_from": schema.heading_from if "heading" in has else None,
        "altitude_unit": schema.altitude_unit if "altitude" in has else None,
    }
    if schema.is_planar:
        box = "box_corner" if schema.box_corner else "box_size"
        guesses |= {name: getattr(schema, name) or None for name in ("xy_unit", "y_down", box)}
    return {name: value for name, value in guesses.items() if value is not None}


def options_used(schema: Schema, settings: ParseSettings, guesses: dict[str, Any]) -> list[str]:
    """The options that agree with how the table was read. The others were overruled or did not apply."""
    x, y = (schema.columns[axis] or 0 for axis in "xy")
    actual = {"axis_order": "latlon" if y < x else "lonlat"} | guesses

    def is_used(name: str, value: Any) -> bool:
        if value in ("none", "utf-8"):
            return True
        if name.endswith("_column") and name in actual:
            return name not in schema.table.facts or normalized_name(value) == normalized_name(actual[name])
        return value == actual.get(name)

    return [name for name, value in settings.options().items() if is_used(name, value)]
