"""The built-in metrics."""

import harness

from . import chaos, equations, errors, readouts, spectral


@harness.hookimpl
def harness_metrics() -> dict[str, type[harness.Metric]]:
    return {
        "nrmse": errors.NRMSE,
        "nrmse_centered": errors.CenteredNRMSE,
        "scaled_rmse": errors.ScaledRMSE,
        "mse": errors.MSE,
        "context_scaled_mse": errors.ContextScaledMSE,
        "context_residual": errors.ContextResidual,
        "spectral_error": spectral.SpectralError,
        "speed": readouts.Speed,
        "diffusivity": readouts.Diffusivity,
        "vpt": chaos.ValidPredictionTime,
        "error_curve": chaos.ErrorCurve,
        "wasserstein": chaos.Wasserstein,
        "spectrum_distance": chaos.SpectrumDistance,
        "coefficient_error": equations.CoefficientError,
        "support_f1": equations.SupportF1,
        "parameter_error": equations.ParameterError,
    }
