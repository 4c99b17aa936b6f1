import json
import pickle
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import harness
from harness import Context, Training
from harness.results import Status
from harness_plugins.methods.amortized_sindy import AmortizedSINDy
from harness_plugins.methods.panda import Panda
from harness_plugins.numerics import monomials, taylor
from support import run, small

SMALL = {"width": 16, "epochs": 4, "warmup": 1, "validate_every": 2}


def rotations(count, seed):
    rate, phase = np.random.default_rng(seed).uniform([2, 0], [8, 7], (count, 2)).T[..., None]
    angle = phase + rate * 0.01 * np.arange(73)
    return np.stack([3 + 2 * np.cos(angle), np.sin(angle)], axis=2)


def fit(states, **options):
    method = AmortizedSINDy(**SMALL | options)
    training = Training(list(states), 0.01, 65, 8, np.arange(len(states)))
    return method, list(method.fit(training, np.random.default_rng(0)))


@pytest.mark.parametrize(("residual", "mmd"), [("strong", False), ("weak", True)])
def test_it_learns_to_forecast_rotations_that_it_has_not_seen(residual, mmd):
    settings = {"epochs": 100, "warmup": 80, "learning_rate": 0.01}
    method, _ = fit(rotations(64, 0), residual=residual, mmd=mmd, **settings)
    context, future = np.split(rotations(32, 1), [65], axis=1)
    error = method.forecast(Context(context, 0.01), 8).states - future
    assert np.square(error).mean() < 0.25 * np.square(context[:, -1:] - future).mean()


def test_the_reported_equation_gives_the_forecast():
    method, _ = fit(rotations(8, 0))
    context = rotations(3, 1)[:, :65]
    result = method.forecast(Context(context, 0.01), 8)
    powers, coefficients = monomials.powers_up_to(2, 2), result.equations.coefficients
    assert result.equations.terms == ("1", "x0", "x1", "x0^2", "x0 x1", "x1^2")
    expected = taylor.integrate(powers, coefficients, context[:, -1], 0.01, 8)
    assert_allclose(result.states, expected, atol=1e-7)


def test_forecasting_changes_no_weight_and_solves_no_regression(random_panda, monkeypatch):
    method, _ = fit(rotations(8, 0), encoder="panda", model=random_panda)
    context, encoder = rotations(3, 1)[:, :65], Panda(model=random_panda)
    before, embedding = pickle.dumps(method), encoder.embed(context)
    calls = set()
    sys.setprofile(
        lambda frame, event, function: calls.add(
            getattr(function, "__name__", "") if event == "c_call" else frame.f_code.co_name
        )
    )
    try:
        result = method.forecast(Context(context, 0.01), 8)
    finally:
        sys.setprofile(None)
    solvers = {"lstsq", "solve", "pinv", "inv", "svd", "qr", "cholesky", "minimize", "fit"}
    solvers |= {f"linalg_{name}" for name in solvers} | {"backward", "run_backward", "adam"}
    assert {"gru", "einsum"} <= calls
    assert not calls & solvers
    assert np.isfinite(result.states).all()
    assert pickle.dumps(method) == before
    assert_array_equal(encoder.embed(context), embedding)


def test_training_goes_on_to_the_last_epoch_through_diverging_rollouts():
    _, checkpoints = fit(rotations(16, 0), learning_rate=1.0, epochs=20, warmup=0, mmd=True)
    assert sum(one.history["diverged_rollouts"] for one in checkpoints) > 0
    assert all(one.eligible and np.isfinite(one.history["loss"]) for one in checkpoints)
    assert checkpoints[-1].step == 20


def test_the_losses_follow_their_schedule():
    _, (warm, _, last) = fit(rotations(8, 0), epochs=3, validate_every=1, mmd=True)
    shared = {"support": 5e-4, "size": 1e-6, "disagreement": 1e-3}
    late = {"residual": 0.01, "rollout": 1, "mmd": 0.05}
    for history, weights in [(warm.history, {"residual": 0.1}), (last.history, late)]:
        expected = sum(weight * history[name] for name, weight in (weights | shared).items())
        assert history["loss"] == pytest.approx(expected)
    steps = [AmortizedSINDy()._steps(epoch, 32) for epoch in (1, 100, 101, 250, 400)]
    assert steps == [0, 0, 1, 16, 32]


def test_no_window_crosses_a_join_and_short_trajectories_are_left_out():
    whole = rotations(2, 0)
    padded = [np.vstack([whole[0], np.full((72, 2), np.nan)]), np.full((72, 2), np.nan), whole[1]]
    assert fit(padded)[1][-1].history == fit(whole)[1][-1].history


def test_a_fit_follows_its_own_stream_and_leaves_the_global_one_alone():
    histories = []
    for seed in (0, 1):
        before = torch.manual_seed(seed).get_state()
        histories.append(fit(rotations(8, 0))[1][-1].history)
        assert torch.equal(torch.get_rng_state(), before)
    assert histories[0] == histories[1]


def test_the_embedding_reaches_the_forecast(random_panda):
    method, _ = fit(rotations(8, 0), encoder="panda", model=random_panda)
    context = Context(rotations(3, 1)[:, :65], 0.01)
    before, method.table_seed = method.forecast(context, 8).states, 1
    with pytest.warns(UserWarning, match="seed 1"):
        assert not np.allclose(method.forecast(context, 8).states, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "some/name"}, "Set `encoder`"), ({}, "33 rows"), ({"examples": 10**6}, "limit")],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(harness.InputError, match=message):
        run(small({"name": "amortized_sindy", **options}))


def test_in_the_study_arms_compete_and_each_encoder_has_a_gate(random_chronos_2, tmp_path):
    changes = [f"system.{part}_groups=1" for part in ("training", "validation", "heldout")]
    changes += [f"methods.{at}.{key}={value}" for at in (2, 3) for key, value in SMALL.items()]
    changes += [f"methods.3.model={random_chronos_2}", f"methods.4.model={tmp_path}", "seed=9"]
    cube = run("amortized_equations", overrides=changes)
    tracks = dict(zip(cube["label"].values, cube["track"].values, strict=True))
    assert (tracks["no_encoder"], tracks["chronos_encoder"]) == ("data", "pretrained")
    assert (cube["status"].sel(label="panda_encoder") == Status.unavailable).all()
    gates = harness.table(cube, "gates").set_index("label")
    assert gates.loc["panda_encoder", "verdict"] == "unavailable"
    for label in ("no_encoder", "chronos_encoder"):
        arms = harness.table(cube, "validation").query("label == @label")
        assert len({tuple(json.loads(arm).values()) for arm in arms["selected"]}) == 4
        assert arms["score"][arms["chosen"]].item() == arms["score"].min()
        scores = cube["summed_scaled_mse"].sel(horizon=32).mean("case")
        has_passed = scores.sel(label=label) < scores.sel(label="persistence")
        assert gates.loc[label, "verdict"] == ("passed" if has_passed else "failed")
