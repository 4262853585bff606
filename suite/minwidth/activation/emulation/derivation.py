"""Finding an emulation of ReLU for a function that declares none.

A function can look like ReLU in two ways: from far away, if its tails are two different lines, or
from close up, at a sharp corner. Each suggests an emulation. These guesses are run from the
cheapest kind to the dearest, and the first that is seen to close in on ReLU is taken.
"""

import math
from collections.abc import Iterator
from typing import Any

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Emulation
from minwidth.activation.definition.shape import Corner, Tail, corners, tail, values_at
from minwidth.activation.emulation.emulations import Fit, Magnify, Reflect, Repeat, Rescale
from minwidth.activation.emulation.emulator import Emulator
from minwidth.errors import Unsupported

#: The kinds from the cheapest to the dearest.
_PREFERENCE = ["fit", "rescale", "repeat", "rescale+repeat", "magnify", "reflect"]
#: The way out that each refusal offers.
INSTEAD = "the method `fitted` needs none"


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
