import numpy as np
import pytest
from numpy.testing import assert_allclose

import harness
from support import forecast, run, small

pydmd = pytest.importorskip("pydmd")


@pytest.mark.parametrize(
    "model",
    [
        "DMD",
        {"class": "HankelDMD", "d": 4, "svd_rank": 2, "exact": True},
        {"class": "BOPDMD", "svd_rank": 2},
        {"class": "RDMD", "svd_rank": 2},
        pydmd.DMD(svd_rank=2, exact=True),
    ],
)
def test_a_pydmd_model_continues_a_spiral(model):
    path = np.exp((0.3j - 0.01) * np.arange(80))
    states = np.c_[path.real, path.imag] @ np.random.default_rng(0).normal(size=(2, 12))
    assert_allclose(forecast("pydmd", [states[:60]], 20, model=model)[0], states[60:], atol=1e-6)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"name": "pydmd", "model": "BOPDND"}, "Did you mean 'BOPDMD'"),
        ({"name": "pydmd", "model": {"class": "DMD", "rank": 2}}, "unexpected keyword"),
        ({"name": "sindy_strong", "optimizer": {"threshold": 1}}, "names no class"),
    ],
)
def test_a_bad_model_is_refused_before_the_run(entry, words):
    with pytest.raises(harness.InputError, match=words):
        run(small(entry))
