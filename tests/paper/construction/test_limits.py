import re

import numpy as np
import pytest

import minwidth as mw


@pytest.mark.parametrize(
    ("target", "tolerance", "most"),
    [
        ("runge", 1e-3, 60),
        ("figure_eight", 1e-2, 1400),
        ("franke", 1e-2, 2200),
        ("ishigami", 5e-2, 20000),
    ],
)
def test_depth(target, tolerance, most):
    assert mw.construct(target, tolerance=tolerance).depth <= most


def test_a_task_too_deep_is_refused_with_a_tolerance_that_fits():
    with pytest.raises(mw.ToleranceMissed, match=r"about [\d,]+ layers") as refusal:
        mw.construct("franke", tolerance=1e-3, max_depth=3000)
    assert refusal.value.network is None
    advice = float(re.search(r"(\S+) would fit", str(refusal.value))[1])
    assert mw.construct("franke", tolerance=advice, max_depth=3000).depth <= 3000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tolerance": 1e-7}, "limit of 2,000,000"),
        ({"p": 12}, "float64 cannot represent"),
        ({"tolerance": 3e-3, "dtype": "float32"}, "float32 cannot represent"),
    ],
)
def test_a_task_out_of_reach_names_its_limit(options, words):
    with pytest.raises(mw.ToleranceMissed, match=words):
        mw.construct("franke", **options)


def test_the_depth_limit_counts_the_emulation():
    with pytest.raises(mw.ToleranceMissed, match="max_depth"):
        mw.construct("runge", "leaky_relu_0.2", 1e-2, max_depth=40)


def test_half_precision_is_unsupported():
    with pytest.raises(mw.Unsupported, match="float16"):
        mw.construct("runge", dtype="float16")


@pytest.mark.parametrize("inputs", [50, 400])
def test_many_inputs_are_refused_from_a_few_slopes(inputs):
    calls = []
    wide = mw.Target("wide", lambda x: calls.append(x.size) or np.sin(x.sum(axis=1)), inputs, 1)
    with pytest.raises(mw.ToleranceMissed, match=r"about 1e\d+ layers.*`fitted`"):
        mw.construct(wide)
    assert sum(calls) < 3e7
