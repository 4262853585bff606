"""An activation's emulation, declared or derived, and how close each of its levels is to ReLU.

A function can look like ReLU in two ways: from far away, if its tails are two different lines, or
from close up, at a sharp corner. Each suggests an emulation for a function that declares none.
These guesses are run from the cheapest kind to the dearest, and the first that converges is taken.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Chain, Emulation
from minwidth.activation.definition.shape import Corner, Tail, corners, tail, values_at
from minwidth.activation.emulation.emulations import Fit, Magnify, Reflect, Repeat, Rescale
from minwidth.errors import InputError, Unsupported, describe

#: The highest level that is tried. It gives enough repeats for a leak of 0.9 to shrink to rounding.
MAX_LEVEL = 400
#: After this many levels with no smaller error, rounding is taken to be the limit, and we stop.
_PATIENCE = 40
#: An error of this size is small enough to show convergence, and still far enough above float64's
#: rounding to read a rate from. An error below its square counts as exact.
_CLEAR = 1e-6
#: An emulation must also hold on [-_WIDE, _WIDE], where a second corner of σ would spoil it.
_WIDE = 2.0**16

#: The kinds from the cheapest to the dearest.
_PREFERENCE = ["fit", "rescale", "repeat", "rescale+repeat", "magnify", "reflect"]
#: The way out that each refusal offers.
INSTEAD = "the method `fitted` needs none"


def distance_to_relu(
    activation: Activation, chain: Chain, bound: float = 1.0, dtype: torch.dtype = torch.float64
) -> float:
    """sup |chain(z) − ReLU(z)| on [-bound, bound]; inf if the chain is not finite there.

    The peak lies near z = 1/gain, so the grid is geometric, and then zooms in on its worst point.
    """
    octaves = math.ceil(math.log2(max(chain.gain, 1.0) * bound)) + 24
    sizes = bound * 2 ** -torch.linspace(0, octaves, 8 * octaves + 1, dtype=torch.float64)
    z = torch.cat([-sizes, sizes.new_zeros(1), sizes.flip(0)]).to(dtype)
    worst = 0.0
    for _ in range(4):
        errors = (chain(activation, z) - z.relu()).abs()
        if not errors.isfinite().all():
            return math.inf
        worst = max(worst, float(errors.max()))
        peak = int(errors.argmax())
        low, high = float(z[max(peak - 1, 0)]), float(z[min(peak + 1, len(z) - 1)])
        z = torch.linspace(low, high, 129, dtype=dtype)
    return worst


@dataclass(frozen=True)
class Level:
    """One level of an emulation: its chain for [-1, 1], and its distance from ReLU there."""

    number: int
    chain: Chain
    error: float


@dataclass(frozen=True)
class Convergence:
    """On [-1, 1] the distance from ReLU is about constant·rate^level. Both are 0 if exact."""

    rate: float
    constant: float

    def __str__(self) -> str:
        if self.rate == 0:
            return "exact but for rounding"
        return f"distance from ReLU {self.constant:.4g} × {self.rate:.4g}^level"


@dataclass(frozen=True)
class Emulator:
    """An activation with the emulation that it uses."""

    activation: Activation
    emulation: Emulation

    @property
    def kind(self) -> str:
        return str(getattr(self.emulation, "kind", "custom"))

    def chain(self, level: Any, bound: float) -> Chain:
        """The emulation's chain for [-bound, bound], or an error that names the activation.

        `level` is an integer, unless the emulation is marked `continuous` and so takes fractions
        too.
        """
        where = f"the emulation of {self.activation.name!r} at level {level}, bound {bound:g}"
        try:
            chain = self.emulation(level, bound)
        except Exception as error:
            raise InputError(f"{where} raised {describe(error)}") from error
        if not isinstance(chain, Chain):
            raise InputError(f"{where} returned a {type(chain).__name__}, not a mw.Chain")
        return chain

    def level(self, number: int, dtype: torch.dtype = torch.float64) -> Level:
        chain = self.chain(number, 1.0)
        return Level(number, chain, distance_to_relu(self.activation, chain, dtype=dtype))

    def levels(self, dtype: torch.dtype, enough: float) -> Iterator[Level]:
        """Levels from 0 up, until one is within `enough` of ReLU, overflows or stops improving."""
        best = last = self.level(0, dtype)
        yield last
        for number in range(1, MAX_LEVEL + 1):
            if last.error <= enough or math.isinf(last.error) or number - best.number > _PATIENCE:
                return
            previous, last = last, self.level(number, dtype)
            if last.chain != previous.chain:
                yield last
            if last.error < best.error:
                best = last

    def converges(self) -> bool:
        """Whether a level comes within `_CLEAR` of ReLU on [-1, 1], and in proportion far out."""
        return any(
            distance_to_relu(self.activation, self.chain(level.number, _WIDE), _WIDE)
            <= _CLEAR * _WIDE
            for level in self.levels(torch.float64, _CLEAR**2)
            if level.error <= _CLEAR
        )

    def convergence(self) -> Convergence:
        """How fast the error falls, read from the last two levels that are above rounding noise."""
        levels = [
            level for level in self.levels(torch.float64, _CLEAR) if math.isfinite(level.error)
        ]
        if not levels:
            return Convergence(math.nan, math.nan)
        if len(levels) > 2 and levels[-1].error < _CLEAR**2:
            levels.pop()
        if levels[-1].error < _CLEAR**2:
            return Convergence(0.0, 0.0)
        if len(levels) == 1:
            levels.append(self.level(1))
        before, last = levels[-2:]
        rate = (last.error / before.error) ** (1 / (last.number - before.number))
        return Convergence(rate, before.error / rate**before.number)


def emulator_for(activation: Activation) -> Emulator:
    """The declared emulation, or else a derived and verified one. Raises Unsupported if none."""
    if callable(activation.emulation):
        return Emulator(activation, activation.emulation)
    if activation.emulation is None:
        raise Unsupported(
            f"{activation.name!r} declares no width-1 emulation of ReLU, "
            f"which this construction needs; {INSTEAD}"
        )
    left, right = tail(activation, -1), tail(activation, 1)
    sharp = corners(activation)
    # Best first: the longest straight sides, the steeper side on the right, and nearest the origin.
    sharp.sort(key=lambda c: (-c.span, abs(c.left) > abs(c.right), abs(c.value), abs(c.at)))
    guesses = [*_from_tails(activation, left, right), *(e for c in sharp for e in _from_corner(c))]
    emulators = [Emulator(activation, emulation) for emulation in guesses]
    for emulator in sorted(emulators, key=_dearness):
        if emulator.converges():
            return emulator
    bends = f"it has corners at {', '.join(map(str, sharp[:3]))}" if sharp else "we found no corner"
    tried = f"; {guesses[0]} did not close in on ReLU" if guesses else ""
    raise Unsupported(
        f"no emulation of ReLU was found for {activation.name!r}: far to the left it {left}, "
        f"far to the right it {right}, and {bends}{tried}; {INSTEAD}"
    )


def _dearness(emulator: Emulator) -> tuple[int, bool]:
    """A sort key: by kind, and within a kind those that need no rescaling first."""
    return _PREFERENCE.index(emulator.kind), bool(getattr(emulator.emulation, "zoom", 0))


def _oriented(left: float, right: float) -> tuple[dict[str, Any], float]:
    """Take the steeper of two slopes as ReLU's rising side.

    Returns the emulation's arguments `slope` and `mirrored`, and the *leak*: the other slope
    divided by the steeper one. The leak is 0 for ReLU, between 0 and 1 for a leaky ReLU, and −1 for
    abs.
    """
    slope, other = (left, right) if abs(left) > abs(right) else (right, left)
    leak = other / slope if slope else math.nan
    return {"slope": slope, "mirrored": abs(left) > abs(right)}, leak


def _from_tails(activation: Activation, left: Tail, right: Tail) -> Iterator[Emulation]:
    """The emulation that looks at σ from far away, where its two tails seem to form a corner.

    That corner is where the tails' lines cross. But if σ and its rising tail both pass through the
    origin, the origin is used, which gives the familiar σ(n·z)/n.
    """
    form, leak = _oriented(left.slope, right.slope)
    if not -1 <= leak < 1:
        return
    slope = form["slope"]
    rising = left if form["mirrored"] else right
    offset = round(rising.offset / slope, 8)
    if offset or values_at(activation, [0.0, 0.0])[0]:
        # Adding 0.0 turns −0.0 into 0.0, which reads better when the emulation is printed.
        form["corner"] = round((left.offset - right.offset) / (right.slope - left.slope), 8) + 0.0
        form["value"] = slope * (form["corner"] + offset) + 0.0
    if leak < 0:
        yield Reflect(**form, leak=-leak, zoom=round(1 + math.log2(1 - 1 / leak), 2))
    elif leak > 0:
        yield Repeat(**form, zoom=round(-math.log2(leak), 2))
    else:
        yield Rescale(**form)


def _from_corner(corner: Corner) -> Iterator[Emulation]:
    """The emulation that works close to a sharp corner, if its two sides allow one."""
    form, leak = _oriented(corner.left, corner.right)
    form |= {"corner": corner.at, "value": corner.value}
    if leak == 0:
        yield Fit(**form, span=corner.span) if corner.span else Magnify(**form)
    elif 0 < leak < 1 and corner.span:
        yield Repeat(**form, span=corner.span)
    elif leak < 0 and corner.span:
        yield Reflect(**form, span=corner.span, leak=-leak)
