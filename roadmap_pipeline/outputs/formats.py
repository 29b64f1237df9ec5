"""The export formats, and the check of an output path that is cheap enough to run before any work."""

from pathlib import Path
from typing import Any, Literal, TypeAlias

from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.travel_times.periods import DAYS, HOURS, Days

Format: TypeAlias = Literal[
    "gpkg", "parquet", "geojson", "osm", "pbf", "josm", "osrm", "graphml", "sumo", "png"
]

ENDINGS: dict[Format, tuple[str, ...]] = {
    "gpkg": (".gpkg",),
    "parquet": (".parquet", ".geoparquet"),
    "geojson": (".geojson", ".json"),
    "josm": (".josm.osm", ".josm"),
    "osm": (".osm", ".osm.xml"),
    "pbf": (".osm.pbf", ".pbf"),
    "osrm": ("_speeds_{hour}.csv",),
    "graphml": (".graphml",),
    "sumo": (".netccfg", ".nod.xml", ".edg.xml", ".con.xml", ".sumo"),
    "png": (".png",),
}
"""The endings that select each format, the usual one first. The first format that fits a name wins."""

OTHER_NAMES: dict[str, Format] = {
    "geopackage": "gpkg",
    "geoparquet": "parquet",
    "osm.pbf": "pbf",
    "osm-pbf": "pbf",
    "osm-xml": "osm",
}

IN_DEGREES: frozenset[Format] = frozenset({"geojson", "osm", "pbf", "josm", "osrm"})
"""The formats that hold only longitude and latitude, or go with one that does."""


def check_output(
    path: str | Path, format: str | None = None, *, local: bool = False, guard: Guard = Guard()
) -> Format:
    """The format named, or else the one that `path` ends in, if a map can be written there in it.

    `local` says that the map is in plain metres, with no place on Earth.
    """
    path = Path(path)
    guard.check(path)
    chosen = _named(format) if format else _by_ending(path)
    companions: dict[Format, Any] = {"sumo": sumo_paths, "osrm": speed_paths}
    for file in companions[chosen](path).values() if chosen in companions else ():
        guard.check(file)
    if local and chosen in IN_DEGREES:
        raise OutputError(
            f"{path}: {chosen} holds longitude and latitude, and a map made with --crs local has none. "
            "Write .gpkg or .parquet, or give the traces' real CRS with --crs."
        )
    return chosen


def _by_ending(path: Path) -> Format:
    """The format that a file's name ends in, in any letter case."""
    for format, endings in ENDINGS.items():
        if path.name.lower().endswith(endings):
            return format
    usual = ", ".join(endings[0] for endings in ENDINGS.values())
    raise OutputError(f"{path}: the name does not tell the format. End it in one of {usual}.")


def sumo_paths(path: Path) -> dict[str, Path]:
    """The four files of a SUMO export by their endings, whichever of them `path` names."""
    ending = next((ending for ending in ENDINGS["sumo"] if path.name.lower().endswith(ending)), "")
    name = path.name[: len(path.name) - len(ending)]
    return {ending: path.with_name(name + ending) for ending in ENDINGS["sumo"][:4]}


def speed_paths(path: Path) -> dict[tuple[Days, int] | None, Path]:
    """The OSRM files that a name with `{hour}`, and perhaps `{days}`, stands for; by default for weekdays."""
    if "{hour}" not in path.name:
        if "{hour}" in str(path) or "{days}" in str(path):
            raise OutputError(
                f"{path}: put {{hour}} in the file's own name, as in speeds_{{days}}_{{hour}}.csv."
            )
        return {None: path}
    return {
        (days, hour): path.with_name(path.name.replace("{hour}", f"{hour:02}").replace("{days}", days))
        for days in (DAYS if "{days}" in path.name else DAYS[:1])
        for hour in range(HOURS)
    }


def _named(name: str) -> Format:
    formats = {format: format for format in ENDINGS} | OTHER_NAMES
    try:
        return formats[name.lower().lstrip(".")]
    except KeyError:
        raise OutputError(f'"{name}" is not a format. Choose one of {", ".join(ENDINGS)}.') from None
