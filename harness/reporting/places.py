"""The words for a measure, a split and a noise level. They always say where the noise fell."""

from harness.analysis.scores import Measure
from harness.reporting.formats import percent


def described(measure: Measure) -> str:
    better = "" if measure.direction == "none" else f" ({measure.direction} is better)"
    if measure.budget is None:
        return f"{measure}{better}"
    return f"{measure}{better} at budget {measure.budget} ({measure.budget_from})"


def noise_name(noise_on: str) -> str:
    return f"{noise_on.replace('both', 'context and training')} noise"


def noise_title(noise: float, noise_on: str) -> str:
    return f"{noise_name(noise_on)} {percent(noise)}" if noise else "no added noise"


def place(split: str, noise: float, noise_on: str) -> str:
    return f"{split}, {noise_title(noise, noise_on)}"
