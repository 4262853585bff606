"""The claims that a width is enough. Every network is measured again, on fresh points."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from minwidth.activation.definition.activation import Activation
from minwidth.errors import Unsupported
from minwidth.paper.theorems.toolkit import Outcome, Toolkit, waves
from minwidth.paper.theory.exact import exact_error
from minwidth.plugins.networks import measure
from minwidth.problem.sequence import SequenceTarget
from minwidth.problem.target import Target

_SHAPES = [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (3, 1)]
_FRESH_SEED = 1


def _claimed_width(target: Target, p: float) -> int:
    """That of Hanin and Sellke in the uniform norm, and otherwise that of Theorem 1."""
    if math.isinf(p):
        return target.d_in + target.d_out
    return max(target.d_in, target.d_out, 2)


def _all_meet(
    tools: Toolkit, cases: Iterable[tuple[Target, Activation, float]], p: float = 2
) -> Outcome:
    """Whether each network meets its tolerance at the width that is claimed."""
    shares, wrong = [], []
    for target, activation, tolerance in cases:
        net = tools.construct(target, activation, tolerance, p)
        shares.append(measure(net, target, p, _FRESH_SEED).error / tolerance)
        if net.width != _claimed_width(target, p) or not shares[-1] <= 1:
            wrong.append(f"; not so {activation.name} on {target.name}, at width {net.width}")
    figure = f"{len(shares)} networks, error at most {max(shares):.2f} × tolerance"
    if wrong:
        return figure + wrong[0], False
    return figure, True


def theorem_1(tools: Toolkit) -> Outcome:
    return _all_meet(
        tools, [(waves(*shape), tools.relu, goal) for shape in _SHAPES for goal in (0.3, 0.1)]
    )


def theorem_2(tools: Toolkit) -> Outcome:
    targets = waves(2, 1), waves(1, 2)
    return _all_meet(
        tools, [(target, each, 0.15) for each in tools.emulating for target in targets]
    )


def rnn(tools: Toolkit) -> Outcome:
    target = SequenceTarget("running_sum", lambda x: np.cumsum(x, axis=1), 1, 1, 3)
    return _all_meet(tools, [(target, each, 0.25) for each in tools.emulating])


def brnn(tools: Toolkit) -> Outcome:
    target = SequenceTarget("swap", lambda x: x[:, ::-1], 1, 1, 2, causal=False)
    return _all_meet(tools, [(target, each, 0.25) for each in tools.emulating])


def uniform_on_a_square(tools: Toolkit) -> Outcome:
    cases = [(waves(2, 1), each, 0.05) for each in tools.emulating]
    return _all_meet(tools, [*cases, (waves(2, 2), tools.relu, 0.1)], math.inf)


def guarantee(tools: Toolkit) -> Outcome:
    """The distance from a point is as steep everywhere as its constant allows."""
    cone = Target("cone", lambda x: np.linalg.norm(x - [0.3, 0.6], axis=1), 2, 1, lipschitz=1)
    shares = []
    for activation in tools.emulating:
        with suppress(Unsupported):  # its emulation is not exact
            net = tools.guaranteed(cone, activation, 0.15)
            found = measure(net, cone, math.inf, _FRESH_SEED)
            shares.append(found.sup_error / (net.sup_bound or math.nan))
    figure = f"{len(shares)} networks, worst point at most {max(shares):.4f} × sup_bound"
    return figure, all(share <= 1 for share in shares)


def one_hidden_layer(tools: Toolkit) -> Outcome:
    rows = tools.run(tools.activations, waves(1, 1), 0.02, methods="shallow", seeds=0)
    met = rows[(rows["status"] == "ok") & (rows["depth"] == 1)]
    widths = f"widths {met['width'].min()} to {met['width'].max()}"
    return f"{len(met)} of {len(rows)} activations reach 0.02, at {widths}", len(met) == len(rows)


def known_widths(tools: Toolkit) -> Outcome:
    """On these shapes the bounds meet in both norms, at the width that we build."""
    agreeing = 0
    for shape in _SHAPES[:4]:
        for norm, p in (("lp", 2), ("uniform", math.inf)):
            bounds = tools.minimum_width(*shape, tools.relu, norm)
            width = tools.construct(waves(*shape), tools.relu, 0.2, p).width
            agreeing += bounds.lower == bounds.upper == width
    return f"{agreeing} of 8 built widths fit the bounds", agreeing == 8


def exact_errors(tools: Toolkit) -> Outcome:
    """Sampling against quadrature. The spread is sampled too, and is allowed a part in 1,000."""
    shares = []
    for target in (waves(1, 1), waves(1, 2)):
        for tolerance, p in ((0.1, 2), (0.03, 1), (0.05, 3)):
            net = tools.construct(target, tools.relu, tolerance, p)
            estimate, exact = (
                tools.measure(net, target, p, _FRESH_SEED),
                exact_error(net, target, p),
            )
            shares.append(abs(estimate.error - exact) / (estimate.error_se + exact / 1000))
    figure = f"{len(shares)} estimates, at most {max(shares):.2g} standard errors from the truth"
    return figure, max(shares) <= 4
