"""Dates and times of day, in their common spellings."""

import datetime
import itertools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness import InputError

from .clock import has_no_gaps
from .common import Hints, setting

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?( ?(Z|UTC|GMT|[+-]\d\d:?(\d\d)?))?"
_DAY = (
    r"\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}"
    rf"|([a-z]{{3,9}},? )?(\d+[-/. ]*)?{_MONTH}[-/. ]*\d+(,? \d{{4}})?"
)
_PERIOD = rf"\d{{4}}([-/M]\d\d?|[- ]?[QW]\d\d?|[- ]{_MONTH})|(\d\d?[-/]|Q\d[- ])\d{{4}}"
_DATE = re.compile(
    rf"({_DAY})((T|,? +){_TIME}|T\d\d)?|{_TIME}|{_PERIOD}|\d{{8}}T\d+Z?", re.IGNORECASE
)
_DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")]
_MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")]
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%a, %d %b %Y", "%A, %B %d, %Y"] + [
    spelling.replace("M", month)
    for spelling in ("%d M %Y", "%d-M-%Y", "%d-M-%y", "%dM%Y", "M %d, %Y", "M %d %Y", "%Y-M-%d")
    for month in ("%b", "%B")
]
_MONTHS = ["%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y %b", "%Y-%b"]
_CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M %p", "%I:%M:%S %p"]
_CLOCKS += ["%H:%M:%S%z", "%H:%M:%S %z", "%H:%M:%S %Z", "%M:%S.%f"]


def looks_like_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def parse_dates(cells: pd.Series, hints: Hints, row: str) -> pd.Series:
    """Dates in UTC. `cells` are text, with no missing ones; `row` is what their index counts."""
    if not hints.date_format and re.search(r"\d\W?[QW]\d|^Q\d", cells.iloc[0], re.IGNORECASE):
        cells = cells.map(_period_start)
    readings = []
    for spelling in [hints.date_format] if hints.date_format else _spellings(cells, hints):
        try:
            dates = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"`date_format` is not a valid pattern: {error}") from error
        readings.append(dates.dt.tz_localize(None))
    complete = [dates for dates in readings if dates.notna().all()]
    if not complete:
        best = max(readings, key=pd.Series.count, default=None)
        at = 0 if best is None else int(best.isna().argmax())
        raise InputError(
            f"{row} {cells.index[at]}: {cells.iloc[at][:40]!r} cannot be read as a date. "
            "Spell all dates alike, "
            "or give their pattern, such as --set \"system.date_format='%d.%m.%Y %H:%M'\"."
        )
    steps = [np.diff(dates.to_numpy()) for dates in complete]
    if all(np.array_equal(steps[0], other) for other in steps[1:]):
        return complete[0]
    even = [dates for dates in complete if has_no_gaps(np.unique(dates.to_numpy()))]
    if len(even) != 1:
        at = int((complete[0] != complete[1]).argmax())
        raise InputError(
            f"{row} {cells.index[at]}: {cells.iloc[at]!r} may have the day or the month first. "
            f"Say which: {setting('day_first', 'true')} or {setting('day_first', 'false')}."
        )
    return even[0]


def _spellings(cells: pd.Series, hints: Hints) -> Iterator[str]:
    """The patterns that fit the first cell."""
    first = cells.iloc[0]
    if re.match(r"\d{4}-\d\d?(-|$)|\d{8}T", first) and not first.upper().endswith(("M", "UTC")):
        yield "ISO8601"
        return
    days = (
        _DAYS + _DAY_FIRST * (hints.day_first is not False) + _MONTH_FIRST * (not hints.day_first)
    )
    patterns = days + _MONTHS
    if ":" in first:
        patterns = _CLOCKS + [" ".join(pair) for pair in itertools.product(days, _CLOCKS)]
    for pattern in patterns:
        try:
            datetime.datetime.strptime(first, pattern)
        except ValueError:
            continue
        yield pattern


def _period_start(cell: str) -> str:
    """The first day of a quarter or an ISO week. Any other cell is left to be reported."""
    year, period = re.search(r"\d{4}", cell), re.search(r"([QW])(\d\d?)", cell.upper())
    if not (year and period):
        return cell
    if period[1] == "Q":
        return f"{year[0]}-{3 * int(period[2]) - 2:02}-01"
    try:
        return datetime.date.fromisocalendar(int(year[0]), int(period[2]), 1).isoformat()
    except ValueError:
        return cell
