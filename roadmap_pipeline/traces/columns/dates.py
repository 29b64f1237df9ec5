"""Calendar dates and time zones in text."""

import re
from collections.abc import Collection
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple, get_args

from dateutil import parser

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.settings import OFFSET, DateOrder

DAY_S = 86_400.0
THREE_NUMBERS = re.compile(r"(\d{1,4})([-/. :_])\s?(\d{1,2})\2\s?(\d{1,4})\.?$", re.ASCII)
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*", re.IGNORECASE)

ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "SAST": 2},
}
"""Abbreviations with one common meaning. CST, IST and BST have several."""


def offset_s(zone: str) -> float | None:
    """How far a zone such as `+02:00`, `GMT-5` or `CEST` is ahead of UTC; None if that is not certain."""
    if match := re.fullmatch(OFFSET, zone):
        return (1 if match[1] == "+" else -1) * (int(match[2]) * 3600.0 + int(match[3] or 0) * 60.0)
    return ZONE_HOURS[zone] * 3600.0 if zone in ZONE_HOURS else None


def midnight_s(text: str, order: str | None) -> float:
    """The start of a date in seconds since 1970; NaN if it cannot be read in the given order."""
    readings = possible_dates(text)
    day = readings.get("any") or readings.get(order or "any")
    return (day - date(1970, 1, 1)).days * DAY_S if day else float("nan")


@lru_cache(maxsize=16_384)
def possible_dates(text: str) -> dict[str, date]:
    """The dates that a text can mean, by date order; under `any` if it is unambiguous."""
    text = WEEKDAY.sub("", text.strip(" ,T_-@"))
    if re.fullmatch(r"(19|20)\d{6}", text, re.ASCII):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if not (match := THREE_NUMBERS.match(text)):
        return _with_month_name(text)
    first, second, third = int(match[1]), int(match[3]), int(match[4])
    if len(match[1]) == 4:
        orders = {"any": (first, second, third)}
    elif len(match[4]) == 4:
        orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
    else:
        orders = {"dmy": (_year(third), second, first), "mdy": (_year(third), first, second)}
        if len(match[1]) == 2:
            orders["ymd"] = (_year(first), second, third)
    return {order: day for order, parts in orders.items() if (day := _date(*parts))}


class DateOrders(NamedTuple):
    """What a file's dates show about the order of day, month and year."""

    fitting: tuple[str, ...] = ()
    """The orders in which all of them can be read; none if no date depends on an order."""
    doubt: str | None = None
    """The error message to raise if the fitting orders disagree and no other file decides."""


def orders_of(texts: Collection[str], column: str) -> DateOrders:
    """The orders in which all the dates can be read. Raises if there is none."""
    ambiguous = {
        text: found for text in sorted(texts) if (found := possible_dates(text)) and "any" not in found
    }
    if not ambiguous:
        return DateOrders()
    fitting = tuple(
        order for order in get_args(DateOrder) if all(order in found for found in ambiguous.values())
    )
    if not fitting:
        examples = {tuple(found): text.strip() for text, found in ambiguous.items() if len(found) == 1}
        shown = " and ".join(f'"{text}"' for text in examples.values())
        raise InputError(
            f'column "{column}" has dates in more than one order, such as {shown}. '
            "Export them in one format, or pass --date-order to keep the rows that fit it.",
            settings=["date_order"],
        )
    for text, found in ambiguous.items():
        if len({found[order] for order in fitting}) > 1:
            meanings = " or ".join(f"{found[order].day} {found[order]:%B %Y}" for order in fitting)
            remedy = f"Pass --date-order {' or '.join(fitting)}."
            return DateOrders(fitting, f'"{text.strip()}" in column "{column}" can be {meanings}. {remedy}')
    return DateOrders(fitting)


def _year(two_digits: int) -> int:
    """Expand a two-digit year, given that GPS began in 1980."""
    return two_digits + (1900 if two_digits >= 80 else 2000)


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _with_month_name(text: str) -> dict[str, date]:
    if len(text) > 40 or not re.fullmatch(
        r"[\d\s,./-]*(st|nd|rd|th)?\s*[a-z]{3,9}[\d\s,./-]+((st|nd|rd|th)[\d\s,]+)?", text.lower(), re.ASCII
    ):
        return {}
    try:  # a part that the text lacks would come from the default, so two defaults must agree
        one, other = (
            parser.parse(text, default=datetime(year, year % 10, year % 10), dayfirst=True)
            for year in (2001, 2003)
        )
    except (ValueError, OverflowError):
        return {}
    return {"any": one.date()} if one == other else {}
