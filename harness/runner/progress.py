"""Messages and the progress bar, on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


class Reporter:
    def __init__(self, quiet: bool, has_bar: bool = True) -> None:
        self.console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.quiet = quiet
        self.has_bar = (
            has_bar and not quiet and (self.console.is_terminal or self.console.is_jupyter)
        )

    def say(self, message: str) -> None:
        if not self.quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    @contextlib.contextmanager
    def bar(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yield the function that moves the bar on."""
        if not self.has_bar:
            yield lambda count: None
            return
        text = TextColumn("{task.description}", markup=False)
        columns = (text, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=self.console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(title, total=total)
            yield lambda count: bar.advance(task, count)
