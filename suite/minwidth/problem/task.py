"""A target together with the accuracy asked of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from minwidth.arguments import require_count
from minwidth.errors import InputError, Unsupported
from minwidth.problem import MAX_DEPTH
from minwidth.problem.arrays import Array, Stream, constant_columns, norm, sobol
from minwidth.problem.fingerprint import target_digest
from minwidth.problem.survey import survey
from minwidth.problem.target import Target

DTYPES = ("float64", "float32")
_HALF_DTYPES = ("float16", "bfloat16")
#: Points for a spread to four digits, in all and in each box of a feature. With many inputs there
#: are fewer, to hold about the third number of coordinates.
_SPREAD_POINTS, _SPREAD_BOX_POINTS, _SPREAD_NUMBERS = 2**16, 2**11, 2**20


def require_exponent(p: float) -> None:
    """Refuse a p that defines no norm."""
    if not isinstance(p, Real) or not p >= 1:
        raise InputError(f"p must be a number of at least 1, or inf, not {p!r}")


def dtype_name(dtype: object) -> str:
    """The name of a float type, given as a name or as torch's or numpy's object."""
    name = getattr(dtype, "__name__", str(dtype).removeprefix("torch."))
    if name not in DTYPES + _HALF_DTYPES:
        raise InputError(f"dtype must be 'float64' or 'float32', not {dtype!r}")
    return name


def spread_of(values: Array, weights: Array, p: float, least: float = 0.0) -> float:
    """‖y − mean y‖_p of weighted rows, but at least `least`; 1 if both are 0."""
    if constant_columns(values).all():
        return least or 1.0
    return max(float(norm(values - weights @ values / weights.sum(), p, weights[:, None])), least)


def spreads_of(values: Array, weights: Array, p: float, d_out: int) -> Array:
    """Each output's `spread_of`, over all its tokens, from flat values."""
    return np.array([spread_of(values[:, k::d_out], weights, p) for k in range(d_out)])


def spreads(target: Target, p: float) -> Array:
    """Each output's ‖f − mean f‖_p, the unit of its relative error; 1 for a constant one.

    Every meter of a target asks for them, so they are kept with its survey. A survey that is
    turned off would not notice a change of the target's values, so then they are measured anew.
    """
    found, dimension = survey(target), len(target.box)
    if not target.survey or p not in found.spreads:
        count = min(_SPREAD_POINTS, 1 << (_SPREAD_NUMBERS // dimension).bit_length())
        base, shares = sobol(count, dimension, Stream.SCALE), np.full(count, 1 / count)
        points, weights = found.refined(base, shares, (Stream.SCALE,), per_box=_SPREAD_BOX_POINTS)
        found.spreads[p] = spreads_of(target.at(points), weights, p, target.d_out)
    return found.spreads[p]


def spread(target: Target, p: float) -> float:
    """The spread of all outputs together."""
    return float(norm(spreads(target, p), p))


@dataclass(frozen=True)
class Task:
    """Everything that a blueprint depends on. No activation is part of it."""

    target: Target
    tolerance: float = 1e-2
    p: float = 2.0
    dtype: str = "float64"
    max_depth: int = MAX_DEPTH

    def __post_init__(self) -> None:
        if not isinstance(self.tolerance, Real) or not 0 < self.tolerance < math.inf:
            raise InputError(f"tolerance must be a positive number, not {self.tolerance!r}")
        require_exponent(self.p)
        require_count("max_depth", self.max_depth)
        object.__setattr__(self, "dtype", dtype_name(self.dtype))

    @property
    def epsilon(self) -> float:
        """The dtype's machine epsilon."""
        if self.dtype in _HALF_DTYPES:
            raise Unsupported(
                f"{self.dtype} has too few bits for the gaps and gains of this construction; "
                "use float32 or float64"
            )
        return float(np.finfo(self.dtype).eps)

    @property
    def width(self) -> int:
        """The width of Theorem 1."""
        return max(self.target.d_in, self.target.d_out, 2)

    @cached_property
    def scale(self) -> Array:
        """A planner's unit for each flat output. In these units, outputs that each have the
        relative error e have e together too."""
        units = spreads(self.target, self.p) * self.target.d_out ** (1 / self.p)
        return np.tile(units, self.target.tokens)


@dataclass(frozen=True)
class SameTask:
    """A cache key: equal for equal tasks, even if each came to this process in its own copy."""

    identity: tuple[object, ...]
    task: Task = field(compare=False)

    @classmethod
    def of(cls, task: Task) -> "SameTask":
        return cls(
            (target_digest(task.target), task.tolerance, task.p, task.dtype, task.max_depth), task
        )
