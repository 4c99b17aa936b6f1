"""The one way that loops are compiled here."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs

import harness

_source_digest = functools.cache(harness.source_digest)


def kernel(function: Callable[..., Any] | None = None, /, *, reorder: bool = True) -> Any:
    """Compile with numba, and cache under a hash of the module and all that it imports.

    numba's own cache misses edits to a callee in another file. Sums may be reordered, which
    lets them use vector instructions; NaN keeps its meaning, which full `fastmath` would drop.
    """
    if function is None:
        return functools.partial(kernel, reorder=reorder)
    flags = {"contract", "reassoc"} if reorder else {"contract"}
    compile_ = functools.partial(numba.njit, nogil=True, error_model="numpy", fastmath=flags)
    configured = numba.config.CACHE_DIR
    root = Path(configured or platformdirs.user_cache_dir("forecast-harness")) / "compiled"
    numba.config.CACHE_DIR = str(root / _source_digest(function.__module__))
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # There is no writable folder at all.
        return compile_()(function)
    finally:
        numba.config.CACHE_DIR = configured
