"""A look at a target on far more points than any network sees, to find its narrow features.

A sample of ordinary size can miss a narrow peak altogether. A network that ignores the peak would
then be reported with too small an error. The survey prevents that in three stages:

1. It evaluates the target along many short straight *chains* of evenly spaced points. A point's
   *misfit* is how far its value lies from the cubic through the four points before it, or through
   the four after it, whichever is closer. Beside a jump or a kink, one of those sides still fits.
2. A point with an outstanding misfit is a *spike*. From the highest spikes it climbs to the tops of
   their *features*, and puts boxes around each (see `features.py`).
3. `Survey.refined` gives any later sample extra points in those boxes. Spikes outside all boxes
   join the sample too, each weighted by the share of the domain that it stands for.

All coordinates are in the unit cube.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from minwidth.errors import InputError
from minwidth.problem.arrays import Array, Mask, Stream, sobol
from minwidth.problem.features import (
    BOX_POINTS,
    Feature,
    box_points,
    climbed,
    covered,
    feature_at,
    is_contained,
    is_kink_at_a_face,
    narrow_signs,
)
from minwidth.problem.fingerprint import target_digest
from minwidth.problem.target import Target

#: Two values count as equal if they differ by at most this share of the target's range,
_SHARE = 1e-6
#: plus this many units in the last place of its largest value.
_ULPS = 256

#: The points of a chain that are judged.
_LENGTH = 64
#: The extra points at each end of a chain, which give the outermost ones their neighbours.
_MARGIN = 4
#: The longest step between two points of a chain, along any axis.
_STEP = 1 / 512
#: The most coordinates (points times dimension) in a whole survey, which bounds its time.
_MOST_NUMBERS = 2**23
#: The coordinates in one call of the target, which bounds the memory.
_NUMBERS_AT_ONCE = 2**17
#: A spike's misfit is over this many times the misfit that 99% of the points stay under,
_OUTSTANDING = 100
#: and also over this share of the target's range.
_NOTICEABLE = 1e-4
#: The most spikes from which a climb starts.
_MOST_CLIMBS = 24
#: The most features that get boxes.
_MOST_FEATURES = 8
#: The most spikes that are kept outside the boxes. If there are more, a random choice of them
#: stands for all.
_MOST_SPIKES = 4096
#: Only the highest spikes are tested for narrowness: as many as have this many coordinates.
_MOST_TESTED = 2**12
#: If a feature runs out of its boxes, the spikes are counted afresh on this many times the points.
_RECOUNT = 4
#: The surveys that a process keeps. Beyond this number the oldest is dropped.
_REMEMBERED = 1024


def require_function(target: Target) -> None:
    """Refuse a target that is random, or whose value at a point depends on the other points."""
    x = target.locate(sobol(64, len(target.box), Stream.SCALE))
    values = target(x)
    # If float32 holds every value exactly, the target computes in it, and rounds that coarsely.
    with np.errstate(over="ignore"):
        dtype = np.float32 if (values.astype(np.float32) == values).all() else np.float64
    rounding = _SHARE * np.ptp(values) + _ULPS * np.finfo(dtype).eps * np.abs(values).max()
    if (change := np.abs(target(x) - values).max()) > rounding:
        raise InputError(
            f"target {target.name!r} is not a function: two calls on the same points disagree by "
            f"{change:.2g}. For noisy values, draw them once and use mw.Target.from_data"
        )
    pieces = np.concatenate([target(part) for part in np.split(x[::-1], [7, 24])])[::-1]
    if (change := np.abs(pieces - values).max()) > rounding:
        raise InputError(
            f"target {target.name!r} is not a function of one row: a value moves by {change:.2g} "
            "with the other rows of the batch. Does a sum, mean or norm lack its axis?"
        )


@dataclass(frozen=True)
class Survey:
    """What a survey of `count` points found. A misfit above its output's `threshold` is a spike.

    `spikes` are those outside the boxes of `features`, and each stands for `share` of the domain.
    `loose` holds the tops of the features that run on beyond their boxes, such as slanting ridges.
    """

    target: Target
    count: int
    threshold: Array | float = math.inf
    features: tuple[Feature, ...] = ()
    spikes: Array = field(default_factory=lambda: np.empty((0, 0)))
    share: float = 0.0
    loose: tuple[Array, ...] = ()
    #: The outputs' spreads for each p that has been asked for.
    spreads: dict[float, Array] = field(default_factory=dict, init=False)

    def refined(
        self,
        points: Array,
        weights: Array,
        seed: tuple[int, ...],
        part: slice = slice(None),
        per_box: int = BOX_POINTS,
    ) -> tuple[Array, Array]:
        """Extend a weighted sample with points for the features, and return its points and weights.

        The boxes' points and the spikes are added at the end. An original point that lies in a box
        or is itself a spike gets the weight 0, so that no region counts twice. If several samples
        are to be averaged, each passes a different `part`, and so takes its own portion of the
        spikes.
        """
        if not self.features:
            return points, weights
        inside, volumes = box_points(self.features, per_box, *seed, 2)
        spikes = self.spikes[part].reshape(-1, points.shape[1])
        replaced = covered(self.features, points)
        if len(self.spikes):
            replaced |= self._are_spikes(points, seed)
        shares = np.full(len(spikes), self.share * (part.step or 1))
        all_weights = np.concatenate([np.where(replaced, 0.0, weights), volumes, shares])
        return np.vstack([points, inside, spikes]), all_weights

    def _are_spikes(self, points: Array, seed: tuple[int, ...]) -> Mask:
        misfits = _look(self.target, points, 1, np.random.default_rng([*seed, 3])).misfits
        return np.asarray((np.abs(misfits) > self.threshold).any(axis=1))


_surveys: OrderedDict[str | Target, Survey] = OrderedDict()


def survey(target: Target) -> Survey:
    """The target's survey, made once in a process.

    It also refuses a target that is random, depends on its batch, or is not finite somewhere.
    """
    # A digest lets copies of a target share one survey. If the survey is turned off, the digest
    # would cost more than it saves, so the object itself is the key.
    key = target_digest(target) if target.survey else target
    if key not in _surveys:
        require_function(target)
        _surveys[key] = _surveyed(target)
        if len(_surveys) > _REMEMBERED:
            _surveys.popitem(last=False)
    return _surveys[key]


class _Look(NamedTuple):
    """Points, and the signed misfit of each output at each of them."""

    points: Array
    misfits: Array


def _look(target: Target, starts: Array, length: int, rng: np.random.Generator) -> _Look:
    """Judge a chain of `length` points from each start, in a random direction."""
    steps = rng.normal(size=starts.shape)
    steps *= _STEP * rng.uniform(0.5, 1, (len(steps), 1)) / np.abs(steps).max(axis=1, keepdims=True)
    points = starts + np.arange(-_MARGIN, length + _MARGIN)[:, None, None] * steps
    points -= np.floor(points)  # a chain that leaves the cube comes back in at the opposite face
    values = target.at(points.reshape(-1, starts.shape[1])).reshape(*points.shape[:2], -1)
    # A fourth difference is the distance of its first or last point from the cubic through the
    # rest.
    differences = np.diff(values, _MARGIN, axis=0)
    before, after = differences[:length], differences[_MARGIN:]
    misfits = np.where(np.abs(before) < np.abs(after), before, after)
    judged = points[_MARGIN:-_MARGIN].reshape(-1, starts.shape[1])
    return _Look(judged, misfits.reshape(-1, values.shape[2]))


def _looks(target: Target, starts: Array, rng: np.random.Generator) -> Iterator[_Look]:
    """`_look` along whole chains, a few at a time."""
    at_once = max(_NUMBERS_AT_ONCE // (_LENGTH * starts.shape[1]), 1)
    for first in range(0, len(starts), at_once):
        yield _look(target, starts[first : first + at_once], _LENGTH, rng)


def _spikes(looks: Iterable[_Look], threshold: Array) -> _Look:
    """The points that stand out by more than `threshold`, and their misfits."""
    points, misfits = [], []
    for looked_at, found in looks:
        stands_out = (np.abs(found) > threshold).any(axis=1)
        points.append(looked_at[stands_out])
        misfits.append(found[stands_out])
    return _Look(np.concatenate(points), np.concatenate(misfits))


def _threshold(misfits: Array, values: Array) -> Array:
    """For each output, the misfit above which a point is a spike.

    However rough an output is, a misfit larger than its whole range still counts.
    """
    usual = np.quantile(np.abs(misfits), 0.99, axis=0)
    span = np.ptp(values, axis=0)
    rounding = 1e-12 * np.abs(values).max(axis=0) + 1e-300
    outstanding = np.minimum(_OUTSTANDING * usual, np.where(span > 0, span, math.inf))
    return np.asarray(np.maximum(outstanding, _NOTICEABLE * span + rounding))


def _surveyed(target: Target) -> Survey:
    dimension = len(target.box)
    chains = min(target.survey, _MOST_NUMBERS // dimension) // _LENGTH
    if chains < 1:
        return Survey(target, 0)
    # Sobol points are balanced in powers of 2, so the number of chains is rounded down to one.
    starts = sobol(1 << (chains.bit_length() - 1), dimension, Stream.SURVEY)
    values = target.at(starts[:1024])
    count = len(starts) * _LENGTH
    looks = _looks(target, starts, np.random.default_rng(Stream.SURVEY))
    first = next(looks)
    threshold = _threshold(first.misfits, values)
    points, misfits = _spikes(chain([first], looks), threshold)
    features, loose = _features(target, points, misfits, np.ptp(values, axis=0))
    if not features:
        return Survey(target, count, threshold)
    rng = np.random.default_rng([Stream.SURVEY, 1])
    counted = count
    if loose and len(points) < _MOST_SPIKES:
        # The boxes were put around the highest spikes of this very sample, so the spikes outside
        # them would understate the rest of a loose feature. A fresh sample has no such bias.
        starts = sobol(_RECOUNT * len(starts), dimension, Stream.SURVEY, 1)
        points = _spikes(_looks(target, starts, rng), threshold).points
        counted = _RECOUNT * count
    rest = rng.permutation(points[~covered(features, points)])
    share = max(len(rest) / _MOST_SPIKES, 1) / counted
    return Survey(target, count, threshold, features, rest[:_MOST_SPIKES], share, loose)


def _features(
    target: Target, points: Array, misfits: Array, spans: Array
) -> tuple[tuple[Feature, ...], tuple[Array, ...]]:
    """The features among these spikes, and the tops of those that run out of their boxes.

    It climbs from the highest narrow spike that no box holds yet, boxes that feature, and repeats.
    """
    shares = np.abs(misfits) / np.where(spans > 0, spans, 1)
    outputs = shares.argmax(axis=1)  # for each spike, the output that stands out most
    sizes = np.abs(misfits[np.arange(len(points)), outputs])
    waiting = np.argsort(-shares.max(axis=1), kind="stable")[
        : max(_MOST_TESTED // points.shape[1], 1)
    ]
    signs = np.zeros(len(points))
    for output in np.unique(outputs[waiting]):
        own = waiting[outputs[waiting] == output]
        signs[own] = narrow_signs(_Output(target, output), points[own], sizes[own])
    features: list[Feature] = []
    loose: list[Array] = []
    waiting = waiting[signs[waiting] != 0]
    for _ in range(_MOST_CLIMBS):
        if not len(waiting) or len(features) == _MOST_FEATURES:
            break
        k, waiting = waiting[0], waiting[1:]
        height = _Output(target, outputs[k], signs[k])
        reach = feature_at(height, points[k], sizes[k]).radii.min()
        peak = climbed(height, points[k], min(reach, _STEP))
        rise = float(np.diff(height(np.stack([points[k], peak])))[0])
        feature = feature_at(height, peak, sizes[k] + rise)
        waiting = waiting[~covered([feature], points[waiting])]
        if not is_kink_at_a_face(feature, spans[outputs[k]]):
            features.append(feature)
            if not is_contained(height, feature):
                loose.append(peak)
    return tuple(features), tuple(loose)


@dataclass(frozen=True)
class _Output:
    """One output of a target as a `Height`. A `sign` of −1 turns its dips into peaks."""

    target: Target
    index: int
    sign: float = 1.0

    def __call__(self, unit: Array) -> Array:
        return self.sign * self.target.at(unit)[:, self.index]
