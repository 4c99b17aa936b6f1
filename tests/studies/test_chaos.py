import numpy as np
import pytest

import harness
from manual import rows
from support import ROOT

pytestmark = pytest.mark.studies

OTHER_SYSTEMS = {
    "Lorenz63 at (10.37, 28.61, 2.713)": "name: lorenz63, sigma: 10.37, rho: 28.61, beta: 2.713",
    "Rössler": "name: rossler",
    "Lorenz96": "name: lorenz96",
}


def mean(cube, name="vpt"):
    return cube[name].sel(seed=0).mean("case", skipna=False)


def largest_departure(vpt):
    """From the published values, in units of their spread."""
    departures = []
    for label, *cells, spread in rows(ROOT / "docs/studies/lorenz63.md", "The published table"):
        gaps = vpt.sel(label=label.strip("`")).values - [float(cell) for cell in cells]
        departures.extend(np.abs(gaps) / float(spread.strip("±")))
    assert len(departures) == 16
    return max(departures)


def test_lorenz63(study, check):
    cube = study("lorenz63_noise")
    vpt, chosen = mean(cube), mean(study("lorenz63_selection")).sel(noise=0.05)
    parameters = mean(cube, "parameter_error").sel(label="integral_matching")
    noisiest = vpt.sel(noise=0.05)
    figures = {
        "Largest departure from the published 16, in spreads": largest_departure(vpt),
        "`integral_matching`, parameter error, clean": parameters.sel(noise=0),
        "`integral_matching`, parameter error at 5%": parameters.sel(noise=0.05),
        "Lead of the weak form at 5%": noisiest.loc["sindy_weak"] - noisiest.loc["sindy_strong"],
        "The same, with selected options": chosen.loc["sindy_weak"] - chosen.loc["sindy_strong"],
        "`sindy_ml` at 1%": vpt.sel(label="sindy_ml", noise=0.01),
        "`sindy_ml` at 5%": noisiest.loc["sindy_ml"],
        "`sindy_ml`, lowest `support_f1`": cube.support_f1.sel(label="sindy_ml").min(),
    }
    for name, system in OTHER_SYSTEMS.items():
        protocol = {"system": "lorenz63", "methods": ["sindy_weak", "sindy_ml"]}
        weak, likeliest = mean(study(protocol, f"system={{{system}}}", "noise=[0.01, 0.05]"))
        print(f"\n{name}: weak {weak.values}, likeliest {likeliest.values}", end="")
        figures[f"{name}: smaller lead of `sindy_ml` at 1% and 5%"] = (likeliest - weak).min()
    check("studies/lorenz63.md", {name: float(value) for name, value in figures.items()})


def test_chaos_suite(study, check):
    cube = study("chaos_suite")
    ranks = harness.show(cube).set_index(["noise", "label"]).mean_rank
    figures = {
        "Flows": len(set(cube.problem.values)),
        "`sindy_weak`, mean rank, clean": ranks[0, "sindy_weak"],
        "`nvar`, mean rank at 1%": ranks[0.01, "nvar"],
        "`parroting`, mean rank at 1%": ranks[0.01, "parroting"],
        "`persistence`, mean rank at 1%": ranks[0.01, "persistence"],
    }
    check("studies/chaos-suite.md", figures)
