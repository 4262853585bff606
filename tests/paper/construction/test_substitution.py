import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import minwidth as mw
from minwidth.paper.construction.design import find_design
from minwidth.paper.construction.substitution import substitute
from minwidth.problem.task import Task

pairs = st.tuples(st.floats(-1.5, 1.5), st.floats(-1, 1))


@pytest.fixture(scope="module")
def blueprint():
    return find_design(Task(mw.targets()["runge"], 0.2)).blueprint


def forward(weights, biases, sigma):
    h = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        h = sigma(torch.tensor(h @ weight.T + bias)).numpy()
    return h @ weights[-1].T + biases[-1]


@given(st.lists(pairs, min_size=2, max_size=5).map(mw.Chain))
def test_merging_maps_equals_running_any_chain_in_place_of_relu(blueprint, chain):
    stack, block = substitute(blueprint, lambda bound: chain, None, "float64"), blueprint.block
    wanted = forward(block.weights, block.biases, lambda z: chain(torch.tanh, z))
    np.testing.assert_allclose(forward(stack.weights, stack.biases, torch.tanh), wanted, atol=1e-7)
    assert stack.weights.shape == (block.depth * chain.depth + 1, 2, 2)


def test_a_hand_written_chain_may_deepen_with_its_bound():
    def folds(level, bound):
        """|z + c| − c halves what lies below 0, so |z| emulates ReLU too."""
        cuts = [bound / 2**k for k in range(1, level + 2 + int(np.log2(bound)))]
        steps = np.diff([0, *cuts, 0])
        return mw.Chain([(1, step) for step in steps])

    row = mw.run(mw.Activation("abs", torch.abs, folds), "runge", 1e-2).iloc[0]
    assert (row["status"], row["emulation_kind"], row["width"]) == ("ok", "custom", 2)
