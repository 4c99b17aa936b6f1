"""The `harness` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from harness.cli import cache, check, compare, list_, new, report, run, show
from harness.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help="Benchmark forecasters of dynamical systems.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(run.command)
app.command("show")(show.command)
app.command("compare")(compare.command)
app.command("report")(report.command)
app.command("list")(list_.command)
app.command("new")(new.command)
app.command("check")(check.command)
app.command("cache")(cache.command)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="harness")
    except InputError as error:
        if "--debug" in sys.argv:
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
