"""A centre and a unit for the standard form, from the place and width of a function's main bend.

The *bend* at a place and a step is the size of a smoothed fourth difference of σ, taken on points
that are one step apart. The step acts as a magnification: a large one sees σ from far away.

From far away, most activations look like a jump (tanh), a corner (GELU) or half a parabola (ReLU²).
Those shapes look the same at every magnification, so their largest bend is proportional to a power
of the step. As the step shrinks, σ's own rounded shape comes into view, and the largest bend leaves
that power law. The distance from the law, in log₂, is the *departure*.

`at_largest_bend` therefore works in three stages:

1. Find the largest bend at every step, from very fine to very coarse.
2. Going from coarse to fine, take the first step with a clear departure. It gives the unit.
3. Take the place of the largest bend at that step as the centre.

Both results come from σ's shape alone, so they move with any shift or rescaling of its input. Most
constants below are thresholds that tell a real bend from rounding noise, or sizes of a search.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from minwidth.activation.standard.stretches import Curve, Frame
from minwidth.problem.arrays import Array

#: The weights of a bend: a fourth difference, smoothed by binomial weights. They give 0 on any
#: cubic, so only the joint of ReLU² stands out, just as the corner of ReLU does.
_TAPS = np.convolve([1, -4, 6, -4, 1], [math.comb(28, k) / 2**28 for k in range(29)])
#: Where each of those weights applies, in steps from the middle one.
_PLACES = np.arange(len(_TAPS)) - len(_TAPS) // 2
#: How many steps are tried in each octave: enough for one of them to match the period of a wave.
_DENSITY = 4
#: The steps that are tried. They reach far below a feature of width 1e-3 and far above one of 1e3.
_STEPS = 2.0 ** np.arange(-22, 26, 1 / _DENSITY)
#: A step coarser than this is rejected: it reflects where `_STEPS` ends, and not σ's shape.
_COARSEST = 2.0**15
#: The unit is this many times the chosen step, which makes the unit of GELU about 1.
_UNIT = 4.0
#: A departure compares each step with the one this many entries later: two octaves coarser.
_LAG = 2 * _DENSITY
#: A departure smaller than this, in log₂, is ignored.
_NOTICEABLE = 0.12
#: The chosen step is where the departure reaches half of its peak, or this value if that is less.
_DECISIVE = 1.0
#: That peak is sought within eight octaves of where the departure starts. Much finer detail, such
#: as an epsilon in the author's formula, then cannot change the unit.
_SPAN = 8 * _DENSITY
#: While the centre is unknown, a search looks this many steps to each side of its guess.
_WIDE = 1024
#: Once the centre is roughly known, a search looks this many steps to each side of it.
_NEAR = 48
#: The search gives up if the centre still moves after this many passes: the bends keep growing
#: further out, so none is the largest.
_PASSES = 5
#: A bend smaller than this share of σ's size at that place is rounding noise, and counts as 0.
_CLEAR = 1e-12
#: The bend at the final centre must exceed this share of σ's size there. A smaller one means that
#: rounding noise chose the place.
_REAL = 1e-9
#: A function with no departure, such as ReLU, needs a step whose bend exceeds this share of σ's
#: size, so that rounding does not blur the place of its corner.
_EXACT = 1e-5
#: Every place whose bend is at least this share of the largest is offered as a centre.
_RIVAL = 0.999
#: On a grid, every bend of at least this share of the largest is followed up. The share is lower
#: than `_RIVAL` because a grid point beside a peak can read 8% too low.
_LARGE = 0.85
#: The last search puts this many points in each step, since one step can hold several peaks.
_FINE = 16
#: A tail is logarithmic if it gains about the same in each of six far octaves: the gains may differ
#: by this share of their mean.
_STEADY = 0.3
#: With a logarithmic tail, the chosen step is the first whose largest bend is this share of what
#: the tail gains in an octave.
_LOG_BEND = 0.01


class _Peaks(NamedTuple):
    """The large bends that were found at each of several steps."""

    #: Where they lie, with a row for each step.
    places: Array
    #: How large they are, in the same layout.
    bends: Array
    #: For each step, the size of σ around its first place, to which rounding noise is proportional.
    sizes: Array


class _Departure(NamedTuple):
    """Where the largest bend leaves the power law that it follows at coarse steps."""

    #: The position in `_STEPS` of the coarsest step whose departure reaches `level`.
    position: int
    #: At coarse steps, the largest bend is proportional to step^power.
    power: float
    #: The departure, in log₂, that marks the chosen step.
    level: float


def at_largest_bend(sigma: Curve) -> Frame | None:
    """The frame of a function with a bend that stands out, or None if it has none."""
    centre = 0.0
    for _ in range(_PASSES):
        places, bends, sizes = _peaks(sigma, centre, _STEPS, _WIDE, count=2, zooms=3)
        largest = bends.max(axis=1)
        if not largest.any():
            return None
        departure = _departure(largest)
        index = departure.position if departure else int(np.flatnonzero(largest)[0])
        # Move on to the next step that saw a bend at all, in case this one saw none.
        index += int((largest[index:] > 0).argmax())
        if _STEPS[index] > _COARSEST:
            return None
        steps_moved = abs(places[index, 0] - centre) / _STEPS[index]
        centre = float(places[index, 0])
        if steps_moved <= _NEAR:
            break
    else:
        return None
    if departure:
        step = _refined(sigma, centre, _STEPS[index], departure.power, departure.level)
    else:
        # σ looks the same at every magnification, so any unit gives the same form. Take the first
        # from 1 up whose bend is well above rounding noise.
        step = _STEPS[((_STEPS >= 1 / _UNIT) & (largest > _EXACT * sizes)).argmax()]
        step = max(step, 1 / _UNIT)
    return _frame(sigma, centre, step)


def between_logarithms(sigma: Curve) -> Frame | None:
    """The frame of a function with logarithmic tails, such as asinh, or None for any other.

    Such a function follows no power law from far away, so it has no departure. But its tail gains
    the same amount in every octave, and that amount is a height against which to measure bends.
    """
    gains = np.diff(sigma(np.outer([-1, 1], _STEPS[-1] * 2.0 ** np.arange(7))))
    # Of the two tails, keep the one that gains more.
    gains = gains[np.abs(gains).max(axis=1).argmax()]
    gain = abs(gains.mean())
    if not np.ptp(gains) < _STEADY * gain:
        return None
    places, bends, _ = _peaks(sigma, 0.0, _STEPS, _WIDE, count=1, zooms=3)
    index = int((bends[:, 0] > _LOG_BEND * gain).argmax())
    if index == 0 or _STEPS[index] >= _COARSEST:
        return None
    # Look again with finer steps around that one, and interpolate between them.
    centre = float(places[index, 0])
    steps = _STEPS[index] * 2 ** np.linspace(-2, 1, 25)
    bends = _peaks(sigma, centre, steps, _NEAR, count=4, zooms=10).bends.max(axis=1)
    step = np.interp(_LOG_BEND * gain, np.maximum.accumulate(bends), steps)
    return _frame(sigma, centre, float(step))


def _frame(sigma: Curve, centre: float, step: float) -> Frame | None:
    """The frame for a chosen step, with the exact places of the largest bends near `centre`.

    None if σ is not finite there, or if no bend rises above rounding noise.
    """
    if not np.isfinite(sigma(centre + 2 * step * _PLACES)).all():
        return None
    steps = np.array([step])
    places, _, sizes = _peaks(sigma, centre, steps, _NEAR, count=8, zooms=0)
    fine = places.T + step * np.arange(-_FINE, _FINE + 1) / _FINE
    bends = _bends(sigma, fine, steps)
    if not bends.max() > _REAL * sizes[0]:
        return None
    tops = (bends[:, 1:-1] >= bends[:, :-2]) & (bends[:, 1:-1] >= bends[:, 2:])
    if not tops.any():
        return None
    places = _climbed(sigma, fine[:, 1:-1][tops][None], steps, 1 / _FINE, zooms=22)
    bends = _bends(sigma, places, steps)
    return Frame(places[bends >= _RIVAL * bends.max()].tolist(), _UNIT * float(step))


def _climbed(sigma: Curve, places: Array, steps: Array, reach: float, zooms: int) -> Array:
    """Move each place to the largest bend within about `reach` steps of it.

    `places` has a row for each step. Each zoom tries seven points, three times closer than the
    last.
    """
    width = steps[:, None, None]
    for zoom in range(zooms):
        trials = places[..., None] + reach * width * np.linspace(-1, 1, 7) / 3.0**zoom
        found = _bends(sigma, trials, width)
        places = np.take_along_axis(trials, found.argmax(axis=2)[..., None], 2)[..., 0]
    return places


def _bends(sigma: Curve, centres: Array, steps: Array) -> Array:
    """The bend at each centre, for its step. It is 0 where σ is not finite."""
    values = sigma(centres[..., None] + steps[..., None] * _PLACES)
    return np.nan_to_num(np.abs((values - values[..., :1]) @ _TAPS), posinf=0)


def _peaks(sigma: Curve, centre: float, steps: Array, reach: int, count: int, zooms: int) -> _Peaks:
    """For each step, `count` of the largest bends within `reach` steps of `centre`.

    Among bends that are about equally large, those nearest to `centre` come first. They are found
    on a grid, and then located more exactly by `zooms` closer looks.
    """
    offsets = np.arange(-reach - len(_TAPS) // 2, reach + len(_TAPS) // 2 + 1)
    values = sigma(centre + steps[:, None] * offsets)
    # Rounding noise has two sources: σ's value is rounded, and so is z, which moves σ by |slope·z|.
    moved = np.abs(np.gradient(values, axis=1) * (centre / steps[:, None] + offsets))
    sizes = correlate1d(np.abs(values) + moved, np.abs(_TAPS))
    bends = np.nan_to_num(np.abs(correlate1d(values, _TAPS)), posinf=0)
    # Keep the bends that are above noise and within reach, and of those only the local maxima.
    bends *= (bends > _CLEAR * sizes) & (np.abs(offsets) <= reach)
    bends *= (bends >= np.roll(bends, 1, axis=1)) & (bends >= np.roll(bends, -1, axis=1))
    large = bends >= _LARGE * bends.max(axis=1, keepdims=True)
    distances = np.where(large, np.abs(offsets), len(offsets)).astype(np.int16)  # quick to sort
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    # If a step has fewer than `count` large bends, its first one fills the rest of the row.
    order = np.where(np.take_along_axis(large, order, 1), order, order[:, :1])
    places = _climbed(sigma, centre + steps[:, None] * offsets[order], steps, 1, zooms)
    found = _bends(sigma, places, steps[:, None]) * bends.any(axis=1, keepdims=True)
    return _Peaks(places, found, np.take_along_axis(sizes, order[:, :1], 1)[:, 0])


def _departures(largest: Array, power: float) -> Array:
    """Each step's departure: how far, in log₂, its bend's growth over two octaves is from the law.

    A running maximum stands in for the bends, so that they never fall as the step grows.
    """
    logs = np.log2(np.maximum.accumulate(largest))
    return np.asarray(np.nan_to_num(np.abs(logs[_LAG:] - logs[:-_LAG] - 2 * power), posinf=0))


def _departure(largest: Array) -> _Departure | None:
    """The departure that sets the unit, from the largest bend at each of `_STEPS`; None if none."""
    seen = np.flatnonzero(largest)
    if len(seen) <= _LAG:
        return None
    # The power is read from the two coarsest octaves that show a bend, to the nearest eighth.
    top = np.maximum.accumulate(largest)[[max(seen[-1] - _LAG, seen[0]), seen[-1]]]
    power = round(float(np.log2(top[1] / top[0]) / 2) * 8) / 8
    inwards = _departures(largest[: seen[-1] + 1], power)[::-1]
    if not (inwards > _NOTICEABLE).any():
        return None
    first = int((inwards > _NOTICEABLE).argmax())
    level = float(np.clip(inwards[first : first + _SPAN].max() / 2, _NOTICEABLE, _DECISIVE))
    position = len(inwards) - 1 - int((inwards >= level).argmax())
    return _Departure(position, power, level)


def _refined(sigma: Curve, centre: float, step: float, power: float, level: float) -> float:
    """The step near `step` at which the departure equals `level`.

    The grid of steps is centred on each new estimate in turn. The result then does not depend on
    where the first grid happened to lie, and so scales exactly with σ's input.
    """
    octaves = np.arange(-2 * _DENSITY, 3 * _DENSITY + 1) / _DENSITY
    for _ in range(6):
        peaks = _peaks(sigma, centre, step * 2**octaves, _NEAR, count=4, zooms=10)
        found = _departures(peaks.bends.max(axis=1), power)
        over = np.flatnonzero((found[:-1] >= level) & (found[1:] < level))
        if not len(over):
            break
        k = over[-1]
        step *= 2 ** (octaves[k] + (found[k] - level) / (found[k] - found[k + 1]) / _DENSITY)
    return float(step)
