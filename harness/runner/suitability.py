"""The checks that need a built problem, made before any method runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.errors import Unavailable, Unsuitable, describe
from harness.method import needs_fit
from harness.protocol.study import Arm, Entry, Study
from harness.runner.problems import Manifest


def suited(study: Study, problems: Sequence[Manifest], say: Callable[[str], None]) -> Study:
    """The study without the optional methods that do not suit. Raises for any other misfit."""
    document = study.document
    if not any(problem.sizes["test"] for problem in problems):
        raise document.error(("system",), "the system has no test cases. Ask it for some.")
    if any(study.protocol.noise) and not all(problem.has_noise_scale for problem in problems):
        message = "noise is scaled by training data, and the system has none. Set `noise: 0`."
        raise document.error(("noise",), message)
    entries = []
    for entry in study.entries:
        try:
            entries.append(_suited_entry(entry, problems))
        except Unsuitable as reason:
            if not entry.optional:
                message = f"{entry.label}: {reason}"
                raise document.error(("methods", entry.position), message) from reason
            say(f"Left out {entry.label}: {reason}")
    if not entries:
        raise document.error(("methods",), "no method suits this problem. Add one that does.")
    labels = {entry.label for entry in entries}
    for entry in entries:
        if entry.gate and entry.gate.baseline not in labels:
            message = f"the baseline {entry.gate.baseline!r} was left out. Choose another."
            raise document.error(("methods", entry.position, "gate"), message)
    _check_truth(study, problems)
    return replace(study, entries=tuple(entries))


def _suited_entry(entry: Entry, problems: Sequence[Manifest]) -> Entry:
    arms, reasons = [], []
    for arm in entry.arms:
        try:
            _check_arm(arm, problems)
            arms.append(arm)
        except Unsuitable as reason:
            reasons.append(reason)
        except Unavailable as reason:
            return replace(entry, unavailable=entry.unavailable or str(reason))
    if reasons and not (entry.optional and arms):
        raise reasons[0]
    entry = replace(entry, arms=tuple(arms))
    validated = [problem for problem in problems if problem.sizes["validation"]]
    lacking = [p.name for p in problems if p.sizes["test"] and p not in validated]
    if entry.has_choice and not validated:
        raise Unsuitable(
            "there are no validation cases to choose on. "
            "Fix its options and its `budget`, or ask the system for validation cases."
        )
    if entry.has_choice and lacking and "problem" in entry.selector.per:
        raise Unsuitable(
            f"the problem {lacking[0]!r} has no validation cases to choose on. "
            "Pool the problems with `selector: {per: [noise, seed]}`."
        )
    return entry


def _check_arm(arm: Arm, problems: Sequence[Manifest]) -> None:
    for method in {one.key: one.instance for one in arm.methods.values()}.values():
        for problem in problems:
            if needs_fit(method) and not problem.setting.longest_training:
                raise Unsuitable("it learns from training data, and the system has none.")
            try:
                method.check(problem.setting)
            except (Unsuitable, Unavailable):
                raise
            except Exception as error:
                raise Unsuitable(f"its `check` raised {describe(error)}") from error


def _check_truth(study: Study, problems: Sequence[Manifest]) -> None:
    criteria = [one for entry in study.entries for one in (entry.selector, entry.checkpoints)]
    for metric in [*study.metrics.values(), *(criterion.metric for criterion in criteria)]:
        for problem in problems:
            if missing := set(metric.instance.needs) - problem.truth:
                raise study.document.error(
                    ("metrics",),
                    f"the metric {metric.name!r} needs the true {min(missing)}, which the system "
                    f"{study.system.name!r} does not know. Remove the metric.",
                )
