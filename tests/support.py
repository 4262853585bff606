"""What several test files share. The oracles use none of the package's own machinery."""

import os
import runpy
import signal
import sys
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import loky
import numpy as np
import torch

from minwidth.cli import main
from minwidth_activations import (
    clipped,
    exponential,
    gated,
    periodic,
    quadratic,
    rectifiers,
    squashing,
)

ROOT = Path(__file__).parents[1]
MINWIDTH = str(Path(sys.executable).with_name("minwidth"))
BUNDLED = {
    activation.name: activation
    for family in (rectifiers, exponential, gated, clipped, squashing, periodic, quadratic)
    for activation in family.minwidth_activations()
}
RELU_LIKE = [name for name, activation in BUNDLED.items() if callable(activation.emulation)] + [
    "abs"
]
UNSTABLE = ["blueprint_s", "build_s", "forward_ns", "forward_fused_ns", "time", "workers"]


def script(name):
    """The globals of scripts/NAME.py, which may import its neighbours."""
    with mock.patch.object(sys, "path", [str(ROOT / "scripts"), *sys.path]):
        return runpy.run_path(str(ROOT / f"scripts/{name}.py"))


def run_block(block, x):
    """A block's outputs, checking on the way that its bounds and its box hold."""
    h = np.pad(np.asarray(x, float), ((0, 0), (0, block.weights.shape[1] - np.shape(x)[1])))
    for weight, bias, bound in zip(block.weights, block.biases, block.bounds, strict=False):
        z = h @ weight.T + bias
        assert (np.abs(z) <= bound * (1 + 1e-6) + 1e-6).all()
        h = np.maximum(z, 0)
    y = h @ block.weights[-1].T + block.biases[-1]
    assert ((block.box[:, 0] - 1e-6 <= y) & (y <= block.box[:, 1] + 1e-6)).all()
    return y


def multiply_out(net, x, sigma=torch.relu):
    *hidden, (weight, bias) = net.layers()
    h = torch.tensor(x, dtype=weight.dtype)
    for w, b in hidden:
        h = sigma(h @ w.T + b)
    return (h @ weight.T + bias).numpy()


def uniform(target, count, seed=0):
    low, high = np.array(target.domain).T
    shape = (count, *target.tokens, target.d_in)
    return np.random.default_rng(seed).uniform(low, high, shape)


def relative_error(found, wanted, p=2):
    """That of the worst output."""
    misfit, spread = np.abs(found - wanted), np.abs(wanted - wanted.mean(axis=0))
    rows = tuple(range(wanted.ndim - 1))
    return (np.sum(misfit**p, rows) / np.sum(spread**p, rows)).max() ** (1 / p)


def plugin_text(**functions):
    """A plugin file with one activation for each name, given as an expression in z."""
    items = ", ".join(f"mw.Activation({k!r}, lambda z: {v})" for k, v in functions.items())
    return (
        "import os, time, torch\nimport minwidth as mw\n"
        f"@mw.hookimpl\ndef minwidth_activations():\n    return [{items}]\n"
    )


def as_a_command(arguments, log, forked_workers=False):
    """Run minwidth in this process as a shell would: in its own session, listening to Ctrl-C.

    Workers that are forked need not import torch again.
    """
    if forked_workers:
        loky.ProcessPoolExecutor = partial(loky.ProcessPoolExecutor, context=get_context("fork"))
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), sys.stderr.fileno())
    sys.exit(main(arguments))
