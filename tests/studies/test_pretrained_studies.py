import pytest

import harness

pytestmark = pytest.mark.studies


def test_lorenz63_pretrained(study, check):
    vpt = study("lorenz63_pretrained").vpt.sel(seed=0, noise=0).mean("case").to_series()
    labels = ["chronos_2_multivariate", "chronos_bolt_small", "parroting", "sindy_weak"]
    check("studies/lorenz63-pretrained.md", {f"`{label}`": vpt[label] for label in labels})


def test_amortized_equations(study, check):
    cube = study("amortized_equations")
    gates = harness.table(cube, "gates").set_index("label")
    ratios, history = gates.score / gates.baseline_score, harness.table(cube, "history")
    figures = {
        "No encoder, ratio to `persistence`": ratios["no_encoder"],
        "Chronos, ratio to `persistence`": ratios["chronos_encoder"],
        "`sindy_weak`, ratio to `persistence`": ratios["sindy_weak"],
        "Fits without a finite loss at epoch 400": (
            ~(history.query("step == 400").loss < float("inf"))
        ).sum(),
    }
    check("studies/amortized-equations.md", figures)
