"""The shipped studies at full size. Each test measures what its page lists under "Checked"."""

import os
import re

import pytest

import harness
from manual import rows
from support import ROOT


@pytest.fixture(autouse=True)
def one_cache(own_folder_and_cache, tmp_path_factory, monkeypatch):
    """A study serves both its page's tables and its ranges."""
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def study():
    def run(name, *overrides, **options):
        seed = f"seed={os.environ.get('SEED') or 0}"
        return harness.run(name, overrides=[seed, *overrides], quiet=True, **options)

    return run


def _bounds(text):
    numbers = [float(one.replace(",", "")) for one in re.findall(r"\d[\d,.]*(?:e-?\d+)?", text)]
    if text.startswith("at least"):
        return numbers[0], float("inf")
    if text.startswith("at most"):
        return -float("inf"), numbers[0]
    return numbers[0], numbers[-1]


@pytest.fixture
def check():
    def against(page, figures):
        stated = {row[0]: row[1] for row in rows(ROOT / "docs" / page, "Checked")}
        assert stated.keys() == figures.keys()
        missed = []
        for name, value in figures.items():
            low, high = _bounds(stated[name])
            print(f"\n{name}: {value:.6g} ({stated[name]})", end="")
            if not low <= value <= high:
                missed.append(name)
        assert missed == []

    return against
