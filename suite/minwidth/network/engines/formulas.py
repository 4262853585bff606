"""The cheapest formula for the straight parts of an activation, chosen by their shape.

Any three lines can be applied by computing each and picking one for every sample. That takes seven
instructions, where ReLU's `max` takes one. Most activations need far fewer, since a line is flat or
the identity, and since `max` or `min` picks between lines that meet.

A formula is written once, over an `Arithmetic`. numpy's tries it, and the kernel's compiles it.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

#: Positions in `shape`, the numbers of a `Table`. Each line takes two: its slope and its offset.
LOW, HIGH, LEFT, RIGHT, MIDDLE = 0, 1, 2, 4, 6
SHAPE_SIZE = MIDDLE + 2
#: A formula may differ from the table by this many units in the last place, where two lines meet.
_ULPS = 4


class Arithmetic(Protocol):
    def multiply_add(self, a: Any, b: Any, c: Any) -> Any: ...
    def subtract(self, a: Any, b: Any) -> Any: ...
    def where(self, a: Any, relation: str, b: Any, then: Any, otherwise: Any) -> Any: ...


class Lines:
    """The formulas. In each, a NaN stays NaN."""

    def __init__(self, arithmetic: Arithmetic, shape: Sequence[Any]) -> None:
        self.arithmetic, self.shape = arithmetic, shape

    def _line(self, line: int, z: Any) -> Any:
        return self.arithmetic.multiply_add(self.shape[line], z, self.shape[line + 1])

    def _at_least(self, least: Any, z: Any) -> Any:
        return self.arithmetic.where(least, ">", z, least, z)

    def _at_most(self, most: Any, z: Any) -> Any:
        return self.arithmetic.where(most, "<", z, most, z)

    def floor(self, z: Any) -> Any:
        """Flat, and then the identity, like ReLU and the tails of ELU."""
        return self._at_least(self.shape[LEFT + 1], z)

    def ceiling(self, z: Any) -> Any:
        """The identity, and then flat, like the tails of log-sigmoid."""
        return self._at_most(self.shape[RIGHT + 1], z)

    def clamp(self, z: Any) -> Any:
        """The identity between two flat tails, like ReLU6."""
        return self.ceiling(self.floor(z))

    def leak(self, z: Any) -> Any:
        """Any smaller slope, and then the identity, like leaky ReLU and abs."""
        return self._at_least(self._line(LEFT, z), z)

    def hinge(self, z: Any) -> Any:
        """Flat, and then any rising line, like the tails of SELU."""
        return self.floor(self._line(RIGHT, z))

    def ramp(self, z: Any) -> Any:
        """Any rising line between two flat tails, like hard sigmoid."""
        return self.clamp(self._line(MIDDLE, z))

    def shrink(self, z: Any) -> Any:
        """0 between two tails of slope 1, like softshrink."""
        kept = self._at_most(self.shape[HIGH], self._at_least(self.shape[LOW], z))
        return self.arithmetic.subtract(z, kept)

    def two_lines(self, z: Any) -> Any:
        left, right = self._line(LEFT, z), self._line(RIGHT, z)
        return self.arithmetic.where(z, "<=", self.shape[LOW], left, right)

    def three_lines(self, z: Any) -> Any:
        left, right, middle = (self._line(line, z) for line in (LEFT, RIGHT, MIDDLE))
        rest = self.arithmetic.where(z, ">=", self.shape[HIGH], right, middle)
        return self.arithmetic.where(z, "<=", self.shape[LOW], left, rest)


#: The cheapest comes first. The last describes every table.
FORMULAS: list[Callable[[Lines, Any], Any]] = [
    *(Lines.floor, Lines.ceiling, Lines.clamp, Lines.leak, Lines.hinge, Lines.ramp, Lines.shrink),
    *(Lines.two_lines, Lines.three_lines),
]


class Numpy:
    _RELATIONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return a * b + c

    def subtract(self, a: Any, b: Any) -> Any:
        return a - b

    def where(self, a: Any, relation: str, b: Any, then: Any, otherwise: Any) -> Any:
        return np.where(self._RELATIONS[relation](a, b), then, otherwise)


@lru_cache(maxsize=256)
def cheapest(shape: tuple[float, ...], curved: bool, dtype: str) -> int:
    """The index of the first formula that agrees with the lines. A curve between them is not tried.

    The tails are tried from their first float outwards, so that a jump at a corner shows.
    """
    low, high = shape[LOW], shape[HIGH]
    distances = np.append(0, 2.0 ** np.arange(-60, 200, 1 / 2))
    has_middle = low < high and not curved
    between = np.linspace(np.nextafter(low, high), np.nextafter(high, low), 65 if has_middle else 0)
    z = np.concatenate([low - distances, between, np.nextafter(high, np.inf) + distances])
    lines = Lines(Numpy(), shape)
    exact = lines.three_lines(z)
    offsets = max(abs(shape[line + 1]) for line in (LEFT, RIGHT, MIDDLE))
    allowed = _ULPS * float(np.finfo(dtype).eps) * np.nan_to_num(np.abs(exact) + offsets)
    for index, formula in enumerate(FORMULAS[:-1]):
        if np.isclose(formula(lines, z), exact, rtol=0, atol=allowed, equal_nan=True).all():
            return index
    return len(FORMULAS) - 1
