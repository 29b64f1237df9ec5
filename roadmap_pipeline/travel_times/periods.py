"""The periods that have travel times of their own, numbered."""

from typing import Literal, TypeAlias

Days: TypeAlias = Literal["weekday", "weekend"]
DAYS: tuple[Days, Days] = ("weekday", "weekend")
HOURS = 24
UNDATED = len(DAYS) * HOURS
"""A period is an hour of a weekday (0 to 23) or of the weekend (24 to 47), or else this one."""
PERIODS = UNDATED + 1
