"""Why a row is not among the fixes."""

from enum import IntEnum


class Reason(IntEnum):
    """In the order in which they are checked; a row is dropped for the first that applies."""

    KEPT = 0
    MALFORMED_ROW = 1
    NO_POSITION = 2
    UNREADABLE_TIME = 3
    NO_VEHICLE_ID = 4
    OTHER_VEHICLE = 5
    OTHER_VEHICLE_TYPE = 6
    ZERO_POSITION = 7
    OUT_OF_RANGE = 8
    OUTSIDE_AREA = 9
    FAR_FROM_SITE = 10
    IMPOSSIBLE_TIME = 11
    NO_TIME = 12
    DUPLICATE = 13
    IMPOSSIBLE_SPEED = 14
    STALE_POSITION = 15
    JUMP = 16

    @property
    def text(self) -> str:
        """The reason as the `dropped` table states it."""
        return self.name.lower()
