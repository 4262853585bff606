"""The fit's step beside optimistix and torch-levenberg-marquardt, from the same starts.

Standard problems with GELU in its standard form, at the minimum width and depth 6, on 256 points,
in float64 and on one core. It needs those two packages and a quiet machine, and writes
results/fit_peers.csv. Run: taskset -c 0 python scripts/fit_peers.py
"""

import time
from functools import cache

import jax
import lineax
import numpy as np
import optimistix
import pandas as pd
import torch
import torch_levenberg_marquardt as torch_lm
from publishing import publish

import minwidth as mw
from minwidth.methods.fitted.prepared import prepared
from minwidth.methods.fitted.runs import Points, Runs, Shape
from minwidth.methods.fitted.start import starts
from minwidth.methods.fitted.units import Units
from minwidth.methods.working_form import standardised, working_form
from minwidth.network.stack import from_maps
from minwidth.network.threads import one_thread
from minwidth.plugins.columns import digits_of
from minwidth.problem.arrays import Stream
from minwidth.problem.task import Task
from minwidth_activations.problems import minwidth_problems

jax.config.update("jax_enable_x64", True)
#: No published score and no tuning uses this seed.
PROBLEMS, SEED, STEPS = 100, 7, 108
GELU = mw.activations()["gelu"]
READY = prepared(GELU, working_form(GELU))


def ours(start: Runs, points: Points) -> tuple[np.ndarray, int]:
    return READY.steps(start, points, STEPS).weights[0], STEPS


def with_torch_lm(start: Runs, points: Points) -> tuple[np.ndarray, int]:
    sigma = standardised(GELU).module(torch.float64)
    model = from_maps(start.shape.maps(start.weights[0]), sigma, torch.float64).requires_grad_()
    module = torch_lm.training.LevenbergMarquardtModule(model, torch_lm.loss.MSELoss())
    x, y = torch.tensor(points.x.T), torch.tensor(points.y.T)
    for _ in range(STEPS):
        module.training_step(x, y)
    maps = [torch.column_stack([each.weight, each.bias]).flatten() for each in model[::2]]
    return torch.cat(maps).numpy(force=True), STEPS


@cache
def jitted(shape: Shape):
    """The normal equations by Cholesky's method are its fastest linear solver here."""
    form = READY.form

    def misfit(weights, data):
        h, y = data
        for k, affine in enumerate(shape.maps(weights)):
            if k:
                h = (jax.nn.gelu(form.centre + form.unit * h, False) - form.value) / form.height
            h = affine[:, :-1] @ h + affine[:, -1:]
        return h - y

    solver = optimistix.LevenbergMarquardt(0, 0, linear_solver=lineax.Normal(lineax.Cholesky()))

    def solve(weights, data):
        found = optimistix.least_squares(
            misfit, solver, weights, data, max_steps=STEPS, throw=False
        )
        return found.value, found.stats["num_steps"]

    return jax.jit(solve)


def with_optimistix(start: Runs, points: Points) -> tuple[np.ndarray, int]:
    weights, steps = jitted(start.shape)(start.weights[0], (points.x, points.y))
    return np.array(weights), int(steps)


OPTIMISERS = {
    "minwidth": ours,
    "optimistix": with_optimistix,
    "torch-levenberg-marquardt": with_torch_lm,
}


def rows_of(number: int):
    families = minwidth_problems()
    task = Task(families[number % len(families)].problem(SEED, number // len(families)))
    units, shape = Units(task, number), Shape(task.target.d_in, task.width, 6, task.target.d_out)
    points = units.points(256, Stream.FIT, 2.0)
    weights = starts(READY.curve, shape, points, 1, np.random.default_rng(number))
    start = Runs.of(shape, weights, READY.own)
    for name, optimise in OPTIMISERS.items():
        if number < 25 and number % 5 == 0:  # the first of its shape compiles and warms up
            optimise(start, points)
        began = time.perf_counter()
        found, steps = optimise(start, points)
        seconds = time.perf_counter() - began
        net = units.network(Runs.of(shape, found[None], READY.own), READY)
        digits = digits_of(mw.measure(net, task.target).error)
        yield {
            "problem": number,
            "optimiser": name,
            "digits": digits,
            "steps": steps,
            "seconds": seconds,
        }


if __name__ == "__main__":
    with one_thread():
        table = pd.DataFrame(row for number in range(PROBLEMS) for row in rows_of(number))
    publish(table, "fit_peers", index=False, float_format="%.4g")
    print(table.groupby("optimiser").mean())
