"""Direct fits of one multiplier to each Fourier mode of a periodic field."""

import numpy as np
from pydantic import PositiveInt

from harness import Array, Context, Forecast, Method, Setting, Unsuitable

from ..numerics.fourier import Modes
from .needs import need_context

_STEPS = 6
# Growth is weighed by what it would do this many steps on. The real horizon would make the first
# steps of a forecast depend on its length.
_REACH = 128
# A misfit below this share of a mode's power is rounding.
_EXACT = 1e-20


class FourierMethod(Method):
    """Multiplies each of the wavenumbers 0 to `modes` − 1 by its own complex number."""

    modes: PositiveInt = 7

    def check(self, setting: Setting) -> None:
        grid = setting.grid
        if grid is None or not grid.periodic or len(grid.shape) != 1 or grid.mask is not None:
            raise Unsuitable(
                "it needs a field on a periodic 1-D grid with no mask, and this problem has none. "
                "Remove the method or, if a recording is periodic, give it `periodic: true`."
            )
        if 2 * self.modes > grid.shape[0] + 1:
            raise Unsuitable(f"{grid.shape[0]} points cannot carry {self.modes} `modes`.")
        need_context(setting, 2)

    def propagator(self, field: Modes) -> tuple[Array, Array, Array]:
        """The modes to start from, their multipliers, and the gain of the remainder."""
        raise NotImplementedError

    def forecast(self, context: Context, horizon: int) -> Forecast:
        field = Modes.of(context.states, self.modes)
        start, multipliers, rest_gain = self.propagator(field)
        diagnostics = {
            "residual": field.residual(multipliers, rest_gain),
            "multipliers": multipliers,
            "mode_power": field.power() * field.excited(),
        }
        return Forecast(field.roll_out(start, multipliers, rest_gain, horizon), diagnostics)


class FourierLeastSquares(FourierMethod):
    """The least-squares multiplier of each excited mode, rolled out from the last frame."""

    def propagator(self, field: Modes) -> tuple[Array, Array, Array]:
        return field.low[:, -1], field.least_squares(), np.zeros(len(field.low))


class FourierMaximumLikelihood(FourierMethod):
    """The most likely a·exp(st) for each mode, over the whole context.

    It forecasts from the fitted amplitude. A mode that does not stand out from its noise is
    left out, since its rate would be arbitrary, and it grows only on strong evidence,
    which two frames never are.
    """

    def propagator(self, field: Modes) -> tuple[Array, Array, Array]:
        curve = self.curve(field)
        multipliers = np.where(curve.kept, np.exp(curve.rate), 0)
        return curve.values[:, -1], multipliers, np.zeros(len(field.low))

    def curve(self, field: Modes) -> "_Curve":
        rate = np.log(field.least_squares() + 1e-30)
        # Noise shrinks a least-squares multiplier, so its phase alone may be the better start.
        curve = _Curve(field, rate).or_better(1j * rate.imag)
        for _ in range(_STEPS):
            curve = curve.or_better(curve.rate + curve.step)
        return curve.without_doubtful_growth()


class AdvectionDiffusionFit(FourierMaximumLikelihood):
    """`fourier_ml` with the rates tied across modes, as s = −νκ² − icκ.

    Of the speeds that the samples cannot tell apart, it takes the slowest.
    """

    track = "known_form"

    def curve(self, field: Modes) -> "_Curve":
        free, k = super().curve(field), np.arange(self.modes)
        weights = free.information * free.kept
        lowest = np.maximum(np.argmax(free.kept & (k > 0), axis=1), min(1, self.modes - 1))
        turn = free.rate.imag[np.arange(len(lowest)), lowest] / np.maximum(lowest, 1)
        wraps = np.round((turn[:, None] * k - free.rate.imag) / (2 * np.pi))
        rate = free.rate + 2j * np.pi * wraps
        for _ in range(_STEPS):
            decay = _slope(rate.real, k**2, weights)
            curve = _Curve(field, decay * k**2 + 1j * _slope(rate.imag, k, weights) * k)
            rate, weights = curve.rate + curve.step, curve.information
        curve = curve.without_doubtful_growth(jointly=True)
        curve.kept = field.excited()
        return curve


def _slope(values: Array, along: Array, weights: Array) -> Array:
    return ((weights * values) @ along / (weights @ along**2 + 1e-300))[:, None]


class _Curve:
    """The best a·exp(st) at given rates s (case, mode), and the Gauss-Newton step from there."""

    def __init__(self, field: Modes, rate: Array) -> None:
        self.field, self.rate = field, rate
        length = field.low.shape[1]
        times = np.arange(length)[:, None]
        wave = np.exp(times * rate[:, None])
        weight = np.square(np.abs(wave))
        total = weight.sum(axis=1, keepdims=True)
        self.values = wave * (wave.conj() * field.low).sum(axis=1, keepdims=True) / total
        residual = field.low - self.values
        slope = self.values * (times - (times * weight).sum(axis=1, keepdims=True) / total)
        self.cost = np.square(np.abs(residual)).sum(axis=1)
        self.information = np.square(np.abs(slope)).sum(axis=1)
        self.step = (slope.conj() * residual).sum(axis=1) / (self.information + 1e-300)
        explained = np.square(np.abs(self.values)).sum(axis=1)
        self.kept = field.excited() & (explained > 5 * np.log(length) * self.cost / length)

    def or_better(self, rate: Array) -> "_Curve":
        is_better = _Curve(self.field, rate).cost < self.cost
        return _Curve(self.field, np.where(is_better, rate, self.rate))

    def without_doubtful_growth(self, jointly: bool = False) -> "_Curve":
        """Growth is kept where its likelihood ratio outweighs the squared error that it risks.

        A steep rise fits the noise of the last few frames, and then swamps the forecast.
        `jointly` makes one choice for all the modes of a case.
        """
        length, modes = self.field.low.shape[1:]
        growth = self.rate.real.clip(min=0)
        level = _Curve(self.field, self.rate - growth)
        # Two numbers were fitted, and the mean's noise has no imaginary part.
        freedom = (length - 2) * np.where(np.arange(modes) > 0, 1, 0.5)
        evidence = freedom * np.log((level.cost + 1e-300) / (self.cost + 1e-300))
        is_exact = self.cost < _EXACT * np.square(np.abs(self.values)).sum(axis=1)
        evidence[is_exact & (freedom > 0)] = np.inf
        if jointly:
            evidence = evidence.sum(axis=1, keepdims=True, where=self.field.excited())
            growth = growth.max(axis=1, keepdims=True)
        is_real = evidence > 2 * np.log(length) + 2 * _REACH * growth
        return _Curve(self.field, np.where(is_real, self.rate, level.rate))
