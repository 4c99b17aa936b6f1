"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from harness import InputError

from .common import setting

MISSING = frozenset(
    {"", "nan", "-nan", "na", "n/a", "n.a.", "null", "none", "<na>", "nat", "missing"}
    | {"-", "--", "—", "?", ".", "..", "inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
MARKS = {"point": ".", "comma": ","}

_PATTERNS = {
    decimal: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([ed][+-]?\d+)?",
        re.IGNORECASE,
    )
    for decimal, mark, group in (("point", ".", ","), ("comma", ",", "."))
}


def _plain(cell: str) -> str:
    """Without typographic signs, a currency or a percent sign, and with its minus in front."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").strip()
    if cell.startswith("(") and cell.endswith(")"):
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-"):
        cell = f"-{cell[:-1]}"
    return re.sub(r"^(-?)[$€£] ?| ?[%$€£]$", r"\1", cell)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    cell = _plain(cell)
    return any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def number(cell: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for text that is no number."""
    if is_missing(cell):
        return np.nan
    cell = _plain(cell).lower()
    if not _PATTERNS[decimal].fullmatch(cell):
        return None
    mark = MARKS[decimal]
    return float(re.sub(rf"[^\d{mark}ed+-]", "", cell).replace(mark, ".").replace("d", "e"))


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that most cells demand. 1,234 demands none, so alone it is ambiguous."""
    numbers = [_plain(cell) for cell in cells if is_number(cell)]
    fits = {
        decimal: sum(bool(pattern.fullmatch(cell)) for cell in numbers)
        for decimal, pattern in _PATTERNS.items()
    }
    if fits["point"] != fits["comma"]:
        return max(fits, key=fits.__getitem__)
    doubtful = [cell for cell in numbers if "," in cell or (delimiter == ";" and "." in cell)]
    if doubtful:
        raise InputError(
            f"the mark in {doubtful[0]!r} may set off decimals or thousands. Say which mark is "
            f"the decimal one: {setting('decimal', 'comma')} or {setting('decimal', 'point')}."
        )
    return "point"
