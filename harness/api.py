"""`harness.run`."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.files import check_writable, unused_path
from harness.options import options_of
from harness.protocol.schema import listed
from harness.protocol.study import Study
from harness.runner import pipeline

if TYPE_CHECKING:
    from xarray import DataTree


def run(
    protocol: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    methods: Sequence[Any] = (),
    only: Sequence[str] = (),
    plugins: Sequence[str | Path] = (),
    overrides: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    cache: bool = True,
    debug: bool = False,
    quiet: bool = False,
) -> "DataTree":
    """Run a study and return its cube, which is also written if `output` is given.

    `protocol` is a protocol file, the name of a shipped protocol, a dict, or data: a data file,
    an array, a list of arrays or a DataFrame. `methods` (names, entries, classes or functions)
    and the methods of the `plugins` files join the protocol's own; `only` keeps those labels
    alone; `overrides` are texts such as "system.dimension=4". With `workers=0` everything runs
    in this process, and `debug` also lets a method's exception through.
    """
    lists = {"methods": methods, "only": only, "plugins": plugins, "overrides": overrides}
    study = pipeline.load(protocol, **{name: listed(value) for name, value in lists.items()})
    if output is not None:
        check_output(Path(output), study)
    with pipeline.prepare(
        study, workers=workers, scheduler=scheduler, cache=cache, debug=debug, quiet=quiet
    ) as prepared:
        cube = prepared.run()
    if output is not None:
        keep(cube, Path(output))
    return cube


def check_output(path: Path, study: Study) -> None:
    """Raise, before any work, if `path` cannot be written or is one of the study's inputs."""
    inputs = [Path(study.document.source), *options_of(study.system.instance).values()]
    inputs += [source.path for source in study.registry.snapshot.values()]
    if any(isinstance(other, Path) and other.resolve() == path.resolve() for other in inputs):
        raise InputError(f"{path} is an input of this run. Write the result somewhere else.")
    check_writable(path)


def keep(cube: "DataTree", path: Path) -> None:
    """Write the cube. If the disk is full, try the temporary folder rather than lose it."""
    from harness.cube.storage import save

    try:
        save(cube, path)
    except (OSError, RuntimeError, InputError) as error:
        try:
            rescue = save(cube, unused_path(cube.attrs["name"], Path(tempfile.gettempdir())))
            mend = f"The cube is in {rescue} instead."
        except (OSError, RuntimeError, InputError):
            mend = "Free some space and repeat the command; tasks in the cache are not redone."
        raise InputError(
            f"{path} could not be written ({error}); is the disk full? {mend}"
        ) from error
