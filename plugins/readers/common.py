"""What every reader is told, and what it returns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt

from harness import Array, Grid, InputError

MAX_BYTES = 4_000_000_000
MAX_TEXT_BYTES = 500_000_000
MAX_LINES = 10_000_000
MAX_VALUES = 200_000_000
FEWEST_ROWS = 10

TIME_NAMES = frozenset({"time", "times", "date", "dates", "datetime", "timestamp", "zeit", "datum"})
TRAJECTORY_NAMES = frozenset(
    {"trajectory", "traj", "series", "run", "trial", "episode", "replicate", "experiment"}
    | {"subject", "member", "realization", "realisation", "ensemble", "batch", "unique", "item"}
)

Column = int | str


class Hints:
    """The options that settle how data are read. Each is worked out where it is left unset."""

    time: Literal[False] | Column | None = None
    dt: PositiveFloat | None = None
    assume_even: bool = False
    columns: list[Column] | Column | None = None
    trajectory: Literal[False] | Column | None = None
    missing: list[float] | float | None = None
    variable: list[str] | str | None = None
    axes: list[Literal["time", "channel", "trajectory", "x", "y", "z"]] | None = None
    mask: Any = None
    periodic: bool = False
    delimiter: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header: Literal[False] | PositiveInt | None = None
    empty_rows: Literal["skip", "missing"] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    encoding: str = "utf-8-sig"


@dataclass(eq=False)
class Data:
    """Trajectories, each (time, channel) at even steps, with NaN for whatever is missing."""

    trajectories: list[Array]
    channel_names: list[str] | None = None
    trajectory_names: list[str] | None = None
    grid: Grid | None = None
    dt: float = 1.0
    unit: str = "steps"
    notes: list[str] = field(default_factory=list)


def setting(option: str, value: object) -> str:
    """How to give an option, in the form that works for a data file and for a protocol."""
    assignment = f"system.{option}={value}"
    return f"--set '{assignment}'" if re.search(r"[^\w.=-]", assignment) else f"--set {assignment}"


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def words(name: object) -> list[str]:
    """The words of a name, in lower case: "sampleTime (s)" has sample, time and s."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def quoted(names: Iterable[object], most: int = 8) -> str:
    """Users' names for a message. `repr` keeps control characters off the terminal."""
    shown = [repr(str(name)[:40]) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def extent(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


def check_size(count: int, limit: int = MAX_VALUES, unit: str = "values") -> None:
    if count > limit:
        raise InputError(
            f"it holds {count:,} {unit}, and the limit is {limit:,}. "
            "Save a shorter span, or fewer channels."
        )


def no_rows() -> InputError:
    return InputError("it has no rows of data. Check that the export finished.")
