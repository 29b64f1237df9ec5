"""The user's own OpenStreetMap file, whole, with the new ways joined to it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import osmium
import pandas as pd
import shapely
from osmium.osm import mutable

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.graph.reading.osm import OsmFile, osm_file_in
from roadmap_pipeline.settings import Tables


def copy_with_new_ways(
    tables: Tables, new: pd.DataFrame, speed_kmh: pd.Series, writer: osmium.SimpleWriter
) -> None:
    """`new` has each way to add, with its `way_id`, `node_ids`, `tags` and a `geometry` in degrees.

    The ways in the index of `speed_kmh` get that as `maxspeed:practical`, unless they have the tag.
    """
    node_ids = np.concatenate([np.empty(0, np.int64), *new["node_ids"]])
    places = dict(zip(node_ids.tolist(), shapely.get_coordinates(new["geometry"]).tolist(), strict=True))
    about, joints = tables["base_file"].iloc[0], tables["base_joints"]
    joints_of, speed_of = dict(list(joints.groupby("way_id"))), speed_kmh.to_dict()
    with _sorted_base(Path(about["path"]), about["sha256"]) as file:
        _copy(file, osmium.osm.NODE, writer)
        for node_id in sorted(node for node in places if node >= about["first_new_node"]):
            writer.add_node(mutable.Node(id=node_id, version=1, location=places[node_id]))
        ways: Any = osmium.FileProcessor(file, osmium.osm.WAY).with_filter(osmium.filter.KeyFilter("highway"))
        for way in ways.handler_for_filtered(writer):
            changed: dict[str, Any] = {}
            if way.id in joints_of:
                changed["nodes"] = _with_joints(way, joints_of[way.id], places)
            if way.id in speed_of:
                changed["tags"] = {"maxspeed:practical": str(round(speed_of[way.id])), **dict(way.tags)}
            writer.add_way(way.replace(**changed) if changed else way)
        for way in new.sort_values("way_id").itertuples():
            writer.add_way(mutable.Way(id=way.way_id, version=1, nodes=way.node_ids.tolist(), tags=way.tags))
        _copy(file, osmium.osm.RELATION, writer)


def _copy(file: Any, kind: Any, writer: osmium.SimpleWriter) -> None:
    with osmium.io.Reader(file, kind) as reader:
        osmium.apply(reader, writer)


def _with_joints(way: Any, joints: pd.DataFrame, used: dict[int, Any]) -> list[int]:
    """The way's nodes, with those at which new ways meet it. A way that privacy withholds leaves none."""
    nodes = [node.ref for node in way.nodes]
    for joint in joints.itertuples():
        between = [set(pair) for pair in pairwise(nodes)].index({joint.before, joint.after})
        nodes.insert(between + 1, joint.node_id)
    unused = set(joints["node_id"]) - used.keys()
    return [node for node in nodes if node not in unused]


@contextmanager
def _sorted_base(path: Path, sha256: str) -> Iterator[Any]:
    """Routers need objects in order of type and id, which Overpass and editors do not keep."""
    try:
        with path.open("rb") as stream:
            is_same = hashlib.file_digest(stream, "sha256").hexdigest() == sha256
    except OSError as error:
        raise InputError(f"{path}: the base cannot be read ({error.strerror}). Put it back.") from error
    if not is_same:
        raise InputError(f"{path}: the base has changed since this map was made. Make the map again.")
    with osm_file_in(path) as source, TemporaryDirectory() as folder:
        if source.is_pbf:
            yield source.file
            return
        with osmium.SimpleWriter(f"{folder}/unsorted.pbf") as writer:
            _copy_once(source, writer)
        merger = osmium.MergeInputReader()
        merger.add_file(f"{folder}/unsorted.pbf")
        with osmium.SimpleWriter(f"{folder}/sorted.pbf") as writer:
            merger.apply(writer, simplify=False)
        yield f"{folder}/sorted.pbf"


def _copy_once(source: OsmFile, writer: osmium.SimpleWriter) -> None:
    """Each object that is not deleted, and the nodes that Overpass's `out geom` gives only in their ways."""
    seen: set[tuple[str, int]] = set()
    for kind in (osmium.osm.NODE, osmium.osm.WAY, osmium.osm.RELATION):
        for item in source.objects(kind):
            if (item.type_str(), item.id) not in seen:
                seen.add((item.type_str(), item.id))
                writer.add(item)
            for node in item.nodes if item.is_way() else ():
                if node.location.valid() and ("n", node.ref) not in seen:
                    seen.add(("n", node.ref))
                    writer.add_node(mutable.Node(id=node.ref, version=1, location=(node.lon, node.lat)))
