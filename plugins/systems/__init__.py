"""The built-in systems."""

import harness

from . import (
    advection_diffusion,
    dysts_flows,
    flows,
    kuramoto_sivashinsky,
    lds,
    quadratic_families,
    recording,
)


@harness.hookimpl
def harness_systems() -> dict[str, type[harness.System]]:
    return {
        "lds": lds.LDS,
        "advection_diffusion": advection_diffusion.AdvectionDiffusion,
        "lorenz63": flows.Lorenz63,
        "rossler": flows.Rossler,
        "lorenz96": flows.Lorenz96,
        "quadratic_families": quadratic_families.QuadraticFamilies,
        "kuramoto_sivashinsky": kuramoto_sivashinsky.KuramotoSivashinsky,
        "dysts": dysts_flows.Dysts,
        "recording": recording.Recording,
    }
