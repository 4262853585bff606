"""An activation as plain numbers: two straight tails, and a line or polynomials between them.

The fused engine runs this table in place of the plugin's function, so the two must agree to within
rounding. The cheapest description that does is taken: two lines (ReLU), three lines (a clamp), or
two lines with polynomial pieces between them (GELU). A function without straight tails (sin) gets
pieces alone, out to some radius.
"""

import math
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.pieces import DEGREE, cover, sensitivity
from minwidth.activation.definition.shape import tail
from minwidth.problem.arrays import Array, Indices, Mask

#: A table may differ from the function by this many units in the last place, since torch's own
#: functions are about that far from the true values.
_ULPS = 8
#: Without straight tails, pieces reach this far if they can. Samples beyond are left to torch.
_OPEN_RADIUS = 2.0**30

Line = tuple[float, float]  # slope, offset


@dataclass(frozen=True)
class Table:
    """σ is `left` up to `low`, `right` from `high` on, and `middle` or `pieces` between.

    `pieces` and `cells` are those of a `Pieces`. A tail that is not straight is NaN.
    """

    low: float
    high: float
    left: Line
    right: Line
    middle: Line = (0.0, 0.0)
    pieces: Array = field(default_factory=lambda: np.empty((0, DEGREE + 4)))
    cells: Indices = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))

    @property
    def curved(self) -> bool:
        return len(self.pieces) > 0


class _Probe:
    """A function sampled in one dtype, from tiny inputs to huge, and the error allowed to a table.

    `scale` is its size near 0 and `slope` bounds its growth. Together they give the size of the
    rounding error at any z.
    """

    def __init__(self, activation: Activation, dtype: str) -> None:
        self.activation, self.dtype, self.limits = activation, dtype, np.finfo(dtype)
        self.far = 2.0 ** (self.limits.maxexp // 2 - 2)  # as far out as z² is still finite
        sizes = 2 ** np.append(
            np.arange(-30, 30, 1 / 64), np.arange(30, math.log2(self.far), 1 / 4)
        )
        self.z = self.held(np.concatenate([-sizes[::-1], [0], sizes]))
        self.values = self(self.z)
        self.scale = float(np.nan_to_num(np.abs(self.values[np.abs(self.z) <= 1]), posinf=0).max())
        self.slope = float((np.abs(self.values) / (1 + np.abs(self.z))).max())

    def held(self, z: Array) -> Array:
        """`z` rounded to the numbers that the dtype can hold."""
        return z.astype(self.dtype).astype(float)

    def __call__(self, z: Array) -> Array:
        with torch.no_grad():
            return self.activation(torch.from_numpy(z.astype(self.dtype))).numpy().astype(float)

    def allowed(self, z: Array, values: Array) -> Array:
        return _ULPS * float(self.limits.eps) * (self.scale + self.slope * np.abs(z))

    def agrees(self, z: Array, values: Array, guess: Array) -> Mask:
        return np.abs(values - guess) <= self.allowed(z, values)

    def on(self, line: Line, z: Array) -> Mask:
        """At each z, whether σ lies on `line` but for rounding."""
        slope, offset = line
        return self.agrees(z, self(z), slope * z + offset)


_tables: WeakKeyDictionary[Activation, dict[tuple[str, bytes], Table | None]] = WeakKeyDictionary()
#: A cached table is reused only while the function's values at these points stay the same.
_SPOT_CHECK = torch.sinh(torch.linspace(-9, 9.1, 64, dtype=torch.float64))


def table_for(activation: Activation, dtype: str) -> Table | None:
    """The function's table, or None if none is as accurate as rounding.

    It is made again if the function's values change, as when a notebook edits a global.
    """
    spot = activation(_SPOT_CHECK.to(getattr(torch, dtype))).numpy(force=True).tobytes()
    known = _tables.setdefault(activation, {})
    if (dtype, spot) not in known:
        with np.errstate(all="ignore"):
            probe = _Probe(activation, dtype)
            straight = not any(tail(activation, side).problem for side in (-1, 1))
            known[dtype, spot] = (_tabulate(probe) if straight else None) or _open_ended(probe)
    return known[dtype, spot]


def _tabulate(probe: _Probe) -> Table | None:
    """The table of a function with straight tails, or None if it has no accurate one."""
    if not np.isfinite(probe.values).all():
        return None
    left, low = _tail(probe, -1)
    right, high = _tail(probe, 1)
    # A tail that starts only near the end of the probe is no real tail.
    if max(abs(low), abs(high)) >= probe.far / 2**8 and low < high:
        return None
    if low >= high:  # the tails leave no room between them, so two lines are all of σ
        corner = _meeting(left, right, (low + high) / 2)
        return Table(corner, corner, left, right)
    # Try a third line between the tails, and fall back on polynomial pieces.
    inner = probe.held(np.linspace(low, high, 1025)[1:-1])
    first, last = inner[[127, -128]]
    rise = np.diff(probe(np.array([first, last])))[0] / ((last - first) or 1)
    middle = float(rise), float(probe(np.array([first]))[0] - rise * first)
    if probe.on(middle, np.append(inner, probe.z[(low < probe.z) & (probe.z < high)])).all():
        return Table(
            _meeting(left, middle, low), _meeting(middle, right, high), left, right, middle
        )
    radius = 1.0625 * max(abs(low), abs(high))
    found = cover(probe, probe.allowed, radius, probe.dtype)
    if found is None or found.radius < radius:
        return None
    return Table(-radius, radius, left, right, pieces=found.rows, cells=found.cells)


def _tail(probe: _Probe, side: int) -> tuple[Line, float]:
    """The line that σ follows towards side·∞, and the point from which it does."""
    z, values = probe.z[::-side], probe.values[::-side]  # ordered from far out, inwards
    slope = float(probe(np.array([side * probe.far]))[0] / (side * probe.far))
    slope = slope if abs(slope) > float(probe.limits.eps) * probe.slope else 0.0
    # Far out, rounding hides the offset. So try 0 and the offsets that are seen at nearer points,
    # and count for how many points, coming inwards, each of these lines holds.
    marks = side * 2.0 ** np.arange(24, -9, -1)
    lines = [(slope, float(offset)) for offset in dict.fromkeys([0, *probe(marks) - slope * marks])]
    runs = [_leading(probe.agrees(z, values, slope * z + offset)) for _, offset in lines]
    # Offsets that differ only by rounding hold about equally far. Take the first of those, since
    # the exact offset comes early in the list.
    best = next(k for k, run in enumerate(runs) if run >= max(runs) - 16)
    line, run = lines[best], runs[best]
    if run in (0, len(z)):
        return line, float(z[min(run, len(z) - 1)])
    return line, _edge(probe, line, z[run - 1], z[run])


def _leading(fits: Mask) -> int:
    """How many entries are true before the first false one."""
    return int(np.append(fits, False).argmin())


def _edge(probe: _Probe, line: Line, inside: float, outside: float) -> float:
    """The last point at which σ is on `line`, on the way from `inside` to `outside`."""
    for _ in range(7):
        points = probe.held(np.linspace(inside, outside, 257))
        run = min(max(_leading(probe.on(line, points)), 1), 256)
        inside, outside = points[run - 1], points[run]
    return float(inside)


def _meeting(first: Line, second: Line, near: float) -> float:
    """The place at which the table changes from one line to the next.

    That is where they cross, if they do so close to `near`. Otherwise σ jumps, and it is `near`.
    """
    first_slope, first_offset = first
    second_slope, second_offset = second
    if first_slope == second_slope:
        return near
    crossing = (second_offset - first_offset) / (first_slope - second_slope)
    return crossing if abs(crossing - near) <= 1e-4 * (1 + abs(near)) else near


def _open_ended(probe: _Probe) -> Table | None:
    """Pieces as far out as they reach, and NaN beyond: for periodic and polynomial tails."""
    rounding = _ULPS * float(probe.limits.eps)

    def allowed(z: Array, values: Array) -> Array:
        return rounding * (probe.scale + sensitivity(z, values))

    if (found := cover(probe, allowed, _OPEN_RADIUS, probe.dtype)) is None:
        return None
    unknown = math.nan, math.nan
    return Table(
        -found.radius, found.radius, unknown, unknown, pieces=found.rows, cells=found.cells
    )
