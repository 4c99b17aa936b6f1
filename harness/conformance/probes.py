"""Small problems that a method is tried on."""

from dataclasses import dataclass

import numpy as np

from harness.errors import Unsuitable
from harness.method import Context, Method, Setting, Training
from harness.values import Array, Form, Grid

CASES = 6
HORIZON = 12
_DT = 0.05
_TRAINING = 8
_RANGES = ((2, 3), (0, 6), (0.5, 1.5))


@dataclass(frozen=True)
class Probe:
    """Slightly noisy waves that travel along the channels, each trajectory at its own pace."""

    channels: int
    context_length: int
    is_field: bool = False

    @property
    def setting(self) -> Setting:
        grid = Grid((self.channels,), (1.0,), periodic=True) if self.is_field else None
        length = self.context_length
        return Setting(_DT, length, HORIZON, self.channels, grid, 3 * length, has_form=True)

    def training(self, track: str) -> Training:
        setting = self.setting
        states = self._waves(_TRAINING, setting.longest_training, draw=0)
        return Training(
            states=list(states),
            dt=_DT,
            context_length=self.context_length,
            horizon=HORIZON,
            groups=np.arange(_TRAINING) // 2,
            grid=setting.grid,
            form=self._form() if track == "known_form" else None,
        )

    def context(self, draw: int, cases: Array | None = None, seed: int = 0) -> Context:
        """Some of the cases of one of two draws, 1 and 2, which differ in offset and scale."""
        cases = np.arange(CASES) if cases is None else cases
        states = self._waves(CASES, self.context_length, draw)
        return Context(states[cases], _DT, self.setting.grid, cases + 100 * draw + 1000 * seed)

    def _waves(self, count: int, steps: int, draw: int) -> Array:
        rng = np.random.default_rng(draw)
        pace, phase, size = (rng.uniform(low, high, (count, 1, 1)) for low, high in _RANGES)
        places = 2 * np.pi * np.arange(self.channels) / max(self.channels, 3)
        angles = places - pace * _DT * np.arange(steps)[:, None] + phase
        waves = size * (np.sin(angles) + 0.2 * np.sin(2 * angles))
        return (1 + 0.1 * draw) * waves + 0.1 * draw + 0.01 * rng.standard_normal(angles.shape)

    def _form(self) -> Form:
        """x_i' = pace (x_{i−1} − x_{i+1})."""
        powers = np.eye(self.channels, dtype=int)
        turning = np.roll(powers, 1, axis=0) - np.roll(powers, -1, axis=0)
        return Form(("pace",), powers, 0.0 * turning, 1.0 * turning[None])


def suitable(method: Method) -> list[Probe]:
    """The probes that the method accepts, in the first family where it accepts any."""
    reasons = []
    for length in (128, 1024):
        for family in ([Probe(3, length), Probe(1, length)], [Probe(32, length, is_field=True)]):
            accepted = []
            for probe in family:
                try:
                    method.check(probe.setting)
                    accepted.append(probe)
                except Unsuitable as reason:
                    reasons.append(reason)
            if accepted:
                return accepted
    raise Unsuitable(f"it accepts none of the problems that this check has: {reasons[0]}")
