"""The commands that read cubes, on the cube of the main job, which runs first."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import command

LARGEST_PAGE_MB = 5


def measure() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        cube = Path(folder, "lds_heldout.nc")
        command(folder, "run", "lds_heldout", "-o", str(cube))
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
        seconds = min(command(str(folder), *map(str, arguments)).seconds for _ in range(2))
        yield f"{name}: {seconds:.1f} s"
    size = page.stat().st_size / 1e6
    verdict = "" if size < LARGEST_PAGE_MB else "  MISSED"
    yield f"the page: {size:.1f} MB (target under {LARGEST_PAGE_MB} MB){verdict}"
