import numpy as np
import pytest

pytestmark = pytest.mark.studies

NOT_RUN = 6


def held_out(cube):
    """The chosen scores, and those at budget 128, both over 128 steps."""
    is_held_out = (cube.split == "heldout").values
    chosen, sweep = (
        group.to_dataset().isel(case=is_held_out).sel(horizon=128)
        for group in (cube, cube["sweep"])
    )
    return chosen, sweep.sel(budget=128)


def records(cube, direct, iterative):
    groups = (cube.status.sel(label=direct), cube["sweep"].status.sel(label=iterative))
    return sum(int((status != NOT_RUN).sum()) for status in groups)


def failures(scores, label):
    return np.isin(scores.status.sel(label=label, noise=0), [1, 2]).sum(axis=-1)


def test_lds(study, check):
    cube = study("lds_heldout")
    every_seed, last = held_out(cube)
    chosen = every_seed.sel(seed=0)
    clean = chosen.nrmse.sel(noise=0).median("case")
    centered = chosen.nrmse_centered.fillna(np.inf).median("case")
    classical = centered.sel(label=["dmd", "ridge_dmd", "total_dmd", "gd_dmd"]).min("label")
    optimized = classical / centered.sel(label="optimized_dmd")
    prior = centered.sel(label="dmd") / centered.sel(label="prior_dmd")
    figures = {
        "The article's records": records(
            cube,
            ["persistence", "dmd_pinv", "ridge_dmd", "total_dmd"],
            ["gd_dmd", "recurrence_squared", "recurrence_unsquared"],
        ),
        "`persistence`, clean": clean.sel(label="persistence"),
        "`ridge_dmd`, clean": clean.sel(label="ridge_dmd"),
        "`ridge_dmd`, failures": failures(chosen, "ridge_dmd"),
        "`gd_dmd_unsquared`, failures": failures(last, "gd_dmd_unsquared")[0],
        "`optimized_dmd`, gain over the classical four at 1%": optimized.sel(noise=0.01),
        "`optimized_dmd`, gain over the classical four at 5%": optimized.sel(noise=0.05),
        "`prior_dmd`, gain over `dmd` at 1%": prior.sel(noise=0.01),
        "`prior_dmd`, gain over `dmd` at 5%": prior.sel(noise=0.05),
    }
    errors = last.nrmse.median("case", skipna=False)
    kept = errors.sel(label="recurrence_whitening") / errors.sel(
        label="recurrence_whitening_untrained", seed=0
    )
    squared = last.nrmse.sel(label="recurrence_squared", noise=0).median("case")
    figures |= {
        "`recurrence_squared`, clean, median seed": squared.median(),
        "`recurrence_squared`, failures, worst seed": failures(last, "recurrence_squared").max(),
        "`recurrence_whitening` over its start, clean, worst seed": kept.sel(noise=0).max(),
        "`recurrence_whitening` over its start at 5%, worst seed": kept.sel(noise=0.05).max(),
        "`recurrence_whitening`, failures": (
            last.status.sel(label="recurrence_whitening") > 0
        ).sum(),
    }
    check("studies/lds.md", {name: float(value) for name, value in figures.items()})


def test_advection_diffusion(study, check):
    cube = study("advection_diffusion")
    chosen, last = held_out(cube)
    direct, adapted = (one.nrmse.median("case") for one in (chosen.sel(seed=0), last))
    gains = direct.sel(label="fourier_ls", noise=0.05) / direct.sel(noise=0.05)
    start = adapted.sel(label="fourier_identity", seed=0) / adapted.sel(label="fourier_pretrained")
    starts = ["fourier_identity", "fourier_random", "fourier_pretrained"]
    figures = {
        "The article's records": records(cube, ["persistence", "fourier_ls"], starts),
        "`fourier_ls`, clean": direct.sel(label="fourier_ls", noise=0),
        "`fourier_ls` at 5%": direct.sel(label="fourier_ls", noise=0.05),
        "The worst pretrained seed's gain over the identity, clean": start.sel(noise=0).min(),
        "The worst pretrained seed's gain over the identity at 5%": start.sel(noise=0.05).min(),
        "`fourier_ml`, gain over `fourier_ls` at 5%": gains.sel(label="fourier_ml"),
        "`fourier_ml`, failures": (cube.status.sel(label="fourier_ml", seed=0) > 0).sum(),
        "`advection_diffusion_fit`, gain at 5%": gains.sel(label="advection_diffusion_fit"),
        "The aliased speed, as read": study("advection_aliasing")
        .speed.sel(label="fourier_ls")
        .max(),
    }
    check("studies/advection-diffusion.md", {k: float(value) for k, value in figures.items()})
