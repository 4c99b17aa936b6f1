"""The built-in methods."""

import harness

from . import (
    amortized_sindy,
    chronos,
    delay_regression,
    dmd,
    edmd,
    fb_dmd,
    fourier,
    fourier_adapter,
    hankel_dmd,
    integral_matching,
    naive,
    optimized_dmd,
    panda,
    parroting,
    prior_dmd,
    pydmd_adapter,
    pysindy_adapter,
    recurrence,
    sindy,
    whitening_recurrence,
)


@harness.hookimpl
def harness_methods() -> dict[str, type[harness.Method]]:
    return {
        "persistence": naive.Persistence,
        "context_mean": naive.ContextMean,
        "parroting": parroting.Parroting,
        "dmd": dmd.DMD,
        "ridge_dmd": dmd.RidgeDMD,
        "total_dmd": dmd.TotalDMD,
        "gd_dmd": dmd.GradientDescentDMD,
        "fb_dmd": fb_dmd.ForwardBackwardDMD,
        "edmd": edmd.EDMD,
        "hankel_dmd": hankel_dmd.HankelDMD,
        "optimized_dmd": optimized_dmd.OptimizedDMD,
        "prior_dmd": prior_dmd.PriorDMD,
        "recurrence": recurrence.Recurrence,
        "whitening_recurrence": whitening_recurrence.WhiteningRecurrence,
        "fourier_ls": fourier.FourierLeastSquares,
        "fourier_ml": fourier.FourierMaximumLikelihood,
        "fourier_adapter": fourier_adapter.FourierAdapter,
        "advection_diffusion_fit": fourier.AdvectionDiffusionFit,
        "sindy_strong": sindy.StrongSINDy,
        "sindy_weak": sindy.WeakSINDy,
        "sindy_weak_weighted": sindy.WeightedWeakSINDy,
        "sindy_ml": sindy.MaximumLikelihoodSINDy,
        "integral_matching": integral_matching.IntegralMatching,
        "nvar": delay_regression.NVAR,
        "sklearn": delay_regression.ScikitLearn,
        "pydmd": pydmd_adapter.PyDMD,
        "pysindy": pysindy_adapter.PySINDy,
        "chronos": chronos.Chronos,
        "panda": panda.Panda,
        "amortized_sindy": amortized_sindy.AmortizedSINDy,
    }
