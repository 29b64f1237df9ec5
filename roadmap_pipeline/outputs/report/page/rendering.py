"""The page, with everything that it needs written into it."""

import base64
import hashlib
import re
import shlex
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jinja2
from markupsafe import Markup, escape

from roadmap_pipeline.compute.authorship import BLANK_SEAL, GENERATOR
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.report.packing import UNITS_PER_DEGREE
from roadmap_pipeline.outputs.report.tables import shown
from roadmap_pipeline.outputs.settings import ExportSettings

FOLDER = Path(__file__).parent
IMPORT = re.compile(r'^import [^;]* from "\./([\w.]+)";\n', re.MULTILINE)
OSM_LINK = Markup(
    '<a href="https://www.openstreetmap.org/copyright" target="_blank" rel="noreferrer">OpenStreetMap</a>'
)


def render(settings: ExportSettings, title: str, on_earth: bool, **content: Any) -> str:
    """Fill in report.html. All content is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"shown": shown, "data_url": _data_url, "credited": _credited}
    config = _config(settings, title, on_earth)
    return environment.get_template("report.html").render(
        version=metadata.version(GENERATOR),
        settings=settings,
        title=title,
        config=config,
        dismiss_command=shlex.join(["roadmap", "dismiss", title, config["verdictFile"]]),
        **_assets(settings),
        **content,
    )


def _config(settings: ExportSettings, title: str, on_earth: bool) -> dict[str, Any]:
    """What the scripts need to know. The seal keeps a file of verdicts from being read as traces."""
    return {
        "dataset": title,
        "verdictFile": re.sub(r"\W+", "-", f"{title} verdicts") + ".json",
        "generator": BLANK_SEAL,
        "onEarth": on_earth,
        "unitsPerDegree": UNITS_PER_DEGREE,
        "basemapUrl": settings.basemap_url,
        "basemapNeedsReferer": urlsplit(settings.basemap_url).netloc.endswith("tile.openstreetmap.org"),
        "directions": list(colours.DIRECTIONS.items()),
        "distinct": colours.DISTINCT,
        "ramp": colours.RAMP,
        "colours": {
            "ink": colours.INK,
            "paper": colours.PAPER,
            "unknown": colours.UNKNOWN,
            "selected": colours.SELECTED,
            "unusedLane": colours.UNUSED_LANES,
            "finding": colours.FINDINGS,
            "reference": colours.REFERENCE,
            "atFault": colours.REFERENCE_AT_FAULT,
            "for": colours.FOR,
            "against": colours.AGAINST,
        },
    }


def _assets(settings: ExportSettings) -> dict[str, Any]:
    """The style and scripts, and a policy that lets no other script run and only the basemap load."""
    library = Path(str(metadata.distribution("maplibre").locate_file("maplibre/srcjs")))
    scripts = [(library / "maplibre-gl.js").read_text(encoding="utf-8"), _bundle()]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    tiles = urlsplit(settings.basemap_url)._replace(path="", query="", fragment="").geturl()
    styles = (library / "maplibre-gl.css", FOLDER / "report.css", FOLDER / "workbench.css")
    return {
        "scripts": scripts,
        "style": "".join(path.read_text(encoding="utf-8") for path in styles),
        "policy": f"default-src 'none'; script-src {allowed}; worker-src blob:; "
        f"style-src 'unsafe-inline'; img-src data: blob: {tiles}; connect-src {tiles}",
    }


def _bundle() -> str:
    """The modules as one script, each after those that it imports. Their top-level names must all differ."""
    modules = {path.name: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.js"))}
    order = TopologicalSorter({name: IMPORT.findall(text) for name, text in modules.items()}).static_order()
    script = IMPORT.sub("", "\n".join(modules[name] for name in order))
    return '"use strict";\n' + re.sub(r"^export ", "", script, flags=re.MULTILINE)


def _credited(text: str) -> Markup:
    return escape(text).replace("OpenStreetMap", OSM_LINK)


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
