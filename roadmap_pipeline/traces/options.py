"""The check that every reader option takes effect.

The files of a dataset may be in several formats, so an option need apply to only one of them.
"""

import logging

import pandas as pd

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.messages import first_of
from roadmap_pipeline.traces.settings import ParseSettings

log = logging.getLogger(__name__)

FALLBACKS = ("crs", "time_zone")
"""These apply to whatever states no CRS or zone of its own, references and outputs included."""

APPLIES_TO = {
    "axis_order": "coordinates whose order neither column names nor a CRS state",
    **dict.fromkeys(("xy_unit", "y_down", "box_size", "box_corner"), "x and y columns that are not degrees"),
    "frame_rate": "a column named like `frame`, or given as the time column",
    "date_order": "dates written as text",
    "time_unit": "times written as numbers, in a format that does not fix their unit",
    "speed_unit": "a speed column, in a format that does not fix its unit",
    "heading_unit": "a heading column",
    "heading_from": "a heading column",
    "altitude_unit": "altitudes, in a format that does not fix their unit",
    "delimiter": "delimited text",
    "decimal": "numbers written as text in a table",
    "encoding": "delimited text, NMEA and Shapefiles",
    "layer": "GeoPackages and workbooks",
}


def refuse_unused_options(files: pd.DataFrame, settings: ParseSettings) -> None:
    """Raise if an option was given that the reading of none of the parsed files used."""
    files = files[files["rows_read"] > 0]
    if files.empty:
        return
    used = set(" ".join(files["options_used"].dropna().unique()).split())
    place = first_of(files["file"].tolist())
    unused = [name for name in settings.options() if name not in used]
    if "time_zone" in unused:
        log.info("%s: the time zone changes no time here. It only sets the hours of travel times.", place)
    if refused := [name for name in unused if name not in FALLBACKS]:
        name, layouts = refused[0], ", ".join(files["layout"].unique())
        scope = APPLIES_TO.get(name, "tables whose format leaves the choice of that column open")
        raise SettingsError(
            f"{place} ({layouts}): --{name.replace('_', '-')} would have no effect. "
            f"It applies only to {scope}. Remove it.",
            settings=[name],
        )
