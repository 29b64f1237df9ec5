import base64
import gzip
import json
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.outputs.privacy import shown_finding_fixes
from roadmap_pipeline.outputs.report import layers as report_layers
from roadmap_pipeline.outputs.report import tables as report_tables
from roadmap_pipeline.outputs.report.summary import summary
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
    assert "f-home" not in str(layers_of(private))
    for secret in ("This report contains traces", "<dd>resident"):
        assert secret in everything
        assert secret not in private
    assert "resident" in layers_of(everything)["traces"]["columns"]["vehicle"]
    layers = layers_of(private)
    assert set(layers) == {"edges", "junctions", "findings", "finding_ways"}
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
    tiny["period"] = pd.DataFrame({"start_s": [tiny["raw_traces"]["time_s"][13]], "end_s": np.inf})
    counts = {row["label"]: row["count"] for row in report_tables.accounting(tiny)}
    kept = len(tiny["raw_traces"])
    assert list(counts.values()) == [kept + 3, 3, 2, 1, kept, 10, 3, 2, kept - 15]
    assert (counts["Outside the chosen dates"], counts["Thinned out"]) == (3, 2)


def with_files(tables, names):
    sources = pd.DataFrame({"file": [*names, "cut.csv"], "rows_read": 7, "fixes_kept": 5, "guesses": "{}"})
    return tables | {"sources": sources.assign(error=[None] * len(names) + ['"van 3" is no time'])}


def test_each_file_is_listed_with_its_rows_and_the_skipped_come_first(tiny, tmp_path):
    tables = with_files(tiny, ["fleet.csv"])
    rows = report_tables.files(tables, private=False)["rows"]
    assert [(row["name"], row["note"]) for row in rows] == [
        ("cut.csv", 'Skipped: "van 3" is no time'),
        ("fleet.csv", ""),
    ]
    page = write_report(tables, tmp_path / "r.html").read_text("utf-8")
    assert "1 input file could not be read" in page and "fleet.csv" in page and "cut.csv" in page
    assert "van 3" not in page


def test_files_named_after_their_vehicles_are_numbered_by_default(tiny):
    tiny["traces"]["file"] = "logs/new_" + tiny["traces"]["vehicle"] + ".txt"
    tables = with_files(tiny, tiny["traces"]["file"].unique())
    assert {row["name"][:5] for row in report_tables.files(tables, private=True)["rows"]} == {"File "}
    tables["traces"].loc[:50, "file"] = tables["sources"].loc[0, "file"] = "monday.csv"
    assert "monday.csv" in str(report_tables.files(tables, private=True))
    assert "logs/new_resident.txt" in str(report_tables.files(tables, private=False))


def test_a_findings_fixes_have_no_trace_and_stop_short_of_a_lone_vehicles_door(tiny, tmp_path):
    tables = with_findings(tiny)
    fixes = shown_finding_fixes(tables, ExportSettings()).set_index("finding_id")
    assert list(fixes) == ["x", "y", "heading_deg", "supports"]
    assert len(fixes.loc["f-busy"]) == (tables["finding_fixes"]["finding_id"] == "f-busy").sum()
    assert fixes.loc["f-busy", "x"].is_monotonic_increasing
    assert fixes["y"].max() - ORIGIN[1] < 100
    assert shown_finding_fixes(tables, EVERYTHING)["y"].max() - ORIGIN[1] > 280


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({}, "With no reference to check it by, this map looks fair for where the roads lie."),
        (
            {
                "geo_precision_15m": 0.95,
                "geo_recall_15m": 0.8,
                "route_agreement": 0.5,
                "traces_unbroken_share": 1,
            },
            "Against the reference, this map is fair for where the roads lie, and rough for routing.",
        ),
    ],
)
def test_the_top_says_how_good_the_map_is_and_what_to_distrust(tiny, scores, verdict):
    tiny["inferred_map"].loc[0, "confidence"] = 0.3
    tiny["evaluation_metrics"] = pd.DataFrame({"metric": list(scores), "value": list(scores.values())})
    said = summary(tiny, skipped_files=0)
    assert said["verdict"] == verdict
    assert said["distrust"].startswith("Distrust the 200 m (10%)")


def test_speeds_are_in_kmh_and_times_are_dates_or_count_from_the_start(tiny):
    start_s = tiny["raw_traces"]["time_s"].min()
    tiny["lane_changes"] = pd.DataFrame(
        {"time_s": [start_s + 5], "speed_mps": 10.0, "x": ORIGIN[0], "y": ORIGIN[1]}
    )
    for dated, time in (
        (True, {"time": ["2026-01-01 08:00:08 UTC"]}),
        (False, {"time_since_the_start_s": [5]}),
    ):
        tiny["site"]["dated"] = dated
        layers = {each.layer.name: each for each in report_layers.packed_layers(tiny, tiny, EVERYTHING)}
        assert unpacked(layers["lane_changes"].data)["columns"] == time | {"speed_kmh": [36]}


def test_the_scores_of_lane_changes_are_one_row():
    metrics = {"metric": ["lane_sensitivity", "lane_precision", "lane_change_f"], "value": [0.5, 1.0, 0.67]}
    scores = report_tables.scores({"evaluation_metrics": pd.DataFrame(metrics)})
    assert scores["triples"]["Lane change"].pop("meaning")
    assert scores["triples"] == {"Lane change": {"precision": 1.0, "recall": 0.5, "f": 0.67}}


def test_the_layers_shares_leave_room_for_the_rest_of_the_page():
    assert sum(layer.megabytes for layer in report_layers.LAYERS) <= 22.5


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
