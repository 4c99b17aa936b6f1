"""DMD on delay coordinates."""

from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from harness import Array, Setting

from ..numerics.subspace import principal
from .context_fit import ContextFit
from .needs import need_context


class HankelDMD(ContextFit):
    """Affine DMD on the top `rank` principal coordinates of `delays` stacked states.

    Delays reveal oscillations that the channels alone cannot carry, and average noise away. By
    default they span a quarter of the context, up to 32, and the rank is where the singular
    values meet the noise floor. It is fitted once.
    """

    citation = "Arbabi and Mezić (2017)"
    delays: PositiveInt | None = None
    rank: PositiveInt | None = None

    def check(self, setting: Setting) -> None:
        need_context(setting, (self.delays or 2) + 2)

    def extrapolate(self, states: Array, horizon: int) -> tuple[Array, Array]:
        from ..numerics import sliding

        cases, length, channels = states.shape
        delays = self.delays or min(max(2, length // 4), 32)
        stacked = sliding_window_view(states, delays, axis=1).mT.reshape(
            cases, -1, delays * channels
        )
        coordinates, basis, mean = principal(stacked, self.rank, denoise=self.rank is None)
        future, operators, _ = sliding.regress(coordinates, horizon)
        fitted = sliding.one_step(coordinates[:, :-1], operators)
        newest, offset = basis[..., -channels:], mean[..., -channels:]
        return future @ newest + offset, fitted @ newest + offset
