"""The report in a real browser."""

import io
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN, tiny_map, with_findings

EVERYTHING = ExportSettings(include_traces=True)
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> & {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the package playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, offline=True):
    """The page once its map is drawn. It must log no error, and offline it must ask for nothing."""
    with browser.new_context(offline=offline, viewport={"width": 1000, "height": 700}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: offline and request.url.startswith("http") and faults.append(request)
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        yield page
        assert not faults


def settle(page):
    page.evaluate("atRest = false; roadMap.once('idle', () => (atRest = true)); roadMap.triggerRepaint(); 0")
    page.wait_for_function("() => atRest")


def switch_on(page, *layers):
    for layer in layers:
        page.check(f"[value={layer}]")
    page.evaluate("Promise.all(loading.values()).then(() => {})")


def drawn(page):
    settle(page)
    return set(page.evaluate("roadMap.queryRenderedFeatures().map((feature) => feature.source)"))


def click_at(page, east_m, north_m):
    place = gpd.points_from_xy([ORIGIN[0] + east_m], [ORIGIN[1] + north_m], crs=32616).to_crs(4326)[0]
    settle(page)
    page.click("#map", position=page.evaluate("(place) => ({...roadMap.project(place)})", [place.x, place.y]))


def evidence(page, title):
    page.wait_for_selector(f"#evidence h2:text-is('{title}')")
    cells = page.locator("#evidence td").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def test_the_town_opens_offline_and_draws_every_layer_and_colouring(browser, town, tmp_path):
    with opened(browser, write_report(town, tmp_path / "report.html", EVERYTHING)) as page:
        assert "contains traces" in page.inner_text("#privacy")
        assert drawn(page) - {"areas"} == {"edges", "junctions"}
        for theme, unit in {"speed": "km/h", "traffic": "Passes", "confidence": "Confidence"}.items():
            page.check(f"[value={theme}]")
            page.wait_for_selector(f"#legend:has-text('{unit}')")
        switch_on(page, "strokes", "clusters", "traces")
        assert drawn(page) - {"areas"} == {"edges", "junctions", "strokes", "clusters", "traces"}


def test_arrows_appear_at_whole_zooms_since_a_fraction_can_keep_the_map_redrawing(browser, tiny, tmp_path):
    with opened(browser, write_report(tiny, tmp_path / "r.html")) as page:
        parts = page.evaluate("Object.values(STYLES).flatMap((style) => style.parts)")
        assert {part["minzoom"] % 1 for part in parts if part["type"] == "symbol"} == {0}


def test_a_click_shows_evidence_in_which_users_text_stays_text(browser, tiny, tmp_path):
    tables = with_findings(tiny, name=MARKUP)
    tables["traces"]["vehicle"] = MARKUP
    tables["dropped"] = pd.DataFrame({"reason": [MARKUP]})
    lineage = pd.DataFrame({"stage": ["raw_traces"], "settings": [pd.Series({"x_column": MARKUP}).to_json()]})
    with opened(
        browser, write_report(tables, tmp_path / "r.html", EVERYTHING, lineage, title=MARKUP)
    ) as page:
        click_at(page, 100, 0)
        road = evidence(page, "Road")
        assert [road[key] for key in ("Edge id", "Passes", "Median speed")] == ["11", "88", "36 km/h"]
        assert road["First seen"] == "2026-01-01 08:00 UTC"
        page.uncheck("[value=edges]")
        switch_on(page, "traces")
        click_at(page, 100, 0)
        assert evidence(page, "Trace")["Vehicle"] == MARKUP
        page.click("[data-finding='1']")
        finding = evidence(page, "Finding")
        assert (finding["Kind"], finding["Reference ids"]) == ("missing road", MARKUP)
        assert page.inner_text("h1") == page.text_content("#settings dd") == MARKUP
        assert page.locator("img[src=x]").count() == 0


def test_plain_metres_are_drawn_to_scale_with_no_basemap(browser, tmp_path):
    tables = tiny_map(crs=None)
    tables["inferred_map"]["speed_median_mps"] = np.nan
    with opened(browser, write_report(tables, tmp_path / "r.html")) as page:
        ends = "load(roadMap, 'edges').then(({shapes}) => shapes[0].map(maplibregl.LngLat.convert))"
        assert page.evaluate(f"{ends}.then(([a, b]) => a.distanceTo(b))") == pytest.approx(200, rel=0.002)
        assert page.locator("[name=basemap]").count() == 0
        assert page.is_disabled("[value=speed]")


@pytest.fixture
def tile_server():
    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.end_headers()
            self.wfile.write(tile.getvalue())

    tile = io.BytesIO()
    Image.new("RGB", (256, 256)).save(tile, "png")
    with HTTPServer(("127.0.0.1", 0), Tiles) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_basemap_is_fetched_only_once_it_is_switched_on(browser, tiny, tmp_path, tile_server):
    settings = ExportSettings(basemap_url=f"http://127.0.0.1:{tile_server.server_port}/{{z}}/{{x}}/{{y}}.png")
    with opened(browser, write_report(tiny, tmp_path / "r.html", settings), offline=False) as page:
        assert not tile_server.asked
        page.check("[name=basemap]")
        settle(page)
        assert tile_server.asked
        assert page.is_visible("#credit")
        page.uncheck("[name=basemap]")
        assert "basemap" not in page.evaluate("roadMap.getLayersOrder()")
