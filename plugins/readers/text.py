"""Delimited text."""

import csv
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from harness import InputError

from .common import MAX_LINES, MAX_TEXT_BYTES, Data, Hints, check_size, counted, no_rows, setting
from .layout import COMMENT, DELIMITERS, Layout, Line, cells_of, find_layout
from .numerals import MARKS, MISSING, decimal_mark
from .table import Table, read_table

_SEPARATORS = ",;|\t "


def read_text(path: Path, hints: Hints) -> Data:
    lines, comments, empty = _sorted_lines(path, hints)
    try:
        layout = find_layout(lines, comments, hints)
    except csv.Error as error:
        raise InputError(f"this is not a table of text ({error}). Save it as CSV.") from error
    body = lines[layout.first : layout.stop]
    if not body:
        raise no_rows()
    check_size(len(body) * layout.width)
    cells = (cell for row in layout.sample for cell in row)
    decimal = hints.decimal or decimal_mark(cells, layout.delimiter)
    frame = _parse(body, layout, decimal)
    inside = [line for line in empty if body[0][0] < line[0] < body[-1][0]]
    if hints.empty_rows == "missing":
        frame = frame.reindex(frame.index.union([number for number, _ in inside]))
    names = layout.names or []
    frame.columns = [*names, *[""] * (layout.width - len(names))]
    data = read_table(Table(frame, "line", decimal, is_headerless=not names), hints)
    # A row of missing values is saved as bare separators, and a single column has none.
    doubtful = [n for n, line in inside if layout.width == 1 or layout.delimiter in line.strip(" ")]
    if doubtful and hints.empty_rows is None and data.unit == "steps":
        raise InputError(
            f"line {doubtful[0]} is an empty row, and no time column shows whether a sample is "
            f"missing there. Say which: {setting('empty_rows', 'skip')} or "
            f"{setting('empty_rows', 'missing')}."
        )
    skipped = len(inside) * (hints.empty_rows != "missing")
    data.notes.insert(0, _account(layout, decimal, body, len(lines) - layout.stop, skipped))
    return data


def _sorted_lines(path: Path, hints: Hints) -> tuple[list[Line], list[Line], list[Line]]:
    """Numbered lines: those with content, the comments, and the empty ones."""
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")
    try:
        text = path.read_text(encoding=hints.encoding)
    except UnicodeError as error:
        raise InputError(
            f"this is not text in the encoding {hints.encoding.removesuffix('-sig')}. Save it as "
            f"CSV in UTF-8, or name its encoding, such as {setting('encoding', 'cp1252')} or "
            f"{setting('encoding', 'utf-16')}."
        ) from error
    except LookupError as error:
        raise InputError(f"{error}. Name one such as cp1252 or utf-16.") from error
    check_size(text.count("\n"), MAX_LINES, "lines")
    lines: list[Line] = []
    comments: list[Line] = []
    empty: list[Line] = []
    for line in enumerate(text.split("\n"), start=1):
        content = line[1].lstrip(_SEPARATORS)
        if content[:1].isdecimal():
            lines.append(line)
        elif not content.strip() or (content != '""' and not content.strip(_SEPARATORS + '"')):
            empty.append(line)
        else:
            is_comment = COMMENT.match(line[1]) and not re.match("#[,;\t]\\w", line[1])
            (comments if is_comment else lines).append(line)
    return lines, comments, empty


def _parse(body: list[Line], layout: Layout, decimal: str) -> pd.DataFrame:
    """Indexed by line number. Columns that pandas cannot read as numbers are left as text."""
    delimiter = layout.delimiter
    content = "\n".join([line.rstrip(delimiter) or '""' for _, line in body]).encode()
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            frame = pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if delimiter == " " else delimiter,
                names=range(layout.width),
                index_col=False,
                decimal=MARKS[decimal],
                skipinitialspace=True,
                skip_blank_lines=False,
                na_values=list(MISSING),
                float_precision="round_trip",
            )
        return frame.set_axis(np.fromiter((number for number, _ in body), np.int64))
    except (ValueError, pd.errors.ParserWarning) as error:
        raise _malformed(body, layout) from error


def _malformed(body: list[Line], layout: Layout) -> InputError:
    for number, line in body:
        if line.count('"') % 2:
            return InputError(f"line {number} opens a quote and does not close it. Close it.")
        if (count := len(cells_of(line.rstrip(layout.delimiter), layout.delimiter))) > layout.width:
            return InputError(
                f"line {number} has {count} cells, and the table has {layout.width} columns. "
                "Remove the extra cells, or quote any that hold the delimiter."
            )
    return InputError("its rows do not form a table. Save it again as CSV.")


def _account(layout: Layout, decimal: str, body: list[Line], below: int, empty: int) -> str:
    names = {delimiter: f"{name}s" for name, delimiter in DELIMITERS.items()}
    parts = [f"Data: lines {body[0][0]:,} to {body[-1][0]:,}"]
    if layout.width > 1:
        parts.append(f"separated by {names.get(layout.delimiter, repr(layout.delimiter))}")
    parts += ["with decimal commas"] * (decimal == "comma")
    parts.append("under a header" if layout.names else "with no header")
    skipped = [f"{counted(below, 'line')} of text below"] * bool(below)
    skipped += [counted(empty, "empty row")] * bool(empty)
    return ", ".join(parts) + (f"; skipped {' and '.join(skipped)}." if skipped else ".")
