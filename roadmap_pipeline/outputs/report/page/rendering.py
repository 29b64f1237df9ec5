"""The page, with everything that it needs written into it."""

import base64
import hashlib
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jinja2

from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.report.layers import UNITS_PER_DEGREE
from roadmap_pipeline.outputs.report.tables import shown
from roadmap_pipeline.outputs.settings import ExportSettings


def render(settings: ExportSettings, **content: Any) -> str:
    """Fill in report.html. All content is escaped."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"shown": shown, "data_url": _data_url}
    return environment.from_string(_page_file("report.html")).render(
        version=metadata.version("roadmap-pipeline"),
        settings=settings,
        config=_config(settings),
        **_assets(settings),
        **content,
    )


def _config(settings: ExportSettings) -> dict[str, Any]:
    return {
        "unitsPerDegree": UNITS_PER_DEGREE,
        "basemapUrl": settings.basemap_url,
        "paper": colours.PAPER,
        "directions": list(colours.DIRECTIONS.items()),
        "distinct": colours.DISTINCT,
        "ramp": colours.RAMP,
    }


def _assets(settings: ExportSettings) -> dict[str, str]:
    """The style and script, and a policy under which no other script runs and only the basemap is fetched."""
    library = Path(str(metadata.distribution("maplibre").locate_file("maplibre/srcjs")))
    scripts = [_page_file(name) for name in ("data.js", "styles.js", "evidence.js", "map.js")]
    script = "\n".join([(library / "maplibre-gl.js").read_text(encoding="utf-8"), *scripts])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    tiles = urlsplit(settings.basemap_url)._replace(path="", query="", fragment="").geturl()
    return {
        "script": script,
        "style": (library / "maplibre-gl.css").read_text(encoding="utf-8") + _page_file("report.css"),
        "policy": f"default-src 'none'; script-src 'sha256-{digest}'; worker-src blob:; "
        f"style-src 'unsafe-inline'; img-src data: blob: {tiles}; connect-src {tiles}",
    }


def _page_file(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
