"""Folders, patterns, archives, broken files and limits."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from roadmap_pipeline.compute import batches
from roadmap_pipeline.errors import InputError, TooLittleDataError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.combining import combine_parts
from roadmap_pipeline.traces.parsing import parse_sources
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline.traces.sources import list_sources
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import WRITERS, fleet, write_small_files

TEXT = fleet().to_csv(index=False).encode()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=6) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_folders_and_patterns_pass_over_what_is_no_data(tmp_path):
    folder = tmp_path / "export [March]"
    names = ["a.csv", "day/b.CSV.gz", "README.txt", "dataset.toml", ".hidden/c.csv", "~$a.xlsx", "photo.jpg"]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "day" / "loop").symlink_to(folder)
    assert [each.name for each in list_sources([folder, folder / "a.csv"])] == ["a.csv", "day/b.CSV.gz"]
    assert [each.name for each in list_sources([folder / "*.csv"])] == ["a.csv"]
    assert [each.name for each in list_sources([folder / "photo.jpg"])] == ["photo.jpg"]
    with pytest.raises(InputError, match="no such file"):
        list_sources([tmp_path / "nothing.csv"])
    with pytest.raises(InputError, match="no trace files"):
        list_sources([tmp_path / "*.gpx"])


def test_a_shapefile_is_one_source_with_its_sidecars(tmp_path):
    WRITERS["shapefile"](fleet(), tmp_path)
    (source,) = list_sources(sorted(tmp_path.iterdir()))
    assert {file.suffix for file in source.files} >= {".shp", ".shx", ".dbf", ".prj"}


def test_parts_combine_alike_however_files_are_batched(tmp_path):
    write_small_files(fleet(), tmp_path / "export")
    fleet().to_csv(tmp_path / "export" / "copy.csv", index=False)
    fleet(1).drop(columns="vehicle_id").assign(speed=10).to_csv(tmp_path / "export" / "w.csv", index=False)
    sources, settings = list_sources([tmp_path / "export"]), ReadSettings()
    batches = [sources[3:], sources[:1], sources[2:0:-1]]
    in_parts = combine_parts([parse_sources(batch, settings.for_parsing()) for batch in batches], settings)
    at_once = read(tmp_path / "export")
    for name, table in in_parts.items():
        pd.testing.assert_frame_equal(table, at_once[name])


def test_archives_nest_and_their_members_never_reach_the_disk(tmp_path, clean):
    inner = zipped(
        {"../../escape.csv.gz": gzip.compress(TEXT), "__MACOSX/._escape.csv": b"\0", "LICENSE.txt": "ODbL"}
    )
    (tmp_path / "in").mkdir()
    tables = read_text(tmp_path / "in", zipped({"march.zip": inner}), "export.zip")
    assert_same_fixes(tables, clean)
    assert tables["sources"]["file"].tolist() == ["export.zip/march.zip/../../escape.csv.gz"]
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "export.zip"]


@pytest.mark.parametrize(
    "name", ["csv.gz", "parquet", "xlsx", "geopackage", "zipped shapefile", "gpx", "geojson points"]
)
def test_a_broken_file_stops_the_run_unless_skipped(tmp_path, clean, name):
    (tmp_path / "other").mkdir()
    whole = WRITERS[name](fleet(seed=1), tmp_path / "other")
    broken = tmp_path / whole.name
    broken.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    (good := tmp_path / "good.csv").write_bytes(TEXT)
    with pytest.raises(InputError, match=broken.name):
        read(good, broken)
    tables = read(good, broken, skip_broken=True)
    assert_same_fixes(tables, clean)
    assert [each["file"] for each in tables["summary"]["skipped"]] == [broken.name]


def test_empty_files_are_harmless_among_good_ones_and_an_error_alone(tmp_path, clean):
    for name, content in {
        "a.csv": b"",
        "b.csv": b"time,lat,lon\n",
        "c.gpx": b"<gpx/>",
        "d.csv": TEXT,
    }.items():
        (tmp_path / name).write_bytes(content)
    assert_same_fixes(read(tmp_path), clean)
    with pytest.raises(TooLittleDataError, match=r"b\.csv: there are no positions"):
        read(tmp_path / "b.csv")


ENTITY = (
    '<!DOCTYPE gpx [<!ENTITY e "52.5">]><gpx><trk><trkseg><trkpt lat="&e;" lon="13"/></trkseg></trk></gpx>'
)
PAST_LIMITS = {
    "gzip": (lambda: gzip.compress(TEXT + b"\n" * 3 * limits.MB), "expands to over 200 times"),
    "zip": (lambda: zipped({"a.csv": TEXT + b"\n" * 3 * limits.MB}), "expands to over 200 times"),
    "nesting": (
        lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(TEXT)))),
        "nested more than 3 deep",
    ),
    "line": (lambda: b"lat,lon\n" + b"1" * (limits.MAX_LINE_CHARS + 1), "line 2 is longer than"),
    "columns": (lambda: b"lat,lon" + b",c" * 3000 + b"\n" + b"52.51," * 3002, "more than 2,000 columns"),
    "json": (lambda: b"[" * 100_000, "nested past the limit"),
    "xml": (lambda: b"<gpx>" + b"<a>" * 1000 + b"</a>" * 1000 + b"</gpx>", "past a limit"),
    "wkb": (lambda: b"id,geom\n1," + b"010700000001000000" * 100_000 + b"\n", "nested collections"),
    "entity": (ENTITY.encode, "entities, which are never expanded"),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MB)
    content, message = PAST_LIMITS[name]
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, content(), "export.dat")


def test_a_stray_cell_does_not_blow_up_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "lat", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="spans more than"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("batch_rows", [batches.BATCH_ROWS, 50])
def test_each_fix_joins_to_its_file_even_in_an_archive(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(batches, "BATCH_ROWS", batch_rows)
    rows = fleet()
    first, second, third = (rows.iloc[cut].to_csv(index=False) for cut in np.s_[:20, 20:50, 50:])
    (tmp_path / "a.zip").write_bytes(zipped({"1.csv": first, "2.csv": second}))
    (tmp_path / "b.csv").write_text(third)
    tables = read(tmp_path)
    files = tables["raw_traces"].merge(tables["sources"], on="source")["file"]
    assert files.value_counts().to_dict() == {"a.zip/1.csv": 20, "a.zip/2.csv": 30, "b.csv": len(rows) - 50}
