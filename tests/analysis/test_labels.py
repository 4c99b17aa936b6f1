"""Users' text stays text in every output."""

import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

import harness
import support
from harness.analysis.scores import Measure
from harness.reporting.comparison_sheet import comparison_sheet
from harness.reporting.formats import Sheet, Table, number
from harness.reporting.summary_sheet import summary_sheet

LABELS = ["<b>a_b & $c$", "=1+1", "模型/1", r"_$\frac$ [red]|*x*"]
NAME = "</title><script>throw 1</script>"
FIGURE_IDS = "[...document.querySelectorAll('figure')].map(figure => figure.id)"


@pytest.fixture(scope="module")
def cube():
    methods = [
        {"name": "gd_dmd", "gate": {"baseline": LABELS[1]}},
        {"name": "persistence"},
        {"name": "ridge_dmd", "select": {"penalty": [1e-6, 1]}},
        {"name": "dmd"},
    ]
    labelled = (method | {"label": label} for method, label in zip(methods, LABELS, strict=True))
    settings = {"name": NAME, "description": LABELS[0], "budgets": [0, 4], "noise": [0.05]}
    return support.run(support.small(*labelled, **settings, metrics=["nrmse"]), cache=False)


@pytest.fixture(scope="module", params=["show", "compare"])
def sheet(request, cube):
    if request.param == "show":
        return summary_sheet(cube, Measure.of(cube), harness.show(cube))
    return comparison_sheet(harness.compare(cube, baseline=LABELS[0]))


def rendered_cells(markdown):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    cells = list(ElementTree.fromstring(f"<body>{html}</body>").iter("td"))
    assert not any(len(cell) for cell in cells)
    return [cell.text for cell in cells]


def test_in_the_terminal(sheet):
    lines = sheet.render("table").splitlines()
    rows = [
        next(line for line in lines if re.match(rf" *\d  {re.escape(k)}", line)) for k in LABELS
    ]
    assert len({cell_len(re.match(r".*?\d\.\d+(?= |$)", row)[0]) for row in rows}) == 1


def test_in_markdown(sheet):
    assert set(LABELS) <= set(rendered_cells(sheet.render("markdown")))


@given(st.text("ab_*`[]()<>!|&$~#\\:; 模", min_size=1).filter(lambda text: text == text.strip()))
def test_any_text_in_markdown(text):
    sheet = Sheet(pd.DataFrame(), [Table("title", [{"a": text, "b": "1"}])])
    assert rendered_cells(sheet.render("markdown")) == [text, "1"]


def test_in_latex(sheet):
    text = sheet.render("latex")
    assert r" & \textless{}b\textgreater{}a\_b \& \$c\$ & " in text
    assert r" & \_\$\textbackslash{}frac\$ {[}red{]}\textbar{}{*}x{*} & " in text
    assert " & 模型/1 & " in text
    assert not re.search(r"(?<!\\)[$_%#<>]", text)


def test_in_csv_no_cell_is_a_formula(sheet):
    labels = {row["label"] for row in csv.DictReader(io.StringIO(sheet.render("csv")))}
    assert labels == set(LABELS) - {"=1+1"} | {"'=1+1"}


def test_in_json(sheet):
    assert {row["label"] for row in json.loads(sheet.render("json"))} == set(LABELS)


def test_control_characters_are_spelled_out():
    sheet = Sheet(pd.DataFrame(), [Table("title", [{"a": "x\x1b[2J\ny", "b": "1"}])])
    assert r"x\x1b[2J\ny" in sheet.render("table")


def test_through_a_saved_cube_and_the_command(cube):
    printed = support.command("compare", harness.save(cube, "模型 $1.nc"), "--baseline", "=1+1")
    assert all(label in printed.stdout for label in LABELS)


@pytest.mark.filterwarnings("ignore:some characters are in no font")
def test_in_the_page_and_its_figures(cube, visit):
    page = visit(harness.report(cube, "page.html", figures="figures"))
    assert page.title() == NAME
    assert (page.locator("b").count(), page.locator("script").count()) == (0, 1)
    for place in ("td", "#figure-ranking_heldout text", "#figure-cost text"):
        texts = page.locator(place).all_text_contents()
        assert set(LABELS) <= {text.removesuffix(" (budget 0)") for text in texts}
    names = [name.removeprefix("figure-") for name in page.evaluate(FIGURE_IDS)]
    files = {path.name: path.read_bytes()[:4] for path in Path("figures").iterdir()}
    kinds = {"pdf": b"%PDF", "png": b"\x89PNG"}
    assert files == {f"{name}.{kind}": start for name in names for kind, start in kinds.items()}


def test_a_number_that_rounds_up_keeps_three_digits():
    assert [number(value) for value in (0.9999, 0.09996, 1.03, 12345.6)] == [
        "1.00",
        "0.100",
        "1.03",
        "12346",
    ]
