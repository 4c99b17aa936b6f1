"""Tables, from text or from pandas: one row a sample, one column a channel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness import Array, InputError

from . import columns as roles
from .clock import Clock, on_clock
from .columns import Column
from .common import Data, Hints, check_values, listed, quoted, setting
from .dates import parse_dates
from .numerals import number
from .values import real


@dataclass(frozen=True, eq=False)
class Table:
    """`row` is what the index of `frame` counts, for messages."""

    frame: pd.DataFrame
    row: str = "row"
    decimal: str = "point"
    is_headerless: bool = False


def read_frame(frame: pd.DataFrame | pd.Series, hints: Hints) -> Data:
    """An index other than 0, 1, 2, ... is a column like the others."""
    frame = pd.DataFrame(frame)
    check_values(frame.size)
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    is_plain = frame.index.equals(pd.RangeIndex(len(frame)))
    return read_table(Table(frame.reset_index(drop=is_plain, allow_duplicates=True)), hints)


def read_table(table: Table, hints: Hints) -> Data:
    columns = [
        Column(str(name).strip(), position, cells)
        for position, (name, cells) in enumerate(table.frame.items(), start=1)
    ]
    wanted = [roles.find(columns, name, "columns") for name in listed(hints.columns)]
    free = [column for column in columns if column not in wanted and column.kind != "empty"]
    labels = None
    if hints.trajectory is not False:
        is_given = hints.trajectory is not None
        labels = (
            roles.find(columns, hints.trajectory, "trajectory")
            if is_given
            else roles.named_labels(free)
        )
    free = [column for column in free if column is not labels]
    for column in wanted or free:
        if column.kind == "number" or wanted:
            column.cells = _numbers(column, table)
    rows = max(_groups(labels, table).values(), key=len)
    times = _time_columns(columns, free, rows, table, hints)
    others = [column for column in free if column not in times]
    channels = wanted or [
        column
        for column in others
        if column.kind == "number" and not (times and roles.is_spare_clock(column, rows))
    ]
    if not channels:
        raise InputError(
            "it has no column of numbers to forecast. If one was taken for time, add "
            f"{setting('time', 'false')}."
        )
    clock, is_timed = _clock(times, table, hints)
    if clock and labels is None and hints.trajectory is None:
        labels = _labels_of_repeats(others, clock, is_timed)
    groups = {name: own[is_timed[own]] for name, own in _groups(labels, table).items()}
    groups = {name: own for name, own in groups.items() if len(own)}
    states = np.stack([column.cells.to_numpy(float, na_value=np.nan) for column in channels], 1)
    data = Data(
        trajectories=[states[own] for own in groups.values()]
        if labels or not is_timed.all()
        else [states],
        channel_names=[column.name or f"column {column.position}" for column in channels],
        trajectory_names=list(groups) if labels else None,
    )
    if labels:
        data.notes.append(f"Trajectories are told apart by {labels}.")
    used = {labels, *times, *channels}
    unused = [one for one in columns if one not in used and (one.name or one.kind != "empty")]
    if unused and not wanted:
        names = quoted(one.name or f"column {one.position}" for one in unused)
        data.notes.append(f"Not forecast, as text, empty or a count of rows or time: {names}.")
    if not is_timed.all():
        first = table.frame.index[is_timed.argmin()]
        data.notes.append(f"Rows with no time are left out, first at {table.row} {first}.")
    return on_clock(data, clock, list(groups.values()), hints)


def _numbers(column: Column, table: Table) -> pd.Series:
    cells = column.cells
    if cells.dtype.kind == "c":
        return pd.Series(real(cells.to_numpy()), cells.index)
    if cells.dtype.kind in "biuf":
        return cells
    codes, distinct = pd.factorize(cells)
    values = [
        cell if isinstance(cell, int | float) else number(str(cell), table.decimal)
        for cell in distinct
    ]
    if None in values:
        bad = values.index(None)
        raise InputError(
            f"{table.row} {cells.index[np.argmax(codes == bad)]}: {str(distinct[bad])[:40]!r} in "
            f"{column} is not a number with a decimal {table.decimal}. Mend it, empty the cell "
            f"to mark it missing, or pick columns with {setting('columns', '[NAME, ...]')}."
        )
    return pd.Series(np.array([*values, np.nan])[codes], cells.index)


def _groups(labels: Column | None, table: Table) -> dict[str, Array]:
    """The rows of each trajectory, in order of appearance."""
    if labels is None:
        return {"": np.arange(len(table.frame))}
    codes, names = pd.factorize(labels.cells)
    unlabelled = (codes < 0) & table.frame.notna().any(axis=1).to_numpy()
    if unlabelled.any() or not len(names):
        raise InputError(
            f"{table.row} {table.frame.index[unlabelled.argmax()]} has no value in {labels}, "
            "so it belongs to no trajectory. Fill it in."
        )
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(names)))
    return dict(zip(map(str, names), np.split(order, starts)[1:], strict=True))


def _time_columns(
    columns: list[Column], free: list[Column], rows: Array, table: Table, hints: Hints
) -> list[Column]:
    if hints.time is False:
        return []
    if hints.time is not None:
        return [roles.find(columns, hints.time, "time")]
    # Chosen channels are no candidates for time, but they count as something to forecast.
    found = roles.time_columns(free, rows, table.is_headerless, has_channels=bool(hints.columns))
    if not found or found[0].kind != "date":
        roles.check_time_is_read(free)
    return found


def _clock(columns: list[Column], table: Table, hints: Hints) -> tuple[Clock | None, Array]:
    """The clock, and which rows have a time."""
    index = table.frame.index
    if not columns:
        return None, np.ones(len(index), bool)
    name = " and ".join(map(str, columns))
    is_timed = np.logical_and.reduce([_is_given(column.cells) for column in columns])
    if not is_timed.any():
        raise InputError(
            f"{name} holds no times. Name another column, or: {setting('time', 'false')}."
        )
    given = _times(columns, [column.cells[is_timed] for column in columns], table, hints)
    times = np.full(len(index), given[0])
    times[is_timed] = given
    return Clock(name, times, lambda row: f"{table.row} {index[row]}"), is_timed


def _is_given(cells: pd.Series) -> Array:
    if cells.dtype.kind == "f":
        return np.isfinite(cells.to_numpy(float, na_value=np.nan))
    return cells.notna().to_numpy()


def _times(columns: list[Column], parts: list[pd.Series], table: Table, hints: Hints) -> Array:
    first = parts[0]
    if first.dtype.kind in "Mm" and len(parts) == 1:
        return pd.Index(first).values
    if columns[0].kind == "number":
        parts[0] = first = pd.to_numeric(first)
        first = (
            first.astype(np.int64) if not (first % 1).any() and first.abs().max() < 2**53 else first
        )
        if len(parts) > 1:
            return _calendar(parts, table)
        if not (hints.date_format or _is_packed_date(first)):
            return first.to_numpy()
        text = first.astype(str)
        if not hints.date_format:
            text = text.str.replace(r"^(\d{4})(\d\d)$", r"\g<1>\g<2>01", regex=True)
    else:
        text = first.astype(str).str.strip()
        for part in parts[1:]:
            text = text + " " + part.astype(str).str.strip()
    return parse_dates(text, hints, table.row).to_numpy()


def _is_packed_date(values: pd.Series) -> bool:
    """Whether whole numbers spell dates, as 20240131 and 202401 do."""
    if values.dtype.kind != "i":
        return False
    if values.between(10**7, 3 * 10**7).all() and (values % 100).between(1, 31).all():
        values = values // 100
    return bool(values.between(10**5, 3 * 10**5).all() and (values % 100).between(1, 12).all())


def _calendar(parts: list[pd.Series], table: Table) -> Array:
    """Dates from columns of the year, the month and so on."""
    if parts[1].dtype.kind == "O":
        parts[1] = pd.to_datetime(parts[1].str[:3], format="%b", errors="coerce").dt.month
    fields = {"day": 1} | dict(zip(roles.CALENDAR, parts, strict=False))
    dates = pd.to_datetime(pd.DataFrame(fields), errors="coerce")
    if dates.isna().any():
        raise InputError(
            f"{table.row} {dates.isna().idxmax()}: its year, month and day make no date. "
            f"Mend them, or name the time column: {setting('time', 'NAME')}."
        )
    return dates.to_numpy()


def _labels_of_repeats(columns: list[Column], clock: Clock, is_timed: Array) -> Column | None:
    """Where times repeat, the first column of text within whose values they do not."""
    texts = [column for column in columns if column.kind == "text"]
    frame = pd.DataFrame({"time": clock.times[is_timed]})
    if not texts or frame.duplicated().mean() < 0.25:
        return None
    for column in texts:
        labels = column.cells.to_numpy()[is_timed]
        if 4 * len(set(labels)) <= len(labels) and not frame.assign(x=labels).duplicated().any():
            return column
    return None
