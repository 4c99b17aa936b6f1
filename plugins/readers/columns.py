"""The columns of a table, and which of them are time, row numbers and trajectory labels."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness import Array, InputError, unknown

from .clock import TOLERANCE, is_ramp, time_or_channel
from .common import TIME_NAMES, TRAJECTORY_NAMES, setting, words
from .dates import looks_like_date
from .numerals import is_missing, is_number, number

# These may also name a measurement, such as T for temperature, so their values must agree.
_CLOCK_WORDS = TIME_NAMES | {"t", "ds", "ts", "sec", "secs", "ms", "elapsed", "epoch", "period"}
_CLOCK_WORDS |= {
    f"{unit}{plural}"
    for unit in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
    for plural in ("", "s")
}
_INDEX_WORDS = {"unnamed", "index", "idx", "row", "rownames", "id", "no", "nr", "n", "i", "k"}
_INDEX_WORDS |= {"sample", "step", "frame", "iteration", "level"}
CALENDAR = ("year", "month", "day", "hour", "minute", "second")


@dataclass(eq=False)
class Column:
    """`name` is empty where the table gives none, and `position` counts from 1."""

    name: str
    position: int
    cells: pd.Series
    decimal: str

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else f"column {self.position}"

    @property
    def title(self) -> str:
        return self.name or str(self)

    @functools.cached_property
    def words(self) -> list[str]:
        return words(self.name)

    @functools.cached_property
    def kind(self) -> str:
        """What most cells are: `number`, `date`, `text` or `empty`."""
        kind = self.cells.dtype.kind
        if not self.cells.count():
            return "empty"
        if kind in "biufcMm":
            return "date" if kind in "Mm" else "number"
        given = self.cells.dropna()
        sample = [str(cell) for cell in given.iloc[:: max(1, len(given) // 200)]]
        sample = [cell for cell in sample if not is_missing(cell)]
        if 2 * sum(map(is_number, sample)) > len(sample):
            return "number"
        if 2 * sum(map(looks_like_date, sample)) > len(sample):
            return "date"
        return "text" if sample else "empty"

    def labels(self) -> pd.Series:
        """The cells, with text that differs only in its spaces made the same."""
        if self.kind != "text":
            return self.cells
        return self.cells.map({x: " ".join(str(x).split()) for x in self.cells.dropna().unique()})

    def values(self, rows: Array) -> Array:
        """Those of a column of numbers. Whole ones count from the least, so none is rounded."""
        cells = self.cells - self.cells.min() if self.cells.dtype.kind == "i" else self.cells
        if cells.dtype.kind == "O":  # One that is not forecast may have spoilt cells.
            cells = cells.map(lambda cell: number(str(cell), self.decimal))
        values = cells.to_numpy(float, na_value=np.nan)[rows]
        return values[np.isfinite(values)]


def find(columns: list[Column], wanted: Any, option: str) -> Column:
    """By name, in any letter case, or else by position."""
    name = str(wanted).strip()
    for matches in (
        [column for column in columns if column.name == name],
        [column for column in columns if column.position == wanted],
        [column for column in columns if column.name.lower() == name.lower()],
    ):
        if matches:
            return matches[0]
    known = [column.name or column.position for column in columns[:200]]
    raise InputError(f"`{option}`: {unknown('column', wanted, known)}")


def named_labels(columns: list[Column]) -> Column | None:
    """The column whose name says that it tells trajectories apart, if its values repeat."""
    for column in columns:
        is_named = column.words[-1:] == ["id"] or (
            set(column.words) <= TRAJECTORY_NAMES | {"no", "number", "name", "index"}
            and set(column.words) & TRAJECTORY_NAMES
        )
        if is_named and 0 < 4 * column.cells.nunique() <= len(column.cells):
            return column
    return None


def labels_of_repeats(columns: list[Column], times: Array, is_timed: Array) -> Column | None:
    """Where times repeat, the first column of text within whose values they do not."""
    texts = [column for column in columns if column.kind == "text"]
    frame = pd.DataFrame({"time": times[is_timed]})
    if not texts or frame.duplicated().mean() < 0.25:
        return None
    for column in texts:
        labels = column.labels()[is_timed]
        is_few = 4 * labels.nunique() <= len(labels)
        if is_few and not frame.assign(label=labels.to_numpy()).duplicated().any():
            return column
    return None


def check_no_blocks(columns: list[Column]) -> None:
    """Raise if text divides the rows into blocks: with no time, nothing else shows a join."""
    for column in (column for column in columns if column.kind == "text"):
        codes, names = pd.factorize(column.labels())
        if 1 < len(names) <= len(codes) / 4 and codes[0] == 0 and (np.diff(codes) >= 0).all():
            raise InputError(
                f"{column} divides the rows into {len(names):,} blocks, which may be separate "
                f"trajectories. Say whether they are: {setting('trajectory', column.position)} "
                f"or {setting('trajectory', 'false')}."
            )


def time_columns(
    columns: list[Column], rows: Array, is_headerless: bool, has_channels: bool
) -> list[Column]:
    """The columns that together give the time. `rows` are those of one trajectory.

    The only column of numbers is never time, unless the user `has_channels` among other ones.
    """
    if dates := [column for column in columns if column.kind == "date"]:
        clocks = [one for one in dates if _is_time_of_day(one)]
        days = [one for one in dates if one not in clocks]
        return days[:1] + clocks[:1] if days and ":" not in _first(days[0]) else dates[:1]
    by_name = {column.name.lower(): column for column in columns}
    parts = [by_name.get(part) for part in CALENDAR] + [None]
    if calendar := [part for part in parts[: parts.index(None)] if part][1:]:
        return [by_name["year"], *calendar]
    numbers = [column for column in columns if column.kind == "number"]
    if len(numbers) + has_channels < 2:
        return []
    named = [column for column in numbers if _is_named_clock(column, rows)]
    if named:
        return [max(named, key=lambda column: len(np.unique(column.values(rows))))]
    first, last = numbers[0], numbers[-1]
    if (
        len(numbers) + has_channels > 2
        and is_index(first, rows)
        and is_ramp(numbers[1].values(rows))
    ):
        return [numbers[1]]
    for column in (first, last):
        if is_ramp(column.values(rows)) or is_index(column, rows):
            return [column]
    steps = np.diff(first.values(rows))
    is_rising = len(steps) > 10 and (steps > 0).all()
    if is_rising and (is_headerless or np.ptp(steps) < 2 * TOLERANCE * np.median(steps)):
        raise time_or_channel(first, first.position)
    return []


def is_index(column: Column, rows: Array) -> bool:
    """Whether a column numbers the rows."""
    is_named = bool(column.words) and set(column.words) <= _INDEX_WORDS
    if column.kind != "number" or not (is_named or column.position == 1):
        return False
    steps = np.diff(column.values(rows))
    if not len(steps) or (steps % 1).any():
        return False
    if is_named or not column.words:
        is_even = np.median(steps) == 1 or (len(column.name) > 1 and not np.ptp(steps))
        return bool((steps > 0).all() and is_even)
    return bool((steps == 1).all())


def is_spare_clock(column: Column, rows: Array) -> bool:
    """Whether a column beside the time says it again, as row numbers or the year do."""
    is_part = column.name.lower() in (*CALENDAR, "week", "quarter")
    return is_part or is_index(column, rows) or _is_named_clock(column, rows)


def check_time_is_read(columns: list[Column]) -> None:
    """Raise if a column is named as time and was not understood: its gaps would go unseen."""
    for column in columns:
        if column.kind == "text" and set(column.words) & TIME_NAMES:
            raise InputError(
                f"{column} holds {_first(column)[:40]!r}, which is no date that is known here. "
                "Give its pattern, such as --set \"system.date_format='%d.%m.%Y'\" with "
                f"{setting('time', column.position)}; or ignore it: {setting('time', 'false')}."
            )


def _is_named_clock(column: Column, rows: Array) -> bool:
    if len(column.words) == 1 and column.name.lower() in TIME_NAMES:
        return True
    if column.kind != "number" or not set(column.words) & _CLOCK_WORDS:
        return False
    values = column.values(rows)
    steps = np.diff(values)
    if not steps.any():
        return False
    if column.name != "T" and (
        column.words[0] in TIME_NAMES or column.name.lower() in _CLOCK_WORDS
    ):
        return bool(abs(np.sign(steps[steps != 0]).mean()) >= 0.8)
    return is_ramp(values) or is_ramp(values[::-1])


def _first(column: Column) -> str:
    return str(column.cells.loc[column.cells.first_valid_index()])


def _is_time_of_day(column: Column) -> bool:
    return ":" in _first(column).strip()[:3]
