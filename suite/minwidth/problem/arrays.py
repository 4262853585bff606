"""Array types, seeded point sets and norms that every stage shares."""

import math
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

#: Sets of points with up to this many coordinates are remembered.
_SMALL = 2**13


class Stream(IntEnum):
    """Independent random streams, so that no reported point took part in a choice."""

    SCALE = 0
    PLAN = 1
    CHOOSE = 2
    REPORT = 3
    FIT = 4
    SURVEY = 5


def sobol(count: int, dimension: int, *seed: int) -> Array:
    """`count` scrambled Sobol points in the unit cube; `count` is a power of two."""
    draw = _remembered if count * dimension <= _SMALL else _drawn
    return draw(count, dimension, seed).copy()


def _drawn(count: int, dimension: int, seed: tuple[int, ...]) -> Array:
    from scipy.stats import qmc  # slow to import, and stored rows need no points

    return qmc.Sobol(dimension, bits=52, rng=np.random.default_rng(seed)).random(count)


#: A score asks for the same small sets again and again, and an engine is slow to make.
_remembered = lru_cache(maxsize=2048)(_drawn)


def norm(values: Array, p: float, weights: Array | float = 1.0, axis: Any = None) -> Array:
    """(Σ weights·|values|^p)^(1/p) along `axis`, without overflow; the maximum for p = inf."""
    sizes = np.abs(values)
    largest = sizes.max(axis=axis, keepdims=True)
    if math.isinf(p):
        return np.asarray(largest.squeeze(axis))
    with np.errstate(invalid="ignore", over="ignore"):
        powers = weights * (sizes / np.where(np.isfinite(largest) & (largest > 0), largest, 1)) ** p
        return np.asarray(largest.squeeze(axis) * powers.sum(axis=axis) ** (1 / p))


def box_like(mean: Array, deviation: Array) -> Array:
    """The box whose evenly spread points have this mean and deviation, with a side a row."""
    return np.asarray(mean[:, None] + math.sqrt(3) * deviation[:, None] * [-1, 1])


def constant_columns(values: Array) -> Mask:
    """Which columns are constant, up to the rounding of their dtype."""
    return np.asarray(np.ptp(values, axis=0) <= 8 * np.spacing(np.abs(values).max(axis=0)))
