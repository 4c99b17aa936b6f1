"""The spectral readout of a predicted trajectory."""

import numpy as np

from harness import Array, Metric, Outcome


class SpectralError(Metric):
    """Distance from the eigenvalues of the predicted trajectory to the true ones.

    An affine DMD is fitted to the forecast, and its rank is stored as `spectral_rank`. At full
    rank, its continuous-time eigenvalues (per unit time) are matched one-to-one with the truth,
    and the score is their mean distance. Below full rank the readout is unresolved: NaN.
    """

    kind = "whole"
    role = "resolution"
    needs = ("eigenvalues",)

    def companion(self, name: str) -> str:
        return f"{name.removesuffix('_error')}_rank"

    def score(self, outcome: Outcome) -> tuple[Array, Array]:
        from scipy.optimize import linear_sum_assignment

        from ..numerics import sliding

        errors, ranks = outcome.undefined(), outcome.undefined()
        _, steps, channels = outcome.forecast.shape
        finite = np.flatnonzero(outcome.squared_error.max(axis=1) < 1e100)
        if steps < channels + 2:
            return errors, ranks
        _, operators, ranks[finite] = sliding.regress(outcome.forecast[finite])
        is_full = ranks[finite] == channels + 1
        roots = np.linalg.eigvals(operators[is_full, 1:]).astype(complex)
        rates = np.log(roots + 1e-300) / outcome.dt
        truth = outcome.truth["eigenvalues"][finite[is_full]]
        for case, gaps in zip(
            finite[is_full], np.abs(rates[..., None] - truth[:, None]), strict=True
        ):
            errors[case] = gaps[linear_sum_assignment(gaps)].mean()
        return errors, ranks
