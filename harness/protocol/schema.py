"""The keys of a protocol, with their types, defaults and limits."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
)

from harness.errors import InputError, unknown
from harness.metric import Statistic
from harness.options import expectation, option_fields
from harness.protocol.document import Document

MAX_STEPS = 1_000_000
MAX_SEEDS = 100


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) or hasattr(value, "shape") else [value]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("should list each value once")
    return values


OneOrMore = BeforeValidator(listed)
Distinct = AfterValidator(_distinct)
Steps = Annotated[int, Field(gt=0, le=MAX_STEPS)]
Seeds = Annotated[int, Field(gt=0, le=MAX_SEEDS)]
Levels = Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1), OneOrMore, Distinct]
Axis = Literal["problem", "noise", "seed"]
Label = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$")]


class _Keys(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Selector(_Keys):
    """How candidates are ranked on validation cases."""

    metric: str | None = Field(None, description="Default: the primary metric.")
    horizon: Steps | None = Field(None, description="Default: the whole horizon.")
    statistic: Statistic | None = Field(None, description="Default: the metric's own.")
    per: Annotated[tuple[Axis, ...], OneOrMore] = Field(
        ("problem", "noise", "seed"), description="Axes that get a choice of their own."
    )
    failures: Literal["worst", "first"] = Field(
        "worst", description="`first` prefers fewer failures to any score."
    )


class CheckpointSelector(Selector):
    """How the checkpoints of one fit are ranked."""

    per: Annotated[tuple[Literal["noise"], ...], OneOrMore] = Field(
        (), description="Each fit has its own choice; `noise` gives one for each level too."
    )
    budget: NonNegativeInt | None = Field(None, description="Default: the method's own.")
    noise: NonNegativeFloat | None = Field(
        None, description="Score at this level of context noise alone. Default: the study's."
    )


class Gate(_Keys):
    """A pass mark on the test cases: no failure, and a better score than the baseline."""

    baseline: str = Field(description="The label to beat.")
    metric: str | None = Field(None, description="Default: the primary metric.")
    statistic: Statistic | None = Field(None, description="Default: the metric's own.")
    ratio: PositiveFloat = Field(1.0, description="The baseline's score is scaled by this.")


class PluginEntry(_Keys):
    """A name, and beside it the plugin's options."""

    model_config = ConfigDict(extra="allow")
    name: Any

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return value if isinstance(value, dict | PluginEntry) else {"name": value}

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class MetricEntry(PluginEntry):
    label: Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")] | None = None


Choices = dict[str, Annotated[list[Any], Field(min_length=1), OneOrMore]]


class MethodEntry(PluginEntry):
    label: Label | None = Field(None, description="Default: the method's name.")
    select: Annotated[tuple[Choices, ...], OneOrMore] = Field(
        (), description="Values to try for each option, or a list of such grids."
    )
    selector: Selector = Selector()
    checkpoints: CheckpointSelector = CheckpointSelector()
    seeds: Seeds | None = None
    gate: Gate | None = None
    compare_with: Annotated[tuple[Label, ...], OneOrMore, Distinct] = Field(
        (), description="The labels of its controls, such as its untrained self."
    )
    optional: bool = Field(False, description="Leave out what does not suit the problem.")


class Protocol(_Keys):
    """A study: one system, and the methods to compare on it."""

    name: Label = "study"
    description: str = ""
    seed: NonNegativeInt = Field(0, description="Every random stream derives from it.")
    plugins: Annotated[tuple[Path, ...], OneOrMore] = ()
    system: PluginEntry
    context: Steps = Field(128, description="Observed steps in a case.")
    horizon: Steps = Field(128, description="Steps to forecast.")
    horizons: Annotated[tuple[Steps, ...], OneOrMore] = Field(
        (1, 16, 64), description="Further horizons to score at."
    )
    noise: Levels = Field((0.0,), description="Multiples of the system's noise scale.")
    noise_on: Literal["context", "training", "both"] = "context"
    metrics: Annotated[tuple[MetricEntry, ...], Field(min_length=1), OneOrMore]
    primary: str | None = Field(None, description="Default: the first metric.")
    seeds: Seeds = Field(3, description="Runs of each stochastic method.")
    budgets: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1), OneOrMore, Distinct] = (
        Field((0, 1, 2, 4, 8, 16, 32, 64, 128), description="Swept for iterative methods.")
    )
    fixed_budgets: Annotated[tuple[NonNegativeInt, ...], OneOrMore, Distinct] = Field(
        (), description="Budgets at which the results will be read. Any other is hindsight."
    )
    selector: Selector = Selector()
    time_limit: Annotated[float, Field(gt=0, le=1e6)] = Field(
        1800.0, description="Seconds that one task may take."
    )
    methods: Annotated[tuple[MethodEntry, ...], Field(min_length=1), OneOrMore]

    def noise_in(self, part: Literal["context", "training"], level: float) -> float:
        """The noise that this part of the data gets in a run at `level`."""
        return level if self.noise_on in (part, "both") else 0.0


_NESTED: dict[str, type[BaseModel]] = {
    "selector": Selector,
    "checkpoints": CheckpointSelector,
    "gate": Gate,
}
_ENTRIES: dict[str, type[BaseModel]] = {
    "method": MethodEntry,
    "metric": MetricEntry,
    "system": PluginEntry,
}
_MENDS = {
    "system": "Add one, such as `system: lds`.",
    "methods": "Add some, such as `methods: [persistence, dmd]`.",
    "metrics": "This system suggests none, so add some, such as `metrics: [nrmse]`.",
    "name": "Write each entry as a name, or as {name: ..., option: value}.",
    "noise": "Write levels as fractions in a list, such as [0, 0.05] for 0 and 5%.",
}


def check_option_names(kind: str, cls: type) -> None:
    """Refuse an option that a protocol could never set, since the harness would take the value."""
    keys = _ENTRIES[kind].model_fields
    for name in filter(keys.__contains__, option_fields(cls)):
        raise InputError(
            f"the option {name!r} of {cls.__name__} is named like a key of a {kind}'s entry in "
            f"a protocol ({', '.join(keys)}), so it would never get its value. Rename the option."
        )


def validate(document: Document, defaults: dict[str, Any]) -> Protocol:
    """The protocol, with the system's `defaults` filling in what the document leaves out."""
    data = {**defaults, **document.data}
    if isinstance(document.data.get("selector"), dict):
        data["selector"] = {**defaults.get("selector", {}), **document.data["selector"]}
    try:
        return Protocol.model_validate(data)
    except pydantic.ValidationError as error:
        raise _explain(error, document) from error


def _explain(error: pydantic.ValidationError, document: Document) -> InputError:
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    location = details["loc"]
    keys = [part for part in location if isinstance(part, str)] or ["the protocol"]
    if details["type"] in ("extra_forbidden", "invalid_key"):
        model = _NESTED.get(keys[-2], Protocol) if len(keys) > 1 else Protocol
        return document.error(location, unknown("key", location[-1], model.model_fields))
    complaint = "is missing." if details["type"] == "missing" else expectation(details)
    message = f"`{keys[-1]}` {complaint} {_MENDS.get(keys[-1], '')}"
    return document.error(location, message.strip())
