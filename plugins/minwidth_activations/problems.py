"""The standard problems of the score, after the test families of Genz (1984).

Published scores rest on every number here, so a change needs a new name for the set.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

import minwidth as mw
from minwidth_activations.arrays import Array

PROBLEM_SET = "standard-2"
_SOURCE = (
    "random functions on the unit cube after Genz (1984), with 1 to 3 inputs and 1 or 2 outputs"
)

Scalar = Callable[[Array], Array]


def _rates(rng: Generator, d_in: int, low: float, high: float) -> Array:
    """A positive rate for each axis, with a length between `low` and `high`."""
    rates = rng.uniform(0.4, 1, d_in)
    return np.asarray(rates * rng.uniform(low, high) / np.linalg.norm(rates))


def _direction(rng: Generator, d_in: int) -> Array:
    return np.asarray(_rates(rng, d_in, 1, 1) * rng.choice([-1, 1], d_in))


def smooth(rng: Generator, d_in: int) -> Scalar:
    """A quadratic form plus an exponential ridge."""
    form, centre = rng.normal(size=(d_in, d_in)), rng.uniform(0, 1, d_in)
    rise, weight = _direction(rng, d_in) * rng.uniform(1, 4), rng.uniform(0.2, 0.6)
    return lambda x: ((x - centre) @ form * (x - centre)).sum(1) + weight * np.exp((x - 0.5) @ rise)


def peaked(rng: Generator, d_in: int) -> Scalar:
    """A Gaussian peak, or a product of Lorentzian ones."""
    rates, centre = _rates(rng, d_in, 3, 7), rng.uniform(0.2, 0.8, d_in)
    if rng.random() < 0.5:
        return lambda x: np.exp(-((x - centre) ** 2) @ rates**2)
    return lambda x: 1 / (1 + (rates * (x - centre)) ** 2).prod(axis=1)


def oscillating(rng: Generator, d_in: int) -> Scalar:
    """A plane wave of one to two periods, under a sloping envelope."""
    wave, phase = _direction(rng, d_in) * rng.uniform(6, 12), rng.uniform(0, 2 * np.pi)
    slope = _direction(rng, d_in) * rng.uniform(0, 1)
    return lambda x: np.cos(x @ wave + phase) * np.exp(x @ slope)


def kinked(rng: Generator, d_in: int) -> Scalar:
    """A cusp along each axis, or the largest of three planes."""
    rates, centre = _rates(rng, d_in, 1, 4), rng.uniform(0.2, 0.8, d_in)
    slopes = rng.normal(size=(d_in, 3))
    if rng.random() < 0.5:
        return lambda x: np.exp(-np.abs(x - centre) @ rates)
    return lambda x: ((x - centre) @ slopes).max(axis=1)


def discontinuous(rng: Generator, d_in: int) -> Scalar:
    """An exponential that drops to 0 across a plane."""
    rise, normal = _direction(rng, d_in) * rng.uniform(0.5, 2), _direction(rng, d_in)
    centre = rng.uniform(0.3, 0.7, d_in)
    return lambda x: np.exp((x - centre) @ rise) * ((x - centre) @ normal > 0)


@mw.hookimpl
def minwidth_problems() -> list[mw.ProblemFamily]:
    draws = smooth, peaked, oscillating, kinked, discontinuous
    return [
        mw.ProblemFamily(draw.__name__, draw, mixed_set=PROBLEM_SET, source=_SOURCE)
        for draw in draws
    ]
