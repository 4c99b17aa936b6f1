"""`harness cache`."""

from typing import Annotated

from typer import Option


def command(
    clear: Annotated[bool, Option("--clear", help="Delete every entry.")] = False,
) -> None:
    """Show the cache of finished tasks, or clear it."""
    from harness.runner.cache import Cache, cache_folder

    cache = Cache(cache_folder())
    entries, size = cache.clear() if clear else cache.usage()
    print(
        f"{cache.folder}: {entries:,} entries, {size / 1e6:,.1f} MB{', deleted' if clear else ''}."
    )
