"""Tables as text for a terminal, Markdown or LaTeX, and as data in CSV or JSON."""

import json
import math
import re
import shutil
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from rich.cells import cell_len

WIDEST_TEXT = 100
NARROWEST_WRAP = 10

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break these would be read as its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


@dataclass(frozen=True)
class Table:
    """Cells are finished text. Columns named in `words` are set flush left, the rest right.

    The `optional` columns give way, in that order, where a terminal is too narrow, and there
    the column `section` becomes subheadings.
    """

    title: str
    rows: Sequence[dict[str, str]]
    words: Collection[str] = ()
    optional: Sequence[str] = ()
    section: str = ""

    @property
    def columns(self) -> list[str]:
        """Those that are not empty throughout."""
        return [name for name in self.rows[0] if any(row[name] for row in self.rows)]

    def without(self, column: str) -> "Table":
        rows = [{name: text for name, text in row.items() if name != column} for row in self.rows]
        return replace(self, rows=rows, optional=[n for n in self.optional if n != column])

    def lines(self, escape: Callable[[str], str]) -> list[list[str]]:
        """The header and the rows."""
        columns = self.columns
        lines = [columns, *([row[name] for name in columns] for row in self.rows)]
        return [[escape(cell) for cell in line] for line in lines]


@dataclass(frozen=True)
class Sheet:
    """Paragraphs and tables in reading order, and the numbers behind them."""

    data: pd.DataFrame
    parts: list[str | Table] = field(default_factory=list)

    def render(self, format: str) -> str:
        if format in ("csv", "json"):
            return _csv(self.data) if format == "csv" else _json(self.data)
        paragraph, table = WRITERS[format]
        return "\n\n".join(
            paragraph(part) if isinstance(part, str) else "\n".join(table(part))
            for part in self.parts
        )


def number(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return "-"
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    if 1e-3 <= abs(value) < 1e5:
        exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])  # After rounding.
        return f"{value:.{max(0, digits - 1 - exponent)}f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{max(1, digits - 2)}e}")


def interval(low: float, high: float, digits: int = 3) -> str:
    return (
        "-"
        if math.isnan(low) and math.isnan(high)
        else f"[{number(low, digits)}, {number(high, digits)}]"
    )


def spread(values: Iterable[float], write: Callable[[float], str] = number) -> str:
    """One number, or their range, as over training seeds."""
    defined = [value for value in values if not math.isnan(value)] or [math.nan]
    return " to ".join(dict.fromkeys([write(min(defined)), write(max(defined))]))


def options_text(options: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in options.items())


def percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def applicable(sentences: dict[str, Any]) -> str:
    """The sentences whose conditions hold."""
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def printable(text: str) -> str:
    """Spell control characters out, so that a label can neither move the cursor nor end a row."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _width() -> int:
    return min(shutil.get_terminal_size((WIDEST_TEXT, 0)).columns, WIDEST_TEXT)


def _terminal_paragraph(text: str) -> str:
    return textwrap.fill(printable(text), _width(), break_on_hyphens=False, break_long_words=False)


def _terminal_table(table: Table) -> Iterator[str]:
    """A last column of words is wrapped. Nothing is ever cut."""
    sections = ["", "", *(row.get(table.section, "") for row in table.rows)]
    whole, table = table, table.without(table.section)
    lines, is_words = table.lines(printable), [name in table.words for name in table.columns]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    indent = sum(widths[:-1]) + 2 * len(widths[:-1])
    if is_words[-1]:
        widths[-1] = min(widths[-1], max(NARROWEST_WRAP, _width() - indent))
    if table.optional and indent + widths[-1] > _width():
        yield from _terminal_table(whole.without(table.optional[0]))
        return
    lines.insert(1, ["-" * width for width in widths])
    yield _terminal_paragraph(table.title)
    for line, section, previous in zip(lines, sections, ["", *sections], strict=False):
        if section != previous:
            yield f"{table.section} {printable(section)}:"
        first, *rest = textwrap.wrap(line[-1], widths[-1], break_long_words=False) or [""]
        cells = zip([*line[:-1], first], widths, is_words, strict=True)
        yield "  ".join(_padded(*cell) for cell in cells).rstrip()
        yield from (" " * indent + more for more in rest)


def _padded(text: str, width: int, flush_left: bool) -> str:
    space = " " * (width - cell_len(text))
    return text + space if flush_left else space + text


def _markdown(text: str) -> str:
    # An underscore within a word, and a bracket that opens no link, are plain text already.
    special = r"[\\`*<>|&$~#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])"
    return re.sub(special, r"\\\g<0>", printable(text))


def _markdown_table(table: Table) -> Iterator[str]:
    header, *rows = table.lines(_markdown)
    rule = [":--" if name in table.words else "--:" for name in table.columns]
    yield f"**{_markdown(table.title)}**\n"
    yield from (f"| {' | '.join(line)} |" for line in (header, rule, *rows))


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(LATEX))


def _latex_table(table: Table) -> Iterator[str]:
    header, *rows = (" & ".join(line) + r" \\" for line in table.lines(_latex))
    alignment = "".join("l" if name in table.words else "r" for name in table.columns)
    yield from (r"\begin{table}", r"\centering", rf"\caption{{{_latex(table.title)}}}")
    yield from (rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows)
    yield from (r"\hline", r"\end{tabular}", r"\end{table}")


def _csv(data: pd.DataFrame) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False)
        is_formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
        return f"'{value}" if is_formula else value

    texts = {
        str(name): data[name].map(cell) for name in data.select_dtypes(exclude=["number", "bool"])
    }
    return data.assign(**texts).to_csv(index=False, lineterminator="\n").removesuffix("\n")


def _json(data: pd.DataFrame) -> str:
    """Strict JSON has no NaN or infinity: they become null, "Infinity" and "-Infinity"."""
    lenient = json.dumps(data.to_dict("records"))
    strict = json.loads(lenient, parse_constant=lambda name: None if name == "NaN" else name)
    return json.dumps(strict, ensure_ascii=False, indent=1)


WRITERS: dict[str, tuple[Callable[[str], str], Callable[[Table], Iterator[str]]]] = {
    "table": (_terminal_paragraph, _terminal_table),
    "markdown": (_markdown, _markdown_table),
    "latex": (_latex, _latex_table),
}
