"""Where the table lies in a text file: its delimiter, header, first row and last row."""

import csv
import itertools
import re
import statistics
from dataclasses import dataclass

from harness import InputError

from .common import TIME_NAMES, Hints, counted, no_rows, setting, words
from .dates import looks_like_date
from .numerals import is_missing, is_number

DELIMITERS = {"semicolon": ";", "bar": "|", "tab": "\t", "comma": ",", "space": " "}
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|```)+")

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000
_PREAMBLE_LINES = 1000
_HEADER_MENDS = f"{setting('header', 'LINE')}, or {setting('header', 'false')} if there is none"
_UNITS = re.compile(r"[(\[].*[)\]]|units?|-|%|°.|[mkµu]?[smgv]|m/s|hz|deg ?.?", re.IGNORECASE)

Line = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Layout:
    """The data are `lines[first:stop]`. `sample` has the cells of some of them."""

    delimiter: str
    names: list[str] | None
    width: int
    first: int
    stop: int
    sample: list[list[str]]


def cells_of(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    ]


def find_layout(lines: list[Line], comments: list[Line], hints: Hints) -> Layout:
    """`lines` are numbered, and hold neither comments nor empty rows."""
    skipped = sum(number <= (hints.header or 0) for number, _ in lines[:_PREAMBLE_LINES])
    if len(lines) <= skipped:
        raise no_rows()
    # The later half, since a short file may open with many lines of other text.
    later = _spread(lines[(skipped + len(lines)) // 2 :])
    delimiter = _delimiter(later, hints)
    sample = [cells_of(line, delimiter) for line in later]
    width = statistics.mode(map(len, sample))
    key = _key_column([row for row in sample if len(row) == width])

    def is_data(position: int, fewest: int) -> bool:
        row = cells_of(lines[position][1], delimiter)
        if len(row) < fewest or key >= len(row):
            return False
        cell, rest = row[key], row[key + 1 :]
        if is_missing(cell):
            is_blank = all(map(is_missing, row)) and {*row} - {"", "-"}
            return bool(is_blank) or (any(map(_is_value, row)) and not any(map(_is_word, rest)))
        # A spoilt number among good ones is data, so that it is reported rather than skipped.
        is_spoilt = re.search(r"\d", cell) and rest and all(map(is_number, rest))
        return _is_value(cell) or bool(is_spoilt)

    reach = range(skipped, min(len(lines), skipped + _PREAMBLE_LINES))
    filled = statistics.mode(len(_trimmed(row)) for row in sample)
    first = next((position for position in reach if is_data(position, filled)), None)
    if first is None:
        raise InputError(f"no table starts near its top. Name the header: {_HEADER_MENDS}.")
    stop = next(end for end in range(len(lines), first, -1) if is_data(end - 1, 1))
    if len(lines) - stop > max(20, (stop - first) // 10):
        stop = len(lines)  # Too much for a footer, so let its first cell be reported.
    if hints.header is None and not first and _is_numbered_header(lines, delimiter, sample):
        first += 1
    sample = [cells_of(line, delimiter) for line in _spread(lines[first:stop])]
    above = [line for line in comments if line[0] < lines[min(first, len(lines) - 1)][0]]
    names = _names(lines[:first], above, delimiter, sample, hints)
    if names is None and hints.delimiter is None and delimiter == ",":
        _refuse_bare_decimal_commas(sample)
    return Layout(delimiter, names, max(width, len(names or ())), first, stop, sample)


def _spread(lines: list[Line]) -> list[str]:
    if not lines:
        return []
    count = min(_SAMPLE_LINES, max(5, _SAMPLE_CHARACTERS // len(lines[len(lines) // 2][1])))
    return [line for _, line in lines[:: max(1, len(lines) // count)]]


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_date(cell)


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or _is_value(cell))


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def _delimiter(lines: list[str], hints: Hints) -> str:
    if hints.delimiter is not None:
        delimiter = DELIMITERS.get(hints.delimiter.lower(), hints.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise InputError(f"`delimiter` must be one character, or: {', '.join(DELIMITERS)}.")
        return delimiter

    def merit(delimiter: str) -> tuple[bool, float]:
        rows = [cells_of(line, delimiter) for line in lines]
        splits = statistics.mode(map(len, rows)) > 1
        cells = [cell for row in rows for cell in row[:50]]
        share = 1 - sum(map(_is_word, cells)) / len(cells)
        # No number or date holds a semicolon or a bar, while commas and spaces occur in both.
        return splits and delimiter in ";|", round(share, 1) - (not splits) / 100

    present = [one for one in DELIMITERS.values() if any(one in line for line in lines)]
    if hints.decimal == "comma" and not any('"' in line for line in lines):
        present = [one for one in present if one != ","]
    return max([*present, ";"], key=merit)


def _key_column(rows: list[list[str]]) -> int:
    """The first column of numbers or dates, by which rows of data are told from others."""
    for index, column in enumerate(zip(*rows, strict=True)):
        if sum(map(_is_value, column)) > sum(map(_is_word, column)):
            return index
    raise InputError(
        "it has no rows of numbers. If the export did finish, name what separates them, such as "
        f"{setting('delimiter', 'semicolon')}, or its encoding: {setting('encoding', 'utf-16')}."
    )


def _is_numbered_header(lines: list[Line], delimiter: str, sample: list[list[str]]) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes for unnamed columns."""
    row = cells_of(lines[0][1], delimiter)
    labels = row[not row[0] :]
    if labels != [str(index) for index in range(len(labels))]:
        return False
    if len(labels) < len(row):
        return True
    if all(cell.lstrip("-").isdecimal() for other in sample for cell in other[: len(row)]) or (
        len(row) < 3 and any(other[0].isdecimal() for other in sample)
    ):
        return False  # Whole numbers are nothing special in this file.
    if len(row) < 3:
        raise InputError(
            f"line {lines[0][0]}, {lines[0][1]!r}, may number the columns or be a row of data. "
            f"Say which: {setting('header', lines[0][0])} or {setting('header', 'false')}."
        )
    return True


def _names(
    preamble: list[Line],
    comments: list[Line],
    delimiter: str,
    sample: list[list[str]],
    hints: Hints,
) -> list[str] | None:
    if hints.header is False or not sample:
        return None
    width = statistics.mode(len(_trimmed(row)) for row in sample)
    comments = [(number, COMMENT.sub("", line, count=1)) for number, line in comments]
    if hints.header:
        preamble = [line for line in (*preamble, *comments) if line[0] == hints.header]
    rows = [_header_cells(line, delimiter, width) for _, line in preamble[-4:]]
    if full := [row for row in rows if len(row) >= width]:
        return max(full, key=_header_merit)
    if rows and len(rows[-1]) == width - 1 and _is_counter([row[0] for row in sample]):
        return ["", *rows[-1]]  # R writes no name above its row numbers.
    for _, line in reversed(comments[-2:]):
        for row in (_header_cells(line, one, width) for one in (delimiter, ",", " ")):
            if len(row) == width and not any(map(_is_value, row[:1])):
                return row
    if hints.header or (rows and delimiter != " " and len(_trimmed(rows[-1])) > 1):
        raise InputError(
            f"line {hints.header or preamble[-1][0]} does not have one name for each of the "
            f"{counted(width, 'column')} below it. If numbers hold commas, save the file with "
            f"semicolons. Otherwise name the header: {_HEADER_MENDS}."
        )
    return None


def _header_cells(line: str, delimiter: str, width: int) -> list[str]:
    row = cells_of(line, delimiter)
    if delimiter != " " or len(row) == width:
        return row
    # Among spaces, a name may hold one, as in "time (s)"; a longer line is a title.
    row = re.split(r"\s{2,}|\t" if "  " in line.strip() else r"\s+(?![(\[])", line.strip())
    return row if len(row) <= width else []


def _header_merit(row: list[str]) -> tuple[bool, bool, int]:
    """A header beats rows of units, of group names and of export details."""
    is_units = all(_UNITS.fullmatch(cell) for cell in row if cell)
    names_time = any({*words(cell)[:1]} & {*TIME_NAMES, "t", "year"} for cell in row)
    names = set(filter(_is_word, row))
    return not is_units, names_time and not any(map(_is_value, row)), len(names)


def _is_counter(column: list[str]) -> bool:
    if not all(cell.isdecimal() for cell in column):
        return False
    steps = {int(later) - int(earlier) for earlier, later in itertools.pairwise(column)}
    return len(steps) == 1 and min(steps) > 0


def _refuse_bare_decimal_commas(sample: list[list[str]]) -> None:
    """12,5 on every line is one column with decimal commas, or two columns of whole numbers."""
    lines = [",".join(row) for row in sample]
    example = next((line for line in lines if "," in line), None)
    could_be_one = all(re.fullmatch(r"-?\d+(,\d+([eE][+-]?\d+)?)?", line) for line in lines)
    if example and could_be_one and not _is_counter([row[0] for row in sample]):
        raise InputError(
            f"{example!r} may be one number or two. Say which: "
            f"{setting('decimal', 'comma')} or {setting('delimiter', 'comma')}."
        )
