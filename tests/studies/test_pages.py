"""Each page's commands, at full size: they print its tables, and write its figures."""

import os
import re
from pathlib import Path

import pytest

from manual import follow
from support import ROOT

pytestmark = pytest.mark.studies


@pytest.mark.skipif(bool(os.environ.get("SEED")), reason="The pages are at seed 0")
@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/studies/*.md")), ids=lambda page: page.stem)
def test_the_page_of(page, on_path):
    follow(page, studies=True)
    figures = re.findall(r"`(\w+/\w+\.png)`", page.read_text())
    assert [name for name in figures if not Path(name).is_file()] == []
