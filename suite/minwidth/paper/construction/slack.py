"""How far from ReLU an emulation may be before its task misses: a cost with no scale in it."""

import math

from minwidth.activation.emulation.emulator import Emulator, Level
from minwidth.paper.construction.design import Design
from minwidth.paper.construction.level import emulate, within_tolerance

#: The search starts this many halvings further from ReLU than the least whole level is.
_HEAD_START = 1
#: From there it halves or doubles the distance, at most this often, until the verdict changes.
_MOST_HALVINGS = 24
#: Bisection then leaves 2% between a distance that passes and one that does not.
_BISECTIONS = 5


def emulation_slack(design: Design, emulator: Emulator, least: Level) -> float | None:
    """The largest distance that passes, or None for an exact emulation.

    The distances that are tried are powers of 2, and the level is worked out from them. So every
    rescaled copy of a function tries the same networks. Where a level counts layers, it cannot be
    split, and the distance is that of the least one.
    """
    convergence = emulator.convergence()
    if not convergence.rate > 0 or not 0 < least.error < math.inf:
        return None
    if not getattr(emulator.emulation, "continuous", False) or convergence.rate >= 1:
        return least.error

    def passes(halvings: float) -> bool:
        level = (halvings + math.log2(convergence.constant)) / -math.log2(convergence.rate)
        return within_tolerance(design, emulate(design, emulator, level))

    start = math.floor(-math.log2(least.error)) - _HEAD_START
    first = passes(start)
    step = -1 if first else 1
    walk = range(start + step, start + step * _MOST_HALVINGS, step)
    turn = next((k for k in walk if passes(k) != first), None)
    if turn is None:
        return least.error
    failing, passing = map(float, sorted([turn, turn - step]))
    for _ in range(_BISECTIONS):
        middle = (failing + passing) / 2
        if passes(middle):
            passing = middle
        else:
            failing = middle
    return float(2**-passing)
