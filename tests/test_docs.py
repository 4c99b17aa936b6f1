import re

import pytest
import typer

import harness
from harness.cli import app
from harness.protocol import schema
from manual import PAGES, follow, mismatches, rows
from support import ROOT

DOCS = ROOT / "docs"
# The tutorial begins by installing, so test_install.py follows it.
WITH_EXAMPLES = [p for p in PAGES if "```" in p.read_text() and p.name != "tutorial.md"]


def names_in(cells):
    return {name for cell in cells for name in re.findall(r"`([\w-]+)[^`]*`", cell)}


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_run(page, on_path):
    follow(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings}


@pytest.mark.parametrize(
    ("cell", "note", "differs"),
    [
        ("0.501 to 0.60× [11], better", "", False),
        ("0.50 to 0.66× [10], better", "", True),
        ("0.50 to 0.60×, better", "", True),
        ("0.50 to 0.60× [10], worse", "", True),
        ("0.55× [10], too few cases", "within 20%", False),
        ("0.9× [10], better", "within 20%", True),
        ("0.50 to 0.60× [10], worse", "within 20%", True),
        ("not scored", "within 20%", True),
        ("-0.50 to 0.60× [10], better", "within 20%", True),
        ("inf", "except mine", False),
    ],
)
def test_a_table_that_its_command_no_longer_prints_is_noticed(cell, note, differs):
    table = "**Scores**\n\n| method | 0% |\n| :-- | --: |\n| mine | {} |\n"
    stated = table.format("0.50 to 0.60× [10], better")
    assert mismatches(stated, table.format(cell), note) == [("mine",)] * differs
    assert mismatches(stated, stated.replace("mine", "other"), note)


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []


@pytest.mark.parametrize(
    ("heading", "model"),
    [
        ("Keys", schema.Protocol),
        ("Method entries", schema.MethodEntry),
        ("Selection", schema.Selector),
    ],
)
def test_the_reference_has_every_key_of_a_protocol(heading, model):
    documented = names_in(row[0] for row in rows(DOCS / "protocols.md", heading))
    assert documented == set(model.model_fields)


def test_the_reference_has_every_option_of_run():
    command = typer.main.get_command(app).commands["run"]
    options = {name for one in command.params for name in one.opts if name.startswith("-")}
    assert names_in(row[0] for row in rows(DOCS / "commands.md", "`harness run`")) == options


def test_every_method_and_metric_has_advice():
    listed = harness.list_plugins().query("kind in ['method', 'metric']").name
    assert set(listed) <= names_in([(DOCS / "choosing-a-method.md").read_text()])
