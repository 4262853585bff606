"""The two implementations of the step, against each other and against torch.func."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.methods.fitted.prepared import CompiledSteps, prepared, torch_steps, workspace
from minwidth.methods.fitted.runs import Points, Runs, Shape
from minwidth.methods.fitted.start import starts
from minwidth.methods.working_form import working_form
from support import BUNDLED

SHAPE = Shape(2, 3, 3, 2)
X = np.random.default_rng(0).uniform(-1.7, 1.7, (2, 64))
POINTS = Points(X, np.stack([np.sin(X[0] + X[1]), X[0] * X[1]]), np.full(64, 1 / 64))


def begun(name):
    ready = prepared(BUNDLED[name], working_form(BUNDLED[name]))
    weights = starts(ready.curve, SHAPE, POINTS, 3, np.random.default_rng(1))
    return ready, torch_steps(ready.activation, ready.form), Runs.of(SHAPE, weights, ready.own)


@pytest.mark.parametrize(
    ("name", "p"), [("gelu", 2), ("sin", 4), ("relu2", 2), ("tanh", 1.5), ("snake", 2)]
)
def test_the_kernel_takes_the_steps_of_torch(name, p):
    (ready, reference, runs), points = begun(name), replace(POINTS, p=p)
    fast, slow = ready.steps(runs, points, 4), reference(runs, points, 4)
    np.testing.assert_allclose(fast.errors, slow.errors, rtol=5e-3)
    np.testing.assert_allclose(fast.damping, slow.damping)
    assert np.abs(fast.errors / reference(runs, points, 0).errors - 1).max() > 0.02


def test_the_jacobian_is_that_of_autograd():
    ready, reference, runs = begun("gelu")
    form, rows, x = ready.form, torch.tensor(runs.weights[:1]), torch.tensor(X)
    found, frames = reference.jacobian(SHAPE, rows, x)

    def outputs(step):
        h = x
        for k, (affine, change) in enumerate(
            zip(SHAPE.maps(rows[0]), SHAPE.maps(step), strict=True)
        ):
            if k:
                h = (
                    torch.nn.functional.gelu(form.centre + form.unit * h) - form.value
                ) / form.height
            h = (affine + change @ frames[k][0]) @ torch.cat([h, torch.ones_like(h[:1])])
        return h

    wanted = torch.func.jacrev(outputs)(torch.zeros_like(rows[0])).permute(2, 0, 1)
    torch.testing.assert_close(found[0], wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", BUNDLED)
def test_every_bundled_function_is_on_the_fast_path(name):
    assert isinstance(prepared(BUNDLED[name], working_form(BUNDLED[name])).steps, CompiledSteps)


def test_a_function_with_no_table_still_fits(monkeypatch):
    monkeypatch.setattr("minwidth.methods.working_form._FITS", 1)  # each takes half a second
    rough = mw.Activation("rough", lambda z: torch.tanh(z) + 1e-3 * torch.sin(1e5 * z) / 1e2)
    net = mw.fit("runge", rough, depth=3, budget=60)
    assert mw.measure(net, "runge").error < 1


def test_the_workspace_at_eight_inputs_and_depth_16_is_far_under_a_gigabyte():
    points = Points(np.zeros((8, 8192)), np.zeros((1, 8192)), np.zeros(8192))
    states, slopes, work, *rest = workspace(Shape(8, 8, 16, 1), points)
    assert sum(array.nbytes for array in (states, slopes, *work, *rest)) < 2**28
