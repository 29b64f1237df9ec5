"""Findings as a MapRoulette challenge: line-by-line GeoJSON, with one task on each line."""

import json
from pathlib import Path

from roadmap_pipeline.compute.authorship import BLANK_SEAL
from roadmap_pipeline.outputs.export.gis import DEGREE_DECIMALS
from roadmap_pipeline.settings import Tables

RECORD_SEPARATOR = "\x1e"
"""It leads each line, as in RFC 7464."""

PROPERTIES = [
    "kind",
    "rank",
    "description",
    "suggestion",
    "name",
    "passes",
    "passes_against",
    "reference_ids",
]


def write_tasks(tables: Tables, path: Path) -> None:
    """A feature's `id` names its task, so it is the finding's. `@id` is the way that an editor selects."""
    findings, ways = tables["changes"].set_index("finding_id"), tables["finding_ways"]
    osm_ids = set(ways["reference_id"][ways["node_ids"].notna()])
    findings = findings[[*PROPERTIES, "geometry"]].to_crs(4326)
    findings.geometry = findings.set_precision(10**-DEGREE_DECIMALS, mode="pointwise")
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number, feature in enumerate(findings.iterfeatures(na="drop")):
            if (way := feature["properties"].get("reference_ids", "").partition(";")[0]) in osm_ids:
                feature["properties"]["@id"] = f"way/{way}"
            seal = {} if number else {"generator": BLANK_SEAL}
            task = {"type": "FeatureCollection", **seal, "features": [feature]}
            file.write(f"{RECORD_SEPARATOR}{json.dumps(task)}\n")
