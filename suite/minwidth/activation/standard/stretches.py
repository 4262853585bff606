"""A centre and a unit for the standard form of a function with no largest bend, such as z·cos z.

`bends.py` fails on a function whose bends keep growing further out. This module looks at
*stretches* instead: a stretch is the function on an interval around a place.

- The unit at a place is the half-width at which its stretch starts to curve. Widen a tiny stretch,
  and at some point the share of it that a parabola cannot explain begins to change.
- The centre is the place of least *cost*. For `at_quietest`, the cost is how much the stretch
  varies. A function that gets ever quieter towards one side has no such place, so
  `at_fastest_change` takes the place where the stretch changes its shape fastest.

The unit depends on the centre, and the stretches that decide the centre are measured in units. So
the two are found in turn until neither moves. A stretch that competes for the centre is weighted by
a Gaussian, and *deviation* below always means that Gaussian's standard deviation.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minwidth.problem.arrays import Array

#: A function of a numpy array, applied to each element.
Curve = Callable[[Array], Array]

#: The half-widths that a unit may have, four to an octave.
_WIDTHS = 2.0 ** np.arange(-16, 24, 1 / 4)
#: Where a stretch is sampled to test whether it curves, in half-widths from its middle.
_STRETCH = np.linspace(-1, 1, 33)
#: A stretch has started to curve once the share of it that a parabola leaves unexplained differs by
#: this much from the same share in the narrowest stretch.
_CURVED = 0.02
#: A stretch that varies by less than this share of its values is rounding noise, and is ignored.
_CLEAR = 1e-10
#: A function that never starts to curve gets a unit at which it varies by more than this share of
#: its values, so that its standard form loses few digits to rounding.
_EXACT = 1e-4
#: Where a stretch is sampled when it competes for the centre, in deviations from its middle.
_WINDOW = np.linspace(-4, 4, 65)
#: The Gaussian weight of each of those samples.
_WEIGHTS = np.exp(-(_WINDOW**2) / 2) / np.exp(-(_WINDOW**2) / 2).sum()
#: One deviation is this many units, which is wide enough to average over a wave.
_DEVIATION = 4
#: The places that compete in one pass, in deviations from the centre so far.
_PLACES = np.linspace(-64, 64, 513)
#: A pass takes this many looks. Each after the first is four times closer around the best place.
_ZOOMS = 13
#: A centre is accepted only if every distant place costs more, by at least this share of its cost.
_PROMINENT = 0.25
#: For that test, a place is distant if it lies more than this many deviations from the centre.
_APART = 8
#: The centre and the unit have settled once a pass moves both by less than this share of the unit.
_SETTLED = 1e-4
#: The search gives up if they have not settled after this many passes.
_PASSES = 16


class Frame(NamedTuple):
    """Where a function's standard form is centred, and the unit in which it measures z.

    There are several `centres` if they fit equally well, as the two corners of a clamp do.
    """

    centres: list[float]
    unit: float


def at_zero(sigma: Curve) -> Frame:
    """The frame around 0, which suits a function that looks the same everywhere, as exp does."""
    return Frame([0.0], _unit_at(sigma, 0.0))


def at_quietest(sigma: Curve) -> Frame | None:
    """The frame where σ varies least, for a function that grows towards both sides."""

    def variation(places: Array, deviation: float) -> Array:
        _, spreads = _stretches(sigma, places, deviation)
        return spreads

    return _settled(sigma, variation)


def at_fastest_change(sigma: Curve) -> Frame | None:
    """The frame where σ changes its shape fastest, for a function that is quiet on one side."""

    def likeness(places: Array, deviation: float) -> Array:
        before, _ = _stretches(sigma, places - 0.5 * deviation, deviation)
        after, _ = _stretches(sigma, places + 0.5 * deviation, deviation)
        return np.asarray(-((after - before) ** 2) @ _WEIGHTS)

    return _settled(sigma, likeness)


def _stretches(sigma: Curve, places: Array, deviation: float) -> tuple[Array, Array]:
    """The stretch around each place at mean 0 and variance 1, and its standard deviation before.

    One that is only rounding noise is NaN.
    """
    values = sigma(places[:, None] + deviation * _WINDOW)
    sizes = np.abs(values).max(axis=1, keepdims=True)
    values = values / sizes
    values -= (values @ _WEIGHTS)[:, None]
    spreads = np.sqrt(values**2 @ _WEIGHTS)[:, None]
    spreads[spreads < _CLEAR] = np.nan
    return values / spreads, (spreads * sizes)[:, 0]


def _settled(sigma: Curve, cost: Callable[[Array, float], Array]) -> Frame | None:
    """The frame at the place of least cost, if one stands out from those around it."""
    centre = 0.0
    unit = _unit_at(sigma, centre)
    for _ in range(_PASSES):
        best = centre
        offsets = _PLACES * _DEVIATION * unit
        for _ in range(_ZOOMS):
            costs = cost(best + offsets, _DEVIATION * unit)
            if np.isnan(costs).all():
                return None
            best += float(offsets[np.nanargmin(costs)])
            offsets = (offsets[1] - offsets[0]) * np.linspace(-1, 1, 9)
        found = _unit_at(sigma, best)
        if max(abs(best - centre), abs(found - unit)) < _SETTLED * unit:
            return Frame([best], found) if _stands_out(cost, best, _DEVIATION * unit) else None
        centre, unit = best, found
    return None


def _stands_out(cost: Callable[[Array, float], Array], place: float, deviation: float) -> bool:
    """Whether `place` costs clearly less than every distant place.

    It does not if it won by rounding noise, or if it is just one of many similar waves.
    """
    costs = cost(place + deviation * _PLACES, deviation)
    least = costs[len(costs) // 2]
    distances = np.abs(_PLACES)
    rivals = (costs - least < _PROMINENT * abs(least)) & (distances > _APART)
    return bool(np.isfinite(costs[distances <= 1]).all() and not rivals.any())


def _unit_at(sigma: Curve, place: float) -> float:
    """The half-width at which the stretch around `place` starts to curve.

    A pure power never does, since it looks the same at every half-width. It gets the first
    half-width from 1 up at which its variation is well above rounding noise.
    """
    basis = np.linalg.qr(np.polynomial.legendre.legvander(_STRETCH, 2))[0]
    values = sigma(place + _WIDTHS[:, None] * _STRETCH)
    values = values / np.abs(values).max(axis=1, keepdims=True)
    values -= values.mean(axis=1, keepdims=True)
    spreads = values.std(axis=1)
    clear = spreads > _CLEAR
    # `basis` spans the parabolas, so this is the share of each stretch that no parabola explains.
    shares = (np.std(values - values @ basis @ basis.T, axis=1) / spreads)[clear]
    changes = np.abs(shares - shares[:1])
    if not (changes > _CURVED).any():
        return max(float(_WIDTHS[((_WIDTHS >= 1) & (spreads > _EXACT)).argmax()]), 1.0)
    k = int((changes > _CURVED).argmax())
    return float(np.interp(_CURVED, changes[k - 1 : k + 1], _WIDTHS[clear][k - 1 : k + 1]))
