"""The claims that a width is too small, and the two dichotomies."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.network.stack import sequential
from minwidth.paper.theorems.toolkit import Outcome, Toolkit, waves
from minwidth.paper.theory.crossing import WITNESS_ERROR, crossing_target, find_witness
from minwidth.plugins.networks import measure
from minwidth.problem.arrays import Stream, sobol
from minwidth.problem.target import Target

_TOLERANCES = (0.1, 0.03, 0.01)


def _floor_holds(tools: Toolkit, target: Target, activations: Sequence[Activation]) -> Outcome:
    """Training cannot pass the floor at width 1, and the construction at width 2 does."""
    training = {"widths": 1, "depths": 2, "steps": 150}
    rows = tools.run(activations, target, methods="trained", seeds=range(2), training=training)
    floor, best = rows["floor"].max(), rows["error"].min()
    above = (rows["error"] + 3 * rows["error_se"] >= rows["floor"]).all()
    wider = measure(tools.construct(target, tools.relu, 0.1), target).error
    kind = "exact" if rows["floor_exact"].all() else "estimated"
    return (
        f"{kind} floor {floor:.3f}; best of {len(rows)} trained at width 1: {best:.3f}; "
        f"constructed at width 2: {wider:.3f}",
        bool(above and wider < floor),
    )


def input_lost(tools: Toolkit) -> Outcome:
    return _floor_holds(tools, waves(2, 1), tools.activations)


def output_lost(tools: Toolkit) -> Outcome:
    return _floor_holds(tools, waves(1, 2), tools.activations)


def monotone(tools: Toolkit) -> Outcome:
    return _floor_holds(tools, waves(1, 1), tools.monotone)


def _random_network(target: Target, activation: Activation) -> nn.Module:
    rng, sizes = np.random.default_rng(0), [target.d_in, *[target.d_out] * 5]
    layers = [
        (torch.tensor(rng.normal(size=(out, into))), torch.tensor(rng.normal(size=out)))
        for into, out in itertools.pairwise(sizes)
    ]
    return sequential(layers, activation.module(torch.float64))


def theorem_3(tools: Toolkit) -> Outcome:
    errors = []
    for target in itertools.starmap(crossing_target, [(1, 2), (2, 3), (2, 4)]):
        nets = [_random_network(target, each) for each in tools.monotone]
        nets += [
            tools.construct(target, each, 0.4) for each in tools.monotone if each in tools.emulating
        ]
        errors += [find_witness(net, target).error for net in nets]
    found = sum(error >= WITNESS_ERROR for error in errors)
    figure = f"witness in {found} of {len(errors)} constructed and random networks"
    return f"{figure}, the smallest {min(errors):.2f}", found == len(errors)


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def lp_against_uniform(tools: Toolkit) -> Outcome:
    target = crossing_target(1, 2)
    nets = [tools.construct(target, tools.relu, tolerance) for tolerance in _TOLERANCES]
    errors = [measure(net, target, 2).error for net in nets]
    worst = [find_witness(net, target).error for net in nets]
    falls = all(np.less_equal(errors, _TOLERANCES)) and {net.width for net in nets} == {2}
    figure = f"L² errors {_listed(errors)}; sup errors {_listed(worst)}"
    return figure, falls and min(worst) >= WITNESS_ERROR


def one_wider(tools: Toolkit) -> Outcome:
    target = crossing_target(1, 2)
    nets = [tools.construct(target, tools.relu, tolerance, math.inf) for tolerance in _TOLERANCES]
    worst = [max(measure(net, target).sup_error, find_witness(net, target).error) for net in nets]
    falls = all(np.less_equal(worst, np.multiply(_TOLERANCES, 2)))  # the values span 2
    return f"sup errors {_listed(worst)}", falls and {net.width for net in nets} == {3}


def compact_against_unbounded(tools: Toolkit) -> Outcome:
    bump = Target("bump", lambda x: np.cos(np.pi * x / 2).prod(axis=1) ** 2, 2, 1, domain=(-1, 1))
    errors = tools.unbounded_errors(bump, (1, 100, 10_000), 0.1)
    narrow, wide = errors["compact"].tolist(), errors["unbounded"].tolist()
    figure = f"at R = 1, 100, 10,000 width 2 has {_listed(narrow)}, and width 3 {_listed(wide)}"
    return figure, narrow[-1] > 10 * narrow[0] and max(wide) <= min(1.001 * wide[0], 0.1)


def bowl(tools: Toolkit) -> Outcome:
    """The bound is for the disc within the square, so only points of that disc count."""
    target = Target("bowl", lambda x: ((x - 0.5) ** 2).sum(axis=1), 2, 1)
    x = sobol(2**16, 2, Stream.REPORT)
    x = x[target(x)[:, 0] <= 1 / 4]
    nets = [tools.fit(target, tools.relu, p=p, width=2, depth=8, budget=600) for p in (2, math.inf)]
    nets += [
        tools.construct(target, tools.relu, 0.3),
        tools.construct(target, tools.relu, 0.1, math.inf),
    ]
    *narrow, wide = (float(np.abs(net(x).numpy() - target(x)).max()) for net in nets)
    figure = f"sup errors {_listed(narrow)} at width 2, and {wide:.3g} at width {nets[-1].width}"
    return figure, min(narrow) >= 1 / 16 > wide
