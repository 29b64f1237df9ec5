"""The report's map in a real browser."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

from roadmap_pipeline.outputs.plots import lanes as lane_plots
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.pages import (
    AT_REST,
    DRAWN,
    card,
    click_at,
    is_in_view,
    opened,
    place_of,
    wait_until_drawn,
)
from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN, tiny_map, with_findings

EVERYTHING = ExportSettings(include_traces=True)
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> & {{ 7 * 7 }}"


def test_the_town_opens_offline_and_draws_every_layer_and_colouring(browser, town, tmp_path):
    edges = town["inferred_map"].assign(driven_once=town["inferred_map"].index == 0)
    with opened(browser, write_report({**town, "inferred_map": edges}, tmp_path / "report.html")) as page:
        assert set(page.evaluate(DRAWN)) - {"areas"} == {"edges", "junctions"}
        for theme, unit in {"speed": "km/h", "traffic": "Passes", "confidence": "Confidence"}.items():
            page.check(f"[value={theme}]")
            page.wait_for_selector(f"#legend:has-text('{unit}')")
        page.click("#show-doubtful")
        page.wait_for_selector("#legend:has-text('To distrust')")
        for layer in ("strokes", "clusters", "fixes"):
            page.check(f"[value={layer}]")
        wait_until_drawn(page, "strokes", "clusters", "fixes")
        layers = page.evaluate("roadMap.getStyle().layers")
        assert {layer.get("minzoom", 0) % 1 for layer in layers if layer["type"] == "symbol"} == {0}


def test_a_click_shows_evidence_in_which_users_text_stays_text(browser, tiny, tmp_path):
    tables = with_findings(tiny, name=MARKUP)
    tables["traces"]["vehicle"] = tables["sources"]["file"] = MARKUP
    tables["dropped"] = pd.DataFrame({"reason": [MARKUP]})
    lineage = pd.DataFrame({"stage": ["raw_traces"], "settings": [pd.Series({"x_column": MARKUP}).to_json()]})
    with opened(
        browser, write_report(tables, tmp_path / "r.html", EVERYTHING, lineage, title=MARKUP)
    ) as page:
        assert "contains traces" in page.inner_text("#privacy")
        for layer in ("traces", "reference"):
            page.check(f"[value={layer}]")
        wait_until_drawn(page, "traces", "reference")
        click_at(page, 100, 0)
        road = card(page, "Road")
        assert [road[key] for key in ("Edge id", "Passes", "Median speed")] == ["11", "88", "36 km/h"]
        assert road["First seen"] == "2026-01-01 08:00:00 UTC"
        page.click("#also-here :text-is('Trace')")
        assert card(page, "Trace")["Vehicle"] == MARKUP
        page.click("#also-here :text-is('Reference road')")
        way = card(page, "Reference road")
        assert [way[key] for key in ("Oneway", "Driven one way only", "Name", "ref")] == [
            "yes",
            "no",
            MARKUP,
            MARKUP,
        ]
        page.click("#start-review")
        wait_until_drawn(page, "finding_ways")
        assert (
            page.text_content("#finding-name")
            == page.inner_text("h1")
            == page.text_content("#settings dd")
            == MARKUP
        )
        assert page.locator("img[src=x]").count() == 0


def test_a_click_finds_its_own_lane_at_any_zoom_and_keys_do_what_the_mouse_does(
    browser, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(lane_plots, "lane_figures", lambda *_, **__: {})
    offsets_m = [-3.5, 0, 3.5]
    tiny["lane_tables"] = gpd.GeoDataFrame(
        {"lane": [1, 2, 3], "width_m": 3.5, "in_use": [True, True, False]},
        geometry=[shapely.LineString(ORIGIN + np.array([(0, y), (180, y)])) for y in offsets_m],
    )
    metrics = [
        f"geo_{part}_{limit}m" for part in ("precision", "recall", "f") for limit in (5, 10, 15, 20, 50)
    ]
    tiny["evaluation_metrics"] = pd.DataFrame({"metric": [*metrics, "topo_f"], "value": 0.9})
    with opened(browser, write_report(tiny, tmp_path / "r.html")) as page:
        for zoom in (16.5, 18):
            page.evaluate("(view) => { roadMap.jumpTo(view) }", {"center": place_of(100, 0), "zoom": zoom})
            for lane, offset_m in enumerate(offsets_m, 1):
                click_at(page, 100, offset_m)
                assert card(page, "Lane")["Lane"] == str(lane)
        colour = page.evaluate("JSON.stringify(roadMap.getPaintProperty('lanes-0', 'line-color'))")
        assert "in_use" in colour
        page.keyboard.press("Escape")
        assert page.is_hidden("#evidence")
        page.press("#map canvas", "Enter")
        assert card(page, "Lane")["Lane"] == "2"
        page.locator(".plots button").last.press("Enter")
        assert is_in_view(page, "#enlarged img")
        page.keyboard.press("Escape")
        assert page.is_hidden("#enlarged")


def test_plain_metres_are_drawn_to_scale_with_no_basemap(browser, tmp_path):
    tables = tiny_map(crs=None)
    tables["inferred_map"]["speed_median_mps"] = np.nan
    with opened(browser, write_report(tables, tmp_path / "r.html")) as page:
        ends = "rowsOf('edges').then(([{shape}]) => shape.map(maplibregl.LngLat.convert))"
        assert page.evaluate(f"{ends}.then(([a, b]) => a.distanceTo(b))") == pytest.approx(200, rel=0.002)
        assert page.locator("[name=basemap]").count() == 0
        assert page.is_disabled("[value=speed]")


@pytest.fixture
def tile_server():
    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(403 if server.needs_referer and "Referer" not in self.headers else 200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(tile.getvalue())

    tile = io.BytesIO()
    Image.new("RGB", (256, 256)).save(tile, "png")
    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        server.asked, server.needs_referer = [], False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_basemap_is_fetched_only_on_request_is_credited_and_says_why_it_fails(
    browser, tiny, tmp_path, tile_server
):
    settings = ExportSettings(basemap_url=f"http://127.0.0.1:{tile_server.server_port}/{{z}}/{{x}}/{{y}}.png")
    with opened(browser, write_report(tiny, tmp_path / "r.html", settings), offline=False) as page:
        assert not tile_server.asked
        page.check("[name=basemap]")
        page.evaluate(AT_REST)
        assert tile_server.asked
        assert page.is_visible("#credit a[href$='openstreetmap.org/copyright']")
        assert page.is_hidden("#basemap-fault")
        page.uncheck("[name=basemap]")
        assert "basemap" not in page.evaluate("roadMap.getLayersOrder()")
        tile_server.needs_referer = True
        page.check("[name=basemap]")
        page.wait_for_selector("#basemap-fault:has-text('opened from disk sends no Referer')")
