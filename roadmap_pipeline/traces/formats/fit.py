"""FIT activities and courses, as Garmin and other sports devices record them."""

import struct
from datetime import datetime

import fitdecode
import numpy as np

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import DEGREES, only
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table, table_of

DEGREES_PER_SEMICIRCLE = 180 / 2**31
FIELDS = {
    "lon": ("position_long",),
    "lat": ("position_lat",),
    "time": ("timestamp",),
    "speed": ("enhanced_speed", "speed"),
    "altitude": ("enhanced_altitude", "altitude"),
}
"""Each column's fields in a `record` message, the preferred one first."""
FACTS = only(
    **DEGREES, time_column="time", time_unit="s", speed_column="speed", speed_unit="m/s",
    altitude_column="altitude", altitude_unit="m",
)  # fmt: skip

ERRORS = (fitdecode.FitError, struct.error, ValueError, TypeError, AssertionError, OverflowError)


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each `record` message."""
    messages = fitdecode.FitReader(
        member.stream, check_crc=fitdecode.CrcCheck.RAISE, error_handling=fitdecode.ErrorHandling.IGNORE
    )
    try:
        rows = [
            [_number(message, names) for names in FIELDS.values()]
            for message in messages
            if isinstance(message, fitdecode.FitDataMessage) and message.name == "record"
        ]
    except ERRORS as error:
        raise InputError(f"the FIT file is damaged or cut short ({error}). Copy it again.") from error
    values = np.reshape(rows, (-1, len(FIELDS)))
    values[:, :2] *= DEGREES_PER_SEMICIRCLE
    return table_of("FIT", dict(zip(FIELDS, values.T, strict=True)), np.arange(1, len(rows) + 1), facts=FACTS)


def _number(message: fitdecode.FitDataMessage, names: tuple[str, ...]) -> float:
    for name in names:
        value = message.get_value(name, fallback=None)
        if isinstance(value, datetime):
            return value.timestamp()
        if isinstance(value, int | float):
            return value
    return np.nan
