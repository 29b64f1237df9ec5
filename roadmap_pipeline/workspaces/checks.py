"""The checks that a run must pass to be published. They query the stored files."""

from collections.abc import Callable
from typing import NamedTuple

from roadmap_pipeline.messages import counted
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.stored_tables import StoredTables
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.workspaces.plan import DatasetPlan

MATCHED_FIX_SHARE = 0.5
"""A trace counts as matched when at least this share of its fixes lies on an edge."""
MIN_KEPT_SHARE = 0.5
"""Files may be removed, with their roads, as long as this share of the fixes remains."""

GRAPH_FAULTS = {
    "edges that end at no node": """
        SELECT count(*) FROM inferred_map
        WHERE from_node NOT IN (SELECT node_id FROM nodes) OR to_node NOT IN (SELECT node_id FROM nodes)""",
    "edges that do not reach their nodes": """
        SELECT count(*) FROM inferred_map AS edge
        JOIN nodes AS tail ON tail.node_id = from_node JOIN nodes AS head ON head.node_id = to_node
        WHERE st_aswkb(edge.geometry)[10:25] != st_aswkb(tail.geometry)[-16:]  -- WKB's first x and y
           OR st_aswkb(edge.geometry)[-16:] != st_aswkb(head.geometry)[-16:]""",
    "edges of no length": "SELECT count(*) FROM inferred_map WHERE NOT coalesce(length_m > 0, false)",
    "repeated edge ids": "SELECT count(*) - count(DISTINCT edge_id) FROM inferred_map",
    "repeated node ids": "SELECT count(*) - count(DISTINCT node_id) FROM nodes",
    "turns between edges that do not meet": """
        SELECT count(*) FROM turns
        LEFT JOIN inferred_map AS arrival ON arrival.edge_id = from_edge
        LEFT JOIN inferred_map AS departure ON departure.edge_id = to_edge
        WHERE node_id IS DISTINCT FROM if(from_forward, arrival.to_node, arrival.from_node)
           OR node_id IS DISTINCT FROM if(to_forward, departure.from_node, departure.to_node)""",
}
MAP_KM = "SELECT coalesce(sum(length_m), 0) / 1000 FROM inferred_map"
MAP_QUALITY = f"""
    SELECT
        ({MAP_KM}),
        (SELECT coalesce(avg((share >= {MATCHED_FIX_SHARE})::INT), 0)
         FROM (SELECT count(edge_id) / count(*) AS share FROM matches GROUP BY trace))"""


class Verdict(NamedTuple):
    passed: bool
    message: str


class Check(NamedTuple):
    name: str
    stage: str
    description: str
    blocking: bool
    judge: Callable[[DatasetPlan, Version], Verdict]


def _rows_accounted_for(plan: DatasetPlan, version: Version) -> Verdict:
    [(read,)] = plan.dataset.versions.rows(version, "SELECT sum(rows_read) FROM sources")
    kept, dropped = version.tables["raw_traces"].rows, version.tables["dropped"].rows
    return Verdict(
        read == kept + dropped, f"{counted(read, 'row')} read: {kept:,} kept and {dropped:,} dropped."
    )


def _graph_is_valid(plan: DatasetPlan, version: Version) -> Verdict:
    query = "SELECT " + ", ".join(f"({count})" for count in GRAPH_FAULTS.values())
    counts = zip(GRAPH_FAULTS, plan.dataset.versions.rows(version, query)[0], strict=True)
    if faults := [f"{count:,} {fault}" for fault, count in counts if count]:
        return Verdict(False, f"The map has {', '.join(faults)}.")
    edges, nodes = version.tables["inferred_map"].rows, version.tables["nodes"].rows
    return Verdict(edges > 0, f"The map has {counted(edges, 'edge')} and {counted(nodes, 'node')}.")


def _traces_are_matched(plan: DatasetPlan, version: Version) -> Verdict:
    [(_, share)] = plan.dataset.versions.rows(version, MAP_QUALITY)
    least = plan.definition.checks.min_matched_share
    return Verdict(share >= least, f"{share:.0%} of the traces match the map; {least:.0%} should.")


def _quality_holds(plan: DatasetPlan, version: Version) -> Verdict:
    versions, limits = plan.dataset.versions, plan.definition.checks
    published = plan.state.published.get(version.stage, version.version)
    if published == version.version:
        return Verdict(True, "No other map is published to compare with.")
    try:
        old = versions.get(version.stage, published)
        [(old_km, old_share)] = versions.rows(old, MAP_QUALITY)
        lost_km = _km_from_removed_files(plan, old)
    except DamagedFileError:
        return Verdict(True, "The published map cannot be read, so there is none to compare with.")
    [(km, share)] = versions.rows(version, MAP_QUALITY)
    least_km, most_km = (old_km - lost_km) * (1 - limits.max_length_fall), old_km * limits.max_length_growth
    return Verdict(
        least_km <= km <= most_km and share >= old_share - limits.max_matched_fall,
        f"The map has {km:.1f} km and matches {share:.0%} of the traces; "
        f"the published one has {old_km:.1f} km and matched {old_share:.0%}."
        + (f" Of its length, {lost_km:.1f} km came from files that are now gone." if lost_km else ""),
    )


def _km_from_removed_files(plan: DatasetPlan, old: Version) -> float:
    """The length of the published map that came from files which have since been removed.

    Removing a bad file rightly removes its roads. Losing most of the fixes is more likely an accident, and
    is not excused unless those files came with the last change.
    """
    versions, present = plan.dataset.versions, set(map(plan.source_digest, plan.sources))
    raw = versions.get("raw_traces", old.rests_on["raw_traces"])
    kept = [name for name, digest in raw.files["sources"].items() if digest in present]
    if len(kept) == len(raw.files["sources"]):
        return 0.0
    for before in (versions.get(old.stage, each.version) for each in plan.state.maps[1:2]):
        files = versions.get("raw_traces", before.rests_on["raw_traces"]).files["sources"]
        if present.issuperset(files.values()):
            [(old_km,)], [(before_km,)] = (versions.rows(each, MAP_KM) for each in (old, before))
            return max(old_km - before_km, 0.0)
    tables = StoredTables(versions, [raw, old])
    sources, traces, passes, edges = (
        tables[name] for name in ("sources", "traces", "passes", "inferred_map")
    )
    # A file in an archive is named by the archive and its path there.
    is_kept = sources["file"].isin(kept) | sources["file"].str.startswith(tuple(f"{name}/" for name in kept))
    if sources.loc[is_kept, "fixes_kept"].sum() < MIN_KEPT_SHARE * sources["fixes_kept"].sum():
        return 0.0
    remaining = traces.loc[traces["file"].isin(sources.loc[is_kept, "file"]), "trace"]
    ends = (
        passes[passes["trace"].isin(remaining)]
        .melt("edge_id", ["from_m", "to_m"])
        .groupby("edge_id")["value"]
    )
    return max(float(edges["length_m"].sum() - (ends.max() - ends.min()).sum()) / 1000, 0.0)


CHECKS = (
    Check("row_accounting", "raw_traces", "Every row read is kept or dropped.", True, _rows_accounted_for),
    Check("graph_validity", "inferred_map", "Edges, nodes and turns fit together.", True, _graph_is_valid),
    Check("traces_matched", "inferred_map", "Most traces lie on the map.", False, _traces_are_matched),
    Check(
        "quality_holds",
        "inferred_map",
        "The map is about as good and as long as the last.",
        True,
        _quality_holds,
    ),
)
