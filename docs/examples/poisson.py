"""A method as a setting: Poisson's equation u″ = f, solved with a physics-informed loss.

The problems are manufactured solutions, of which the solver sees only f and the two ends.
Run: minwidth score relu --baseline tanh --setting poisson --plugin poisson.py
"""

import numpy as np
import torch
from torch import nn

import minwidth as mw


def solution(rng, d_in):
    waves, phases = rng.uniform(1, 8, 3), rng.uniform(0, 6, 3)
    return lambda x: np.sin(x * waves + phases).sum(axis=1)


def solve(case):
    torch.manual_seed(case.seed)
    u, width, sigma = case.target, case.options["width"], case.activation.module(torch.float64)
    net = nn.Sequential(nn.Linear(1, width), sigma, nn.Linear(width, 1)).double()
    inner, ends, h = np.linspace(0.01, 0.99, 64)[:, None], np.array([[0.0], [1.0]]), 1e-4
    f = torch.tensor(u(inner + h) - 2 * u(inner) + u(inner - h)) / h**2
    x, wanted = torch.tensor(inner, requires_grad=True), torch.tensor(u(ends))
    optimiser = torch.optim.LBFGS(
        net.parameters(), max_iter=case.options["budget"], line_search_fn="strong_wolfe"
    )

    def loss():
        optimiser.zero_grad()
        (slope,) = torch.autograd.grad(net(x).sum(), x, create_graph=True)
        (curvature,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
        misfit = net(torch.tensor(ends)) - wanted
        total = (curvature - f).square().mean() + 100 * misfit.square().mean()
        total.backward()
        return total

    optimiser.step(loss)
    return net


@mw.hookimpl
def minwidth_settings():
    method = mw.Method("collocation", solve, options={"width": 16, "budget": 300})
    family = mw.ProblemFamily("manufactured", solution, shapes=[(1, 1)])
    words = "One hidden layer of {width} took {budget} L-BFGS steps on Poisson's equation."
    return [mw.Setting("poisson", method, families=family, description=words.format_map)]
