"""Fitting c + s·z + Σ weight·σ(scale·z + shift) to the old activation, at every place at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minwidth.activation.definition.chain import Function
from minwidth.paper.conversion.emulated import Terms

#: A sum is fitted out to this many times the largest value that its place saw.
REACH = 16
_QUANTILES, _RUNGS = 384, 96
#: This much weight is spread over the whole range of the values. Rare large ones often matter most.
_SPREAD = 0.2
#: The penalty on large terms that cancel each other, which float32 could not compute.
_RIDGE = 1e-12
_TRIAL_STEPS, _STEPS = 3, 24


class Goal(NamedTuple):
    """The old activation is `y` at the sorted points `z`.

    `near` and `far` weigh the squared errors among the values that were seen, and beyond them.
    """

    z: Tensor
    y: Tensor
    near: Tensor
    far: Tensor


def goal_of(old: Function, values: Tensor, peak: float) -> Goal:
    """A few hundred weighted points that stand for all the values of one place."""
    values = values.double().sort().values
    shares = (1 - torch.linspace(0, torch.pi, _QUANTILES, dtype=torch.float64).cos()) / 2
    quantiles = values[(shares * (len(values) - 1)).long()]
    least = 1e-3 * min(1.0, float(values.abs().mean()) or peak)
    rungs = least * (REACH * peak / least) ** torch.linspace(0, 1, _RUNGS, dtype=torch.float64)
    z = torch.cat([quantiles, rungs, -rungs]).sort().values
    y = old(z)
    nearest = torch.bucketize(values, (z[1:] + z[:-1]) / 2)
    share = nearest.bincount(minlength=len(z)).double() / len(values)
    is_far = z.abs() > 2 * peak  # fresh inputs will bring somewhat larger values
    even = torch.gradient((z / (float(values.std(correction=0)) or peak)).asinh())[0] * ~is_far
    even /= even.sum()
    # Errors count relative to the old activation's size: among the values, and then further out.
    size = torch.maximum(y.abs(), old(-z).abs()) ** 2
    usual = ((share + 1e-3 * even) * y**2).sum().clamp(min=1e-12 * float(size.max()) or 1.0)
    size = size.clamp(min=usual)
    near = share / usual + _SPREAD * even / (usual * size).sqrt()
    return Goal(z, y, near, is_far / is_far.sum() / size)


def fitted(sigma: Function, goals: Sequence[Goal], width: int) -> list[Terms]:
    """For each goal, the closest sum of `width` copies that a search from several starts finds."""
    z, y, near, far = map(torch.stack, zip(*goals, strict=True))
    # The errors among the values fall as 1/width². The far ones should stay near 1% throughout.
    weight = (near + max(10 / width**2, 0.1) ** 2 * far).sqrt()
    problem = _Problem(sigma, z, y * weight, weight)
    trials = [problem.improved(start, _TRIAL_STEPS) for start in _starts(z, y, near, width)]
    best = torch.stack([problem.solved(trial).cost for trial in trials]).argmin(0)
    shapes = problem.improved(torch.stack(trials)[best, torch.arange(len(z))], _STEPS)
    linear, scales = problem.solved(shapes).linear, shapes[:, :width].exp()
    copies = torch.stack([linear[:, 2:], scales, -scales * shapes[:, width:]], -1)
    return [
        Terms(own[0], own[1], tuple(map(tuple, each)))
        for own, each in zip(linear.tolist(), copies.tolist(), strict=True)
    ]


def _starts(z: Tensor, y: Tensor, near: Tensor, width: int) -> list[Tensor]:
    """Shapes to start from: the logarithms of the scales, and then the knots.

    Knots lie closest where the values lie and the old activation bends, as is best for ReLUs. A
    bounded σ also needs copies far out, each wider than the last, to keep up a slope.
    """
    steps = z.diff().clamp(min=1e-9 * z.abs().amax(1, keepdim=True) / REACH)
    bends = (y.diff() / steps).diff().abs() * (z.diff()[:, 1:] * z.diff()[:, :-1] > 0)
    inner, lengths = z[:, 1:-1], (steps[:, 1:] + steps[:, :-1]) / 2
    smooth = torch.nn.functional.avg_pool1d(near[:, None], 3, 1)[:, 0]
    for_bends = (smooth * bends**2 * lengths**2) ** 0.2
    finest = _knots(inner, smooth, 4)[1].amin(1, keepdim=True) / width
    for_slopes = lengths / (inner.abs() + finest)
    starts = []
    for outer, sharpness in ((1e-6, 2.0), (0.4, 1.0), (0.95, 0.8)):
        density = (1 - outer) * _shares(for_bends) + outer * _shares(for_slopes)
        knots, gaps = _knots(inner, density, width)
        starts.append(torch.cat([(sharpness / gaps).log(), knots], 1))
    # The last start has σ as it is for its first copy, which suits a σ that is like the old one.
    plain = starts[0].clone()
    plain[:, width // 2] = plain[:, width + width // 2] = 0
    return [*starts, plain]


def _shares(masses: Tensor) -> Tensor:
    return masses / masses.sum(1, keepdim=True).clamp(min=1e-300)


def _knots(z: Tensor, density: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The middles and the lengths of `count` intervals of equal mass."""
    total = _shares(density).cumsum(1)
    levels = torch.linspace(0, 1, 4 * count + 1, dtype=z.dtype)[None].repeat(len(z), 1)
    right = torch.searchsorted(total, levels).clamp(1, z.shape[1] - 1)
    low, high = total.gather(1, right - 1), total.gather(1, right)
    part = ((levels - low) / (high - low)).nan_to_num(0).clamp(0, 1)
    marks = torch.lerp(z.gather(1, right - 1), z.gather(1, right), part)
    gaps = 2 * (marks[:, 3::4] - marks[:, 1::4])
    return marks[:, 2::4], gaps.clamp(min=1e-9 * z.abs().amax(1, keepdim=True))


class _Solved(NamedTuple):
    inputs: Tensor
    columns: Tensor
    linear: Tensor
    residual: Tensor
    cost: Tensor


class _Problem(NamedTuple):
    """Least squares for each place. `y` is already weighted."""

    sigma: Function
    z: Tensor
    y: Tensor
    weight: Tensor

    def solved(self, shapes: Tensor) -> _Solved:
        """The best constant, slope and weights for these scales and knots."""
        logs, knots = shapes[..., None].chunk(2, 1)
        z = self.z[:, None]
        inputs = logs.exp() * (z - knots)
        columns = torch.cat([torch.ones_like(z), z, self.sigma(inputs)], 1) * self.weight[:, None]
        linear, penalty = _damped(columns, self.y, self.floor(len(logs[0])), _RIDGE)
        residual = self.y - (linear[:, None] @ columns)[:, 0]
        cost = (residual.square().sum(1) + penalty).nan_to_num(torch.inf, torch.inf)
        return _Solved(inputs, columns, linear, residual, cost)

    def floor(self, width: int) -> Tensor:
        """Each copy is penalised as if its values were at least 1, or it could take any weight."""
        ones = self.weight.square().sum(1, keepdim=True)
        return torch.nn.functional.pad(ones.expand(-1, width), (2, 0))

    def resolved(self, shapes: Tensor) -> Tensor:
        """The shapes with no copy so narrow that it could hide a spike between two points."""
        logs, knots = shapes.chunk(2, 1)
        at = torch.searchsorted(self.z, knots.contiguous()).clamp(2, self.z.shape[1] - 2)
        gaps = (self.z.gather(1, at + 1) - self.z.gather(1, at - 2)) / 3
        return torch.cat([logs.minimum(-gaps.log()), knots], 1)

    def improved(self, shapes: Tensor, steps: int) -> Tensor:
        """Levenberg–Marquardt steps on the scales and knots, each with the best weights."""
        shapes, width = self.resolved(shapes), shapes.shape[1] // 2
        now = self.solved(shapes)
        floor = torch.cat([self.floor(width), torch.zeros_like(shapes)], 1)
        damping = torch.full((len(shapes), 1), 1e-5, dtype=shapes.dtype)
        for _ in range(steps):
            nudged = self.sigma(now.inputs + 1e-6) * self.weight[:, None]
            slopes = (nudged - now.columns[:, 2:]) * (1e6 * now.linear[:, 2:, None])
            by_knot = -slopes * shapes[:, :width, None].exp()
            jacobian = torch.cat([now.columns, slopes * now.inputs, by_knot], 1)
            dampings = torch.cat(
                [torch.full_like(now.linear, _RIDGE), damping.expand_as(shapes)], 1
            )
            step, _ = _damped(jacobian, now.residual, floor, dampings)
            step = step[:, width + 2 :]
            step[:, :width].clamp_(-1, 1)
            moved = self.resolved(shapes + step)
            tried = self.solved(moved)
            worse = ~(tried.cost < now.cost)
            for new, kept in zip(tried, now, strict=True):
                new[worse] = kept[worse]
            now, shapes = tried, torch.where(worse[:, None], shapes, moved)
            damping = torch.where(worse[:, None], damping * 10, damping / 5).clamp(min=_RIDGE)
        return shapes


def _damped(
    columns: Tensor, y: Tensor, floor: Tensor, damping: Tensor | float
) -> tuple[Tensor, Tensor]:
    """Least squares with a penalty on the size of each term, and that penalty."""
    gram = columns @ columns.mT
    norms = (gram.diagonal(dim1=1, dim2=2) + floor).sqrt()
    norms = norms.where(norms > 0, 1)
    gram = gram / norms[:, None] / norms[..., None]
    gram.diagonal(dim1=1, dim2=2).add_(damping)
    factor = torch.linalg.cholesky_ex(gram).L
    sizes = torch.cholesky_solve(columns @ y[..., None] / norms[..., None], factor)[..., 0]
    return sizes / norms, (damping * sizes**2).sum(1)
