"""Each command, from the shell and from Python, as one size of a study at a time grows tenfold."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial

import harness
from benchmarks.commands import command
from benchmarks.timing import timed

LABELS = ["persistence", "context_mean", "fb_dmd"]
USUAL = ["system.training_trajectories=2", "metrics=[nrmse, context_residual]"]
SIZES = {
    "small": ["system.test_trajectories=1"],
    "usual": [],
    "cases": ["system.test_trajectories=80"],
    "channels": ["system.dimension=80"],
    "context": ["context=1280"],
    "horizon": ["horizon=1280"],
}
READERS = {
    "show": harness.show,
    "compare": harness.compare,
    "report": lambda cube: harness.report(cube, "page.html"),
}


def measure() -> Iterator[str]:
    yield "Seconds from the shell / from Python"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for size, overrides in SIZES.items():
            times = [f"{name} {a:.1f} / {b:.1f}" for name, a, b in _times(USUAL + overrides)]
            yield f"{size:10}{', '.join(times)}"
        harness.new("method", "mine")
        for line in ("list", "new metric other", "check mine.py", "cache"):
            yield f"harness {line}: {command(folder, *line.split())}"


def _times(overrides: list[str]) -> Iterator[tuple[str, float, float]]:
    flags = [f"--method={label}" for label in LABELS] + [f"--set={one}" for one in overrides]
    shell = command(".", "run", "lds_heldout", "--no-cache", "--workers=1", "-oc.nc", *flags)
    options = {"only": LABELS, "overrides": overrides, "cache": False, "workers": 1, "quiet": True}
    yield "run", shell.seconds, timed(lambda: harness.run("lds_heldout", **options), 1)[0]
    for name, read in READERS.items():
        yield name, command(".", name, "c.nc").seconds, timed(partial(read, "c.nc"), 1)[0]
