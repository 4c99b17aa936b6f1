"""Tables, from text or from pandas: one row a sample, one column a channel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness import Array, Grid, InputError

from . import columns as roles
from .arrays import read_variables
from .clock import on_clock
from .columns import Column
from .common import Data, Hints, check_size, listed, quoted, setting
from .numerals import number
from .time_columns import clock_of
from .values import real
from .variables import Variable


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
    if frame.empty:
        raise InputError("it has no values. Give one row for each sample.")
    check_size(frame.size)
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    is_plain = frame.index.equals(pd.RangeIndex(len(frame)))
    return read_table(Table(frame.reset_index(drop=is_plain, allow_duplicates=True)), hints)


def read_table(table: Table, hints: Hints) -> Data:
    if hints.variable:
        raise InputError(
            f"a table has no variables. Pick with {setting('columns', '[NAME, ...]')}."
        )
    columns = [
        Column(str(name).strip(), position, cells, table.decimal)
        for position, (name, cells) in enumerate(table.frame.items(), start=1)
    ]
    wanted = [roles.find(columns, name, "columns") for name in listed(hints.columns)]
    free = [column for column in columns if column not in wanted and column.kind != "empty"]
    labels = _labels(columns, free, hints)
    free = [column for column in free if column is not labels]
    for column in wanted or [column for column in free if column.kind == "number"]:
        column.cells = _numbers(column, table.row)
    if hints.axes and hints.axes not in (["time", "channel"], ["time", "x"]):
        return _as_matrix(wanted or free, hints)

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
    clock, is_timed = None, np.ones(len(table.frame), bool)
    if times:
        clock, is_timed = clock_of(times, table.row, hints)
    if labels is None and hints.trajectory is None:
        if clock:
            labels = roles.labels_of_repeats(others, clock.times, is_timed)
        else:
            roles.check_no_blocks(others)

    groups = {name: own[is_timed[own]] for name, own in _groups(labels, table).items()}
    # A label with one row, such as that of a total, shows no motion.
    lone = [name for name, own in groups.items() if len(own) < 2]
    if len(lone) == len(groups) > 1:
        raise InputError(
            f"no value of {labels} has two rows, so it tells no trajectories apart. Name another "
            f"column with {setting('trajectory', 'NAME')}."
        )
    groups = {name: own for name, own in groups.items() if len(own) > 1} or groups
    states = _states(channels)
    is_field = hints.periodic or "x" in (hints.axes or ())
    data = Data(
        trajectories=[
            states if len(own) == len(states) else states[own] for own in groups.values()
        ],
        channel_names=[column.title for column in channels],
        trajectory_names=list(groups) if labels else None,
        grid=Grid((len(channels),), periodic=hints.periodic) if is_field else None,
    )
    if labels:
        left_out = f"; left out, with under two rows: {quoted(lone)}" if lone else ""
        data.notes.append(f"Trajectories are told apart by {labels}{left_out}.")
    used = {labels, *times, *channels}
    unused = [one.title for one in columns if one not in used and (one.name or one in free)]
    if unused and not wanted:
        data.notes.append(
            f"Not forecast (text, empty, or a count of rows or time): {quoted(unused)}."
        )
    if not is_timed.all():
        first = table.frame.index[int(is_timed.argmin())]
        data.notes.append(f"Rows with no time are left out, first at {table.row} {first}.")
    return on_clock(data, clock, list(groups.values()), hints)


def _labels(columns: list[Column], free: list[Column], hints: Hints) -> Column | None:
    if hints.trajectory is None:
        return roles.named_labels(free)
    return (
        None if hints.trajectory is False else roles.find(columns, hints.trajectory, "trajectory")
    )


def _states(columns: list[Column]) -> Array:
    return np.stack([column.cells.to_numpy(float, na_value=np.nan) for column in columns], axis=1)


def _as_matrix(columns: list[Column], hints: Hints) -> Data:
    """The numbers of a table whose rows are not samples, or whose columns are not channels."""
    rows = np.arange(len(columns[0].cells)) if columns else np.arange(0)
    numbers = [one for one in columns if one.kind == "number" and not roles.is_index(one, rows)]
    matrix = _states(numbers) if numbers else np.empty(0)
    return read_variables({"": Variable(matrix)}, hints)[0]


def _numbers(column: Column, row: str) -> pd.Series:
    cells = column.cells
    if cells.dtype.kind == "c":
        return pd.Series(real(cells.to_numpy()), cells.index)
    if cells.dtype.kind in "biuf":
        return cells
    codes, distinct = pd.factorize(cells)
    values = [
        cell if isinstance(cell, int | float) else number(str(cell), column.decimal)
        for cell in distinct
    ]
    if None in values:
        bad = values.index(None)
        at = cells.index[int(np.argmax(codes == bad))]
        raise InputError(
            f"{row} {at}: {str(distinct[bad])[:40]!r} in {column} is not a number with a "
            f"decimal {column.decimal}. Mend it, empty the cell to mark it missing, or pick other "
            f"columns with {setting('columns', '[NAME, ...]')}."
        )
    return pd.Series(np.array([*values, np.nan])[codes], cells.index)


def _groups(labels: Column | None, table: Table) -> dict[str, Array]:
    """The rows of each trajectory, in order of appearance."""
    if labels is None:
        return {"": np.arange(len(table.frame))}
    codes, names = pd.factorize(labels.labels())
    unlabelled = (codes < 0) & table.frame.notna().any(axis=1).to_numpy()
    if unlabelled.any() or not len(names):
        raise InputError(
            f"{table.row} {table.frame.index[int(unlabelled.argmax())]} has no value in {labels}, "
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
        found = [roles.find(columns, hints.time, "time")]
    else:
        found = roles.time_columns(free, rows, table.is_headerless, bool(hints.columns))
        roles.check_time_is_read([] if found and found[0].kind == "date" else free)
    for column in found:
        if column.kind == "number":
            column.cells = _numbers(column, table.row)
    return found
