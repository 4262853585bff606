import io

import numpy as np
import pytest
import torch

import minwidth as mw


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure.axes


def test_the_emulations_curves_are_the_chains():
    _, chains, _ = drawn(mw.plot.emulation(mw.Activation(r"$\oops$", torch.nn.GELU)))
    z, values = map(torch.as_tensor, chains.lines[2].get_data())
    torch.testing.assert_close(values, torch.nn.functional.gelu(4 * z) / 4)


@pytest.mark.parametrize("name", ["figure_eight", "franke", "lorenz"])
def test_every_gap_is_marked(name):
    net = mw.construct(name, tolerance=0.3)
    error = drawn(mw.plot.approximation(net, name))[2]
    marks = sum(len(lines.get_segments()) for lines in error.collections)
    assert marks == sum(map(len, net.origin.gaps[:2])) > 0


@pytest.mark.parametrize("name", ["franke", "complex_square"])
def test_the_square_ends_as_a_line_and_the_line_as_the_output(name):
    states = [np.array(panel.collections[0].get_offsets()) for panel in mw.plot.peeling(name).axes]
    line = states[4] - np.median(states[4], axis=0)
    assert np.quantile(np.abs(line[:, 1]), 0.9) < 1e-6 < np.ptp(line[:, 0])
    outputs = mw.construct(name, tolerance=0.25)(states[0]).numpy()
    np.testing.assert_allclose(states[-1][:, -1], outputs[:, -1], atol=1e-9)


def test_the_crossing_shows_a_witness():
    _, errors = drawn(mw.plot.crossing())
    assert errors.lines[-1].get_ydata()[0] >= 0.5
