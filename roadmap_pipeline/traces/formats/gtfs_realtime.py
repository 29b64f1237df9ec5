"""GTFS Realtime vehicle positions, as Protocol Buffers. Each file is one snapshot of a fleet."""

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedMessage

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import DEGREES, only
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table, table_of

LAYOUT = "GTFS Realtime"
FACTS = only(
    **DEGREES, time_column="timestamp", vehicle_column="vehicle_id", trace_column="trip_id",
    speed_column="speed", heading_column="bearing", heading_unit="deg", heading_from="north",
)  # fmt: skip


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each vehicle. One without a time of its own has the feed's."""
    try:
        feed = FeedMessage.FromString(member.stream.read())
    except DecodeError as error:
        raise InputError(f"the {LAYOUT} feed is damaged or cut short. Download it again.") from error
    entities = [entity for entity in feed.entity if entity.HasField("vehicle")]
    vehicles = [entity.vehicle for entity in entities]

    def numbers(name: str) -> pa.Array:
        values = [getattr(each.position, name) if each.position.HasField(name) else None for each in vehicles]
        return pa.array(values, pa.float64())

    ids = [each.vehicle.vehicle.id or each.vehicle.vehicle.label or each.id for each in entities]
    times = [vehicle.timestamp or feed.header.timestamp or None for vehicle in vehicles]
    columns = {
        "vehicle_id": list(map(_text, ids)),
        "trip_id": [_text(vehicle.trip.trip_id) for vehicle in vehicles],
        "timestamp": pa.array(times, pa.uint64()),
        "lon": numbers("longitude"),
        "lat": numbers("latitude"),
        "speed": numbers("speed"),
        "bearing": numbers("bearing"),
    }
    # The specification says m/s, but an option may say otherwise: some agencies send mph or km/h.
    return table_of(
        LAYOUT, columns, np.arange(1, len(entities) + 1), facts=FACTS, defaults={"speed_unit": "m/s"}
    )


def _text(value: str | bytes) -> str | None:
    """Protobuf gives a string that is not UTF-8 as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value or None
