"""Small studies and shortcuts that many tests share."""

import subprocess
import sys
from pathlib import Path

import harness

ROOT = Path(__file__).parents[1]

SMALL_LDS = {
    "name": "lds",
    "dimension": 4,
    "steps": 64,
    "training_systems": 2,
    "training_trajectories": 4,
    "validation_systems": 2,
    "heldout_systems": 3,
    "test_trajectories": 2,
}


def small(*methods, **settings):
    """A protocol with 10 test cases."""
    protocol = {"system": SMALL_LDS, "context": 32, "horizon": 16, "noise": [0, 0.05]}
    return protocol | {"methods": list(methods)} | settings


def run(protocol, output=None, **options):
    """In this process, unless `workers` says otherwise."""
    return harness.run(protocol, output, **{"workers": 0, "quiet": True} | options)


def command(*arguments, **options):
    """The real command, in a process of its own. It must never show a traceback."""
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=300, **options)
    assert "--debug" in arguments or "Traceback" not in result.stderr, result.stderr
    return result
