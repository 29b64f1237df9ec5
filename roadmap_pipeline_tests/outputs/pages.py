"""Opening a report in Chromium, and reading what it shows."""

import shutil
from contextlib import contextmanager

import geopandas as gpd
import pytest

from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN

LAPTOP = {"width": 1100, "height": 640}
PHONE = {"width": 390, "height": 760}
AT_REST = "new Promise((done) => { roadMap.once('idle', () => done()); roadMap.triggerRepaint(); })"
DRAWN = "[...new Set(roadMap.queryRenderedFeatures().map((feature) => feature.source))]"
NO_WEBGL = "HTMLCanvasElement.prototype.getContext = () => null"


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the package playwright")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, offline=True, viewport=LAPTOP, before=""):
    """The page once it is ready. It must raise no error, and offline it must log none and ask for nothing."""
    with browser.new_context(offline=offline, viewport=viewport) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        if offline:
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: request.url.startswith("http") and faults.append(request))
        page.add_init_script(before)
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=60_000)
        yield page
        assert not faults


def wait_until_drawn(page, *layers):
    """Layers are unpacked in the background, so the map may rest before it has them."""
    page.wait_for_function(
        f"(layers) => layers.every((name) => {DRAWN}.includes(name))", arg=layers, polling=100
    )
    page.evaluate(AT_REST)


def place_of(east_m, north_m):
    place = gpd.points_from_xy([ORIGIN[0] + east_m], [ORIGIN[1] + north_m], crs=32616).to_crs(4326)[0]
    return [place.x, place.y]


def click_at(page, east_m, north_m):
    page.evaluate(AT_REST)
    page.click(
        "#map", position=page.evaluate("(place) => ({...roadMap.project(place)})", place_of(east_m, north_m))
    )


def card(page, title):
    page.wait_for_selector(f"#evidence h2:text-is('{title}')")
    cells = page.locator("#evidence :is(th, td)").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def is_in_view(page, selector):
    box, view = page.locator(selector).bounding_box(), page.viewport_size
    return all(
        box[start] >= -1 and box[start] + box[size] <= view[size] + 1
        for start, size in (("x", "width"), ("y", "height"))
    )
