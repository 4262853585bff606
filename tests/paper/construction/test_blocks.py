"""Each building block against its definition. `run_block` also checks the neurons' bounds."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minwidth as mw
from minwidth.paper.construction.blueprint.blueprint import Strips
from minwidth.paper.construction.blueprint.decoder import Fold, decoder
from minwidth.paper.construction.blueprint.encoder import LINE_FILL, encoder, line_encoder
from minwidth.paper.construction.blueprint.lemma1 import lemma1, sweep
from minwidth.paper.construction.planning.sequences import feedback_for, sequence_codes
from support import run_block

generators = st.integers(0, 10**6).map(np.random.default_rng)


@given(generators, st.integers(1, 5))
def test_lemma_1(rng, width):
    a, c, b = rng.normal(size=width), rng.normal(size=width), rng.normal()
    c *= np.sign(a @ c)
    x = rng.uniform(-3, 2, (200, width))
    block = lemma1(a, b, c, [(-3, 2)] * width)
    assert block.weights.shape == (2, width, width)
    wanted = x - np.minimum(x @ a + b, 0)[:, None] / (a @ c) * c
    np.testing.assert_allclose(run_block(block, x), wanted, atol=1e-9)


def test_lemma_1_needs_its_hypothesis():
    with pytest.raises(mw.InputError, match="a·c > 0"):
        lemma1([1, 0], 0, [0, 1], [(0, 1)] * 2)


@given(generators, st.integers(2, 30))
def test_a_sweep_adds_the_interpolant(rng, count):
    knots = np.append(np.sort(rng.uniform(0, 0.99, count - 1)), 1)
    values = np.column_stack([np.zeros(count), rng.normal(size=count)])
    x = rng.random((200, 2))
    block = sweep(np.array([[0.0, 1], [0, 1]]), 0, knots, values)
    wanted = np.column_stack([0 * x[:, 0], x[:, 1] + np.interp(x[:, 0], knots, values[:, 1])])
    np.testing.assert_allclose(run_block(block, x), wanted, atol=1e-8)
    assert block.depth == count - 1


def cut_cube(rng, d_in):
    """Random strips, points outside their gaps, and each point's strip on each axis."""
    edges = [np.cumsum(np.append(0, rng.uniform(1, 2, rng.integers(1, 6)))) for _ in range(d_in)]
    strips = [Strips.cut(each / each[-1], 1e-2) for each in edges]
    x = rng.random((300, d_in))
    places = np.stack([np.searchsorted(s.gaps.ravel(), x[:, j]) for j, s in enumerate(strips)], 1)
    clear = (places % 2 == 0).all(axis=1)
    return strips, x[clear], places[clear] // 2


@given(generators, st.integers(1, 4), st.integers(0, 1))
def test_the_encoder_numbers_the_cells(rng, d_in, spare):
    strips, x, cells = cut_cube(rng, d_in)
    y = run_block(encoder(max(d_in + spare, 2), strips), x)
    numbers = np.ravel_multi_index(cells.T, [each.count for each in strips])
    np.testing.assert_allclose(y[:, 0], numbers, atol=1e-8)
    np.testing.assert_allclose(y[:, 1:], 0, atol=1e-8)


@given(generators, st.integers(2, 4))
def test_the_line_encoder_keeps_one_axis(rng, d_in):
    strips, x, cells = cut_cube(rng, d_in)
    y = run_block(line_encoder(d_in, dict(enumerate(strips[:-1])), d_in - 1), x)
    lines = np.ravel_multi_index(cells.T[:-1], [each.count for each in strips[:-1]])
    np.testing.assert_allclose(y[:, 0], lines + LINE_FILL * x[:, -1], atol=1e-8)


@given(generators, st.integers(2, 4), st.booleans())
def test_the_decoder_looks_up_vectors(rng, width, full):
    d_out, codes, rows = width - 1 + full, np.arange(20.0), 50
    values, box = rng.normal(size=(20, d_out)), np.outer(np.arange(width) == 0, [0.0, 19])
    rounded = int(rng.integers(d_out))
    fold = Fold(rounded, (rounded + 1) % d_out, rows) if full else None
    y = run_block(decoder(box, codes, values, fold), codes[:, None])[:, :d_out]
    allowed = 1e-8 + full * (np.arange(d_out) == rounded) * np.ptp(values, axis=0) / rows
    assert (np.abs(y - values) <= allowed).all()


@pytest.mark.parametrize("cells", [1, 3, 4, 7])
@pytest.mark.parametrize("causal", [True, False])
def test_sequence_codes_tell_apart_all_that_an_output_sees(cells, causal):
    every = np.array(list(itertools.product(range(cells), repeat=3)), float)
    codes = sequence_codes(every, feedback_for(cells, causal))
    assert len(np.unique(codes)) == (cells + cells**2 + cells**3 if causal else 3 * cells**3)
