"""Seeded properties of the parsers."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadmap_pipeline.traces.columns.numbers import to_degrees, to_numbers
from roadmap_pipeline.traces.columns.times import TimeFormat, to_seconds
from roadmap_pipeline.traces.formats import delimited
from roadmap_pipeline_tests.traces.damage import read_damaged, samples
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read
from roadmap_pipeline_tests.traces.writers import WRITERS, fleet

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)

PATTERNS = {
    "%Y-%m-%dT%H:%M:%S%z": None,
    "%Y/%m/%d %H:%M:%S.%f %z": None,
    "%d.%m.%Y, %H:%M:%S%z": "dmy",
    "%m/%d/%y %I:%M:%S %p %z": "mdy",
    "%B %d, %Y %H:%M:%S GMT%z": None,
    "%Y%m%dT%H%M%S%z": None,
}


@seeded
@given(
    st.lists(st.integers(7 * 10**8, 3 * 10**9), min_size=1, max_size=5),
    st.integers(-48, 56),
    st.sampled_from(list(PATTERNS)),
)
def test_times_survive_being_written(epochs, quarter_hours, pattern):
    zone = timezone(timedelta(minutes=15 * quarter_hours))
    texts = [datetime.fromtimestamp(each, UTC).astimezone(zone).strftime(pattern) for each in epochs]
    assert to_seconds(pa.array(texts), TimeFormat(date_order=PATTERNS[pattern]), "time").tolist() == epochs


@seeded
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_numbers_survive_any_grouping(thousandths, marks):
    text = f"{thousandths / 1000:,.3f}".translate(str.maketrans(",.", marks))
    assert to_numbers(pa.array([text]), marks[1])[0] == thousandths / 1000


@seeded
@given(
    st.tuples(st.integers(0, 179), st.integers(0, 59), st.integers(0, 599)),
    st.sampled_from(["{0}°{1}'{2}\"{3}", "{3} {0}° {1}' {2}''", "{0} {1} {2} {3}", "{0}:{1}:{2}{3}"]),
    st.sampled_from("EW"),
)
def test_degrees_survive_minutes_and_seconds(parts, pattern, side):
    expected = (parts[0] + parts[1] / 60 + parts[2] / 36_000) * (-1 if side == "W" else 1)
    assert to_degrees(pa.array([pattern.format(*parts[:2], parts[2] / 10, side)]))[0] == pytest.approx(
        expected
    )


@seeded
@given(
    st.lists(
        st.lists(st.sampled_from(["", "1.5", "a b", '"x,y"', '"q""r"', "é"]), min_size=3, max_size=3),
        min_size=1,
    )
)
def test_both_splitters_agree(rows):
    block = "".join(",".join(row) + "\n" for row in rows)
    fast, slow = (split(block, 7, ",", 3) for split in (delimited._split_regular, delimited._split_irregular))
    assert fast.columns == slow.columns and np.array_equal(fast.line, slow.line)


@pytest.mark.parametrize("name", ["gpx", "kml", "nmea", "geojson lines", "pneuma", "european csv"])
def test_positions_survive_anywhere_on_the_globe(tmp_path, name):
    random = np.random.default_rng(list(WRITERS).index(name))
    for seed in range(3):
        (folder := tmp_path / str(seed)).mkdir()
        fixes = fleet(2, 8, seed=seed, lon=random.uniform(-180, 180), lat=random.uniform(-80, 80))
        expected = read(WRITERS["parquet"](fixes, folder))
        assert_same_fixes(read(WRITERS[name](fixes, folder)), expected, ["trace", "x", "y"], atol=0.02)


@pytest.mark.parametrize(
    "name", ["csv", "european csv", "wkt", "gpx", "kml", "nmea", "geojson lines", "geolife", "pneuma"]
)
def test_damage_gives_a_sound_result_or_a_clear_error(tmp_path, name):
    (path,) = samples(tmp_path, [name])
    assert {read_damaged(path, seed) for seed in range(15)} <= {"read", "refused"}
