"""Floating car data from the SUMO traffic simulator (`--fcd-output`)."""

from collections.abc import Iterator, Sequence
from itertools import islice

from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import only
from roadmap_pipeline.traces.formats.xml_stream import elements_of, local_name
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table, table_of

LAYOUT = "SUMO FCD"
BATCH_ROWS = 100_000
ATTRIBUTES = ("id", "x", "y", "z", "angle", "speed")
NAMES = (*ATTRIBUTES, "type", "time")
FACTS = only(
    x_column="x", y_column="y", time_column="time", undated=True, vehicle_column="id", type_column="type",
    speed_column="speed", speed_unit="m/s", heading_column="angle", heading_unit="deg", heading_from="north",
    altitude_column="z", altitude_unit="m", decimal=".",
)  # fmt: skip


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each vehicle or pedestrian in each time step. The file does not say what its CRS is."""

    def read(_columns: Sequence[int]) -> Iterator[Batch]:
        rows = _rows(member)
        while batch := list(islice(rows, BATCH_ROWS)):
            line, *values = map(list, zip(*batch, strict=True))
            yield table_of(LAYOUT, dict(zip(NAMES, values, strict=True)), line).first

    if (first := next(read(()), None)) is None:
        return table_of(LAYOUT, {}, [])
    whole = len(first.line) < BATCH_ROWS
    return Table(LAYOUT, NAMES, first, None if whole else read, FACTS, defaults={"time_unit": "s"})


def _rows(member: Member) -> Iterator[tuple[int | str | None, ...]]:
    for step in elements_of(member, "timestep"):
        for each in step.iterchildren("{*}vehicle", "{*}person"):
            kind = each.get("type") if local_name(each) == "vehicle" else "pedestrian"
            if not each.get("vehicle"):  # a passenger names its vehicle
                yield each.sourceline, *map(each.get, ATTRIBUTES), kind, step.get("time")
        step.clear()
