import base64
import gzip
import json
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.outputs.report import layers as report_layers
from roadmap_pipeline.outputs.report import tables as report_tables
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.lanes.scenes import eastbound, lane_keepers, shift, tables_of, with_lanes
from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN, tiny_map, with_findings

EVERYTHING = ExportSettings(include_traces=True)


def unpacked(data):
    return json.loads(gzip.decompress(base64.b64decode(data)))


def layers_of(page):
    return {name: unpacked(data) for name, data in re.findall(r'data-layer="(\w+)"[^>]*>([^<]*)', page)}


def test_a_private_report_has_no_trace_name_or_hidden_road(tiny, tmp_path):
    tables = with_findings(tiny)
    lineage = pd.DataFrame({"stage": ["raw_traces"], "settings": ['{"vehicles": ["resident"]}']})
    everything = write_report(tables, tmp_path / "a.html", EVERYTHING, lineage).read_text("utf-8")
    private = write_report(tables, tmp_path / "b.html", ExportSettings(min_vehicles=2), lineage).read_text(
        "utf-8"
    )
    for secret in ("This report contains traces", "<dd>resident", "f-home"):
        assert secret in everything
        assert secret not in private
    assert "resident" in layers_of(everything)["traces"]["columns"]["vehicle"]
    layers = layers_of(private)
    assert set(layers) == {"edges", "junctions", "findings"}
    assert layers["edges"]["columns"]["first_seen"][0] == "2026-01-01 UTC"
    assert 14 not in layers["edges"]["columns"]["edge_id"]


def test_a_default_report_has_no_id_trace_or_time_of_day(tiny, tmp_path):
    lanes = with_lanes(tables_of([*lane_keepers(), eastbound("resident", 1 + shift(100, 50))]))
    lineage = pd.DataFrame({"stage": ["raw_traces"], "settings": ['{"vehicles": ["resident"]}']})
    lanes |= {name: tiny_map(crs=None)[name] for name in ("inferred_map", "nodes", "turns", "areas")}
    del lanes["dropped"]
    for tables in (with_findings(tiny), lanes):
        page = write_report(tables, tmp_path / "r.html", lineage=lineage).read_text("utf-8")
        layers = layers_of(page)
        text = json.dumps(layers) + page[page.index("<body") : page.index("<script")]
        assert not re.search(r"resident|van \d|time_s|trace_id|\d\d:\d\d|One vehicle|time-space", text)
        assert "traces" not in layers
    assert len(layers["lane_changes"]["sizes"]) == 1


def test_the_rows_add_up(tiny):
    tiny["dropped"] = pd.DataFrame({"reason": ["duplicate", "duplicate", "no_position"]})
    tiny["raw_traces"].loc[:9, "stopped"] = True
    tiny["split_traces"] = tiny["split_traces"][15:]
    counts = {row["label"]: row["count"] for row in report_tables.accounting(tiny)}
    kept = len(tiny["raw_traces"])
    assert list(counts.values()) == [kept + 3, 3, 2, 1, kept, 10, 5, kept - 15]


def test_the_scores_of_lane_changes_are_one_row():
    metrics = {"metric": ["lane_sensitivity", "lane_precision", "lane_change_f"], "value": [0.5, 1.0, 0.67]}
    scores = report_tables.scores({"evaluation_metrics": pd.DataFrame(metrics)})
    assert scores["triples"] == {"Lane change": {"precision": 1.0, "recall": 0.5, "f": 0.67}}


def test_the_layers_shares_leave_room_for_the_rest_of_the_page():
    assert sum(layer.megabytes for layer in report_layers.LAYERS) <= 21


def test_a_layer_that_does_not_fit_keeps_its_first_features_and_says_so(tiny):
    corners = ORIGIN + np.random.default_rng(0).uniform(0, 1e5, (1500, 60, 2))
    tiny["areas"] = gpd.GeoDataFrame({"area_id": range(1500)}, geometry=shapely.polygons(corners))
    (areas,) = [
        packed
        for packed in report_layers.packed_layers(tiny, tiny, EVERYTHING)
        if packed.layer.name == "areas"
    ]
    shown = unpacked(areas.data)["columns"]["area_id"]
    assert 0.8 < len(areas.data) / (1e6 * areas.layer.megabytes) <= 1
    assert shown == list(range(len(shown)))
    assert areas.note == f"{len(shown):,} of 1,500"


def test_sampled_traces_are_unbroken_stretches_of_real_ones(tiny, monkeypatch):
    monkeypatch.setattr(report_layers, "MAX_TRACE_FIXES", 1000)
    (traces,) = [layer.features(tiny) for layer in report_layers.LAYERS if layer.name == "traces"]
    assert 900 < shapely.get_num_coordinates(traces.geometry).sum() <= 1000
    assert max(np.hypot(*np.diff(line.coords, axis=0).T).max() for line in traces.geometry) < 55


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234567, "1,234,567"),
        (0.91234, "0.912"),
        (312.54, "312.5"),
        (np.True_, "yes"),
        ("007", "007"),
        (["a", 1], "a, 1"),
    ],
)
def test_values_are_printed_for_people(value, text):
    assert report_tables.shown(value) == text
