"""The export formats, and the check of an output path that is cheap enough to run before any work."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, TypeAlias

from roadmap_pipeline.compute.atomic import check_writable
from roadmap_pipeline.errors import OutputError

Format: TypeAlias = Literal["gpkg", "parquet", "geojson", "osm", "pbf", "josm", "graphml", "sumo", "png"]

ENDINGS: dict[Format, tuple[str, ...]] = {
    "gpkg": (".gpkg",),
    "parquet": (".parquet", ".geoparquet"),
    "geojson": (".geojson", ".json"),
    "josm": (".josm.osm", ".josm"),
    "osm": (".osm", ".osm.xml"),
    "pbf": (".osm.pbf", ".pbf"),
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

IN_DEGREES: frozenset[Format] = frozenset({"geojson", "osm", "pbf", "josm"})
"""The formats that hold only longitude and latitude."""


def check_output(
    path: str | Path, format: str | None = None, *, local: bool = False, inputs: Iterable[str | Path] = ()
) -> Format:
    """The format named, or else the one that `path` ends in, if a map can be written there in it.

    `local` says that the map is in plain metres, with no place on Earth. No file of `inputs` is replaced.
    """
    path = Path(path)
    check_writable(path)
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise OutputError(f"{path}: this is one of the inputs, and would be lost. Choose another name.")
    chosen = _named(format) if format else format_of(path)
    if chosen == "gpkg" and (journal := Path(f"{path}-wal")).exists() and journal.stat().st_size:
        raise OutputError(  # SQLite would play the old file's journal into the new one
            f"{path}: a program is editing it, as {journal.name} shows. Close it, or choose another name."
        )
    if local and chosen in IN_DEGREES:
        raise OutputError(
            f"{path}: {chosen} holds longitude and latitude, and a map made with --crs local has none. "
            "Write .gpkg or .parquet, or give the traces' real CRS with --crs."
        )
    return chosen


def format_of(path: Path) -> Format:
    """The format that a file's name ends in, in any letter case."""
    for format, endings in ENDINGS.items():
        if path.name.lower().endswith(endings):
            return format
    usual = ", ".join(endings[0] for endings in ENDINGS.values())
    raise OutputError(f"{path}: the name does not tell the format. End it in one of {usual}.")


def _named(name: str) -> Format:
    formats = {format: format for format in ENDINGS} | OTHER_NAMES
    try:
        return formats[name.lower().lstrip(".")]
    except KeyError:
        raise OutputError(f'"{name}" is not a format. Choose one of {", ".join(ENDINGS)}.') from None
