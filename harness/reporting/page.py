"""`harness.report`: one HTML file that works offline."""

import io
import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from harness.analysis import provenance
from harness.analysis.at_budget import at_budget
from harness.analysis.comparison import compare, control_pairs
from harness.cube.storage import Cubes, open_cubes, recorded
from harness.errors import InputError
from harness.files import check_writable, replacing
from harness.reporting import answer, comparison_sheet, summary_sheet
from harness.reporting.appendix import Fold, folds
from harness.reporting.budget_notes import budget_notes
from harness.reporting.compact import verdict_tables
from harness.reporting.figures import MISSING_GLYPH, SECTIONS, drawing, plates, standings, views
from harness.reporting.formats import Table, printable
from harness.reporting.places import described
from harness.reporting.style import Plate
from harness.reporting.view import View, main_first

PIXELS_AN_INCH = 128
_KEPT_AT_THE_CHOICE = (
    "Where validation chose another budget, the cube has no gates, curves or equations for this "
    "one, and the page leaves them out."
)


def report(
    cubes: Cubes,
    output: str | os.PathLike[str],
    *,
    figures: str | os.PathLike[str] | None = None,
    baseline: str | None = None,
    metric: str | None = None,
    horizon: int | None = None,
    statistic: str | None = None,
    budget: int | None = None,
) -> Path:
    """Write the report of one cube or a list of them, and each figure into the folder `figures`."""
    opened, output = at_budget(open_cubes(cubes), budget), Path(output)
    chosen: dict[str, Any] = {"metric": metric, "horizon": horizon, "statistic": statistic}
    comparison = compare(*opened, **chosen)
    ranking = standings(opened, comparison)
    tabled = compare(*opened, baseline=baseline, **chosen) if baseline else ranking
    _check_output(output)
    if figures is not None:
        check_writable(Path(figures) / "ranking.pdf")

    seen = views(opened, comparison)
    sections: dict[str, list[Any]] = defaultdict(
        list, {"Answer": _answer(seen, comparison, ranking)}
    )
    if control_pairs(opened):
        controlled = compare(*opened, controls=True, **chosen)
        controlled = controlled[controlled["comparison"] == "ranking"]
        for split in main_first(controlled["split"].unique().tolist()):
            rows = controlled[controlled["split"] == split]
            sections["Controls"] += verdict_tables(rows, seen[0].measure)
    with drawing(), warnings.catch_warnings(record=True) as caught:
        for section, plate in plates(seen, ranking):
            sections[section].append(_picture(plate))
            if figures is not None:
                _export(plate, Path(figures))
    for message in dict.fromkeys(_reworded(warning) for warning in caught):
        warnings.warn(message, stacklevel=2)
    _add_tables(sections, seen, comparison, tabled)
    with replacing(output.resolve()) as temporary:
        temporary.write_text(_html(seen, sections), encoding="utf-8")
    return output


def _check_output(output: Path) -> None:
    """The suffix keeps a slip of the keys from replacing a cube or a protocol."""
    if output.resolve().suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} is not named as a web page. End its name with .html.")
    check_writable(output)


def _answer(seen: list[View], comparison: pd.DataFrame, ranking: pd.DataFrame) -> list[Any]:
    parts: list[Any] = [*answer.change_sentences(comparison), *answer.leader_sentences(ranking)]
    parts = parts or ["No method has a score to rank. The reasons are under Failures."]
    parts += answer.unranked_sentences(ranking)
    parts += budget_notes(seen[0].measure, ranking)
    if seen[0].measure.budget is not None:
        parts.append(_KEPT_AT_THE_CHOICE)
    parts += summary_sheet.censoring_notes(seen[-1].cube, seen[-1].measure)
    parts += [gates for view in seen for gates in summary_sheet.gate_tables(view.cube)]
    return [*parts, *answer.leader_tables(ranking), *answer.budget_tables(seen[-1])]


def _add_tables(
    sections: dict[str, list[Any]], seen: list[View], comparison: pd.DataFrame, tabled: pd.DataFrame
) -> None:
    if len(seen) > 1:
        sections["Changes"] += comparison_sheet.difference_parts(comparison)
        sections["Changes"] += comparison_sheet.change_parts(comparison)
    hardest = seen[0].place(*seen[0].hardest)
    tables = list(comparison_sheet.ranking_tables(tabled))
    shown = [table for table in tables if table.title.startswith(hardest)][:1] or tables[-1:]
    sections["Ranking"] += [*shown, comparison_sheet.method_note(tabled, seen[0].measure)]
    if rest := [table for table in tables if table not in shown]:
        sections["Ranking"].append(
            Fold("Paired differences in the other splits and noise levels", list(rest))
        )
    for name, view in zip(provenance.names([view.cube for view in seen]), seen, strict=True):
        sections["Provenance"].append(_origin(name, view))
        for section, fold in folds(view):
            if fold.parts or fold.verbatim:
                title = fold.title + (f" ({name})" if len(seen) > 1 else "")
                sections[section].append(fold._replace(title=title))


def _origin(name: str, view: View) -> str:
    attributes, cases = view.cube.attrs, view.scores.cases
    future = "observed values" if attributes["future"] == "observed" else attributes["future"]
    return (
        f"{name} was made on {attributes['created']}. It holds {len(view.scores.labels)} methods "
        f"and {len(cases):,} test cases, scored against {future}."
    )


def _picture(plate: Plate) -> dict[str, Any]:
    _freeze_layout(plate.figure)
    text = io.StringIO()
    plate.figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = text.getvalue()
    width = round(plate.figure.get_figwidth() * PIXELS_AN_INCH)
    words = {"name": plate.name, "title": plate.title, "caption": plate.caption}
    return words | {"svg": svg[svg.index("<svg") :], "width": width}


def _freeze_layout(figure: Figure) -> None:
    """Otherwise each format lays the figure out again, and draws it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def _export(plate: Plate, folder: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("always", MISSING_GLYPH)
        for format in ("pdf", "png"):
            check_writable(path := folder / f"{plate.name}.{format}")
            with replacing(path) as temporary:
                plate.figure.savefig(temporary, format=format)


def _reworded(warning: warnings.WarningMessage) -> str:
    if str(warning.message).startswith("Glyph"):
        return (
            "some characters are in no font that was found, so the PDF and PNG figures show boxes "
            "for them; the page does not. For Chinese, Japanese or Korean, install Noto Sans CJK."
        )
    return str(warning.message)


def _html(seen: list[View], sections: dict[str, list[Any]]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reporting", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.tests |= {"table": lambda part: isinstance(part, Table)}
    environment.tests |= {"fold": lambda part: isinstance(part, Fold)}
    order = ["Answer", "Changes", "Controls", "Ranking", *SECTIONS, "Provenance"]
    return environment.get_template("page.html.jinja").render(
        title=provenance.listed(list(dict.fromkeys(view.cube.attrs["name"] for view in seen))),
        question=recorded(seen[0].cube, "protocol").get("description"),
        measure=described(seen[0].measure),
        sections={name: sections[name] for name in order if sections[name]},
        printable=printable,
    )
