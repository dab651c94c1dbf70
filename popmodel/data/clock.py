"""NM-TRAN's clock times and calendar dates."""

import re
from datetime import date

import numpy as np

from popmodel.data.cells import NULLS, UNREADABLE, Notation
from popmodel.model.arrays import Bools, Floats

DATES = {
    "DATE": ("month", "day", "year"),
    "DAT1": ("day", "month", "year"),
    "DAT2": ("year", "month", "day"),
    "DAT3": ("year", "day", "month"),
}
DECIMALS = 2  # What NM-TRAN keeps of hours that were on the clock.
COMMON_YEAR = 2001

_CLOCK = re.compile(r"(\d{1,9}):([0-5]?\d)(?::([0-5]?\d(?:\.\d*)?))?", re.ASCII)
_CALENDAR = re.compile(r"(\d{1,4})\D(\d{1,2})(?:\D(\d{1,4}))?", re.ASCII)


def hours(text: str) -> float:
    """`hh:mm`, `hh:mm:ss` or a number of hours."""
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) + int(match[2]) / 60 + float(match[3] or 0) / 3600
    return Notation(fortran=True, missing=NULLS).number(text)


def day_count(text: str) -> float:
    """A date that is a single number."""
    return Notation().number(text or "0") if text != "." else 0.0


def calendar_day(text: str, order: tuple[str, ...], last_20: int) -> float:
    if not (match := _CALENDAR.fullmatch(text)):
        return UNREADABLE
    if match[3] is None:
        order = tuple(part for part in order if part != "year")
    elif len(match[1]) == 4 and order[0] != "year":
        order = DATES["DAT2"]  # How the dates of a worksheet or a DataFrame arrive.
    parts = dict(zip(order, map(int, filter(None, match.groups())), strict=True))
    year = parts.get("year", COMMON_YEAR)
    if year < 100:
        year += 2000 if year <= last_20 else 1900
    try:
        return date(year, parts["month"], parts["day"]).toordinal()
    except ValueError:
        return UNREADABLE


def elapsed(times: Floats, restarts: Bools) -> Floats:
    """Hours since the last restart."""
    origins: Floats = times[restarts][np.cumsum(restarts) - 1]
    return times - origins
