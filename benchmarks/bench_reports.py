"""The commands that read cubes, on the cube of the main job, which runs first unless cached."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import timed

LARGEST_PAGE_MB = 5


def measure() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        cube = Path(folder, "lds_heldout.nc")
        _command("run", "lds_heldout", "-o", cube)
        yield from measure_cube(cube, Path(folder))


def measure_cube(cube: Path, folder: Path) -> Iterator[str]:
    """Each time is that of a whole process, imports included."""
    page = folder / "report.html"
    jobs = {
        "show": ("show", cube),
        "compare (target about 2 s)": ("compare", cube),
        "compare of two cubes, as a gate": ("compare", cube, cube, "--fail-on-regression"),
        "report (target about 15 s)": ("report", cube, "-o", page),
        "report with PDF and PNG": ("report", cube, "-o", page, "--figures", folder / "figures"),
    }
    for name, arguments in jobs.items():
        seconds, processor = timed(lambda arguments=arguments: _command(*arguments), repeats=2)
        yield f"{name}: {seconds:.1f} s, or {processor:.1f} s of processor time"
    size = page.stat().st_size / 1e6
    verdict = "" if size < LARGEST_PAGE_MB else "  MISSED"
    yield f"the page: {size:.1f} MB (target under {LARGEST_PAGE_MB} MB){verdict}"


def _command(*arguments: object) -> float:
    """Run the command, and return its processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
