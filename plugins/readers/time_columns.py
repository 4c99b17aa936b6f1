"""The clock of a table, from its columns of numbers, of dates, or of the parts of dates."""

import numpy as np
import pandas as pd

from harness import Array, InputError

from .clock import Clock
from .columns import CALENDAR, Column
from .common import Hints, setting
from .dates import parse_dates


def clock_of(columns: list[Column], row: str, hints: Hints) -> tuple[Clock, Array]:
    """The clock, and which rows have a time. `row` is what the table's index counts."""
    index, name = columns[0].cells.index, " and ".join(map(str, columns))
    is_timed = np.logical_and.reduce([_is_given(column.cells) for column in columns])
    if not is_timed.any():
        raise InputError(f"{name} holds no times. Name another: {setting('time', 'NAME')}.")
    parts = [column.cells[is_timed] for column in columns]
    if parts[0].dtype.kind in "Mm" and len(parts) == 1:
        given = np.asarray(pd.Index(parts[0]).values)
    elif columns[0].kind != "number":
        text, *rest = (part.astype(str).str.strip() for part in parts)
        given = parse_dates(text + " " + rest[0] if rest else text, hints, row).to_numpy()
    elif len(parts) > 1:
        given = _calendar(parts, row)
    else:
        given = _numeric(parts[0], row, hints)
    times = np.full(len(index), given[0])
    times[is_timed] = given
    return Clock(name, times, lambda position: f"{row} {index[position]}"), is_timed


def _is_given(cells: pd.Series) -> Array:
    if cells.dtype.kind == "f":
        return np.isfinite(cells.to_numpy(float, na_value=np.nan))
    return cells.notna().to_numpy()


def _numeric(values: pd.Series, row: str, hints: Hints) -> Array:
    if values.dtype.kind == "f" and not (values % 1).any() and values.abs().max() < 2**53:
        values = values.astype(np.int64)
    if hints.date_format:
        return parse_dates(values.astype(str), hints, row).to_numpy()
    if not _is_packed_date(values):
        return values.to_numpy()
    days = values if values.max() > 10**7 else 100 * values + 1
    return parse_dates(days.astype(str), hints, row).to_numpy()


def _is_packed_date(values: pd.Series) -> bool:
    """Whether whole numbers spell dates, as 20240131 and 202401 do."""
    if values.dtype.kind != "i":
        return False
    if values.between(10**7, 3 * 10**7).all() and (values % 100).between(1, 31).all():
        values = values // 100
    return bool(values.between(10**5, 3 * 10**5).all() and (values % 100).between(1, 12).all())


def _calendar(parts: list[pd.Series], row: str) -> Array:
    """Dates from columns of the year, the month and so on."""
    if parts[1].dtype.kind == "O":
        parts[1] = pd.to_datetime(parts[1].str[:3], format="%b", errors="coerce").dt.month
    fields = {"day": 1} | dict(zip(CALENDAR, parts, strict=False))
    dates = pd.to_datetime(pd.DataFrame(fields), errors="coerce")
    if dates.isna().any():
        raise InputError(
            f"{row} {dates.isna().idxmax()}: its year, month and day make no date. "
            f"Mend them, or name the time column: {setting('time', 'NAME')}."
        )
    return dates.to_numpy()
