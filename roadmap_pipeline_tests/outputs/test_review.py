"""Reviewing findings in the report, and taking the verdicts back into the dataset."""

import json
import shlex

import pytest

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.traces.sources import list_sources
from roadmap_pipeline_tests.outputs.firefox import firefox
from roadmap_pipeline_tests.outputs.pages import (
    AT_REST,
    DRAWN,
    NO_WEBGL,
    PHONE,
    is_in_view,
    opened,
    wait_until_drawn,
)
from roadmap_pipeline_tests.outputs.tiny_map import tiny_map, with_findings

VERDICTS = "[...document.querySelectorAll('#finding-list button')].map((item) => item.dataset.verdict)"
CURRENT = "#finding-list [aria-current=true]"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_report(
        with_findings(tiny_map()), tmp_path_factory.mktemp("review") / "r.html", title="my vans"
    )


def test_keys_move_through_the_findings_and_verdicts_survive_a_reload(browser, report):
    with opened(browser, report) as page:
        assert page.is_visible("#credit a[href$='openstreetmap.org/copyright']")
        page.keyboard.press("j")
        wait_until_drawn(page, "finding_ways", "ways_at_fault", "finding_fixes", "suggested")
        assert page.inner_text("#finding-against") == "3 passes, 12 fixes drawn"
        assert all(
            is_in_view(page, part) for part in ("#map", CURRENT, "#finding-advice", "#verdicts", "#command")
        )
        page.keyboard.type("rf")
        assert "Suspected turn ban" in page.inner_text(CURRENT)
        page.keyboard.type("ukkr")
        assert page.evaluate(VERDICTS) == ["", "false", "unsure"]
        page.keyboard.press("Escape")
        assert page.is_hidden("#finding") and page.is_checked("[value=edges]")

        page.reload()
        page.wait_for_selector("body[data-ready]")
        assert page.inner_text("#progress") == "2 of 3 judged"
        assert page.inner_text("#command") == "roadmap dismiss 'my vans' my-vans-verdicts.json"
        page.select_option("#kind", "missing_road")
        assert page.locator("#finding-list button:visible").count() == 1
        page.check("#open-only")
        assert page.locator("#finding-list button:visible").count() == 0


def test_on_a_phone_nothing_covers_the_map_or_lies_off_the_screen(browser, report):
    with opened(browser, report, viewport=PHONE) as page:
        page.click("#start-review")
        page.click("#verdicts [value=real]")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert all(is_in_view(page, part) for part in ("#map", "#finding-for", "#verdicts", CURRENT, "#save"))
        sheet, panel = (page.locator(part).bounding_box() for part in ("#map", "#panel"))
        assert sheet["y"] + sheet["height"] <= panel["y"] + 1
        page.click("#save")
        assert is_in_view(page, "#command")


def test_in_firefox_too(report, tmp_path):
    with firefox(tmp_path) as page:
        page.open(report)
        page.press("j")
        page.wait_for(f"{DRAWN}.includes('finding_fixes')")
        page.evaluate(AT_REST)
        page.press("fr")
        page.open(report)
        assert page.evaluate(VERDICTS) == ["false", "real", ""]
        assert not page.errors


def test_without_webgl_the_page_says_so_and_its_verdicts_still_reach_the_dataset(browser, workspace):
    dataset = workspace.dataset("fleet")
    with opened(browser, dataset.output / "report.html", before=NO_WEBGL) as page:
        assert "WebGL" in page.inner_text("#still-cause")
        assert page.is_hidden("#controls")
        page.keyboard.type("jf")
        with page.expect_download() as download:
            page.click("#save")
        *command, name = shlex.split(page.inner_text("#command"))
        assert (command, name) == (["roadmap", "dismiss", "fleet"], download.value.suggested_filename)
        download.value.save_as(dataset.folder / name)
    before = len(workspace.tables("fleet")["changes"])
    assert [workspace.dismiss("fleet", dataset.folder / name) for _ in range(2)] == [1, 0]
    assert name not in [source.name for source in list_sources([dataset.folder])]
    workspace.run("fleet")
    assert len(workspace.tables("fleet")["changes"]) == before - 1
    assert "<dt>dismissed</dt><dd>1</dd>" in (dataset.output / "report.html").read_text("utf-8")


def test_a_changed_verdict_undoes_a_dismissal_and_a_stale_one_is_named(workspace, tmp_path, caplog):
    finding, path = workspace.tables("fleet")["changes"]["finding_id"][0], tmp_path / "v.json"
    definition = workspace.dataset("fleet").folder / "dataset.toml"
    for verdict in ("false", "real"):
        verdicts = {finding: verdict, "missing_road-00": "false"}
        path.write_text(json.dumps({"dataset": "fleet", "verdicts": verdicts}), encoding="utf-8-sig")
        workspace.dismiss("fleet", path)
        assert (finding in definition.read_text()) == (verdict == "false")
    assert "no longer hold 1 false one: missing_road-00" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"\xff\xfe", "no file of verdicts"),
        (b'{"dataset": "fleet", "verdicts": {"a": "maybe"}}', "no file of verdicts"),
        (b'{"dataset": "buses", "verdicts": {}}', 'on the dataset "buses"'),
    ],
)
def test_a_wrong_file_of_verdicts_is_refused(workspace, tmp_path, content, message):
    if content:
        (tmp_path / "v.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        workspace.dismiss("fleet", tmp_path / "v.json")
