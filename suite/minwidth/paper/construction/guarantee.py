"""A network whose error is bounded at every point of the box; docs/construction.md proves it."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from minwidth.activation.definition.chain import Chain
from minwidth.activation.emulation.emulator import Emulator, distance_to_relu
from minwidth.errors import InputError, ToleranceMissed, Unsupported
from minwidth.network.measurement.error import Measurement
from minwidth.paper.construction.blueprint.blueprint import Blueprint
from minwidth.paper.construction.design import UNIFORM_POINTS, Design
from minwidth.paper.construction.level import Emulated, Found, emulate
from minwidth.paper.construction.planning.choice import refuse_if_out_of_reach
from minwidth.paper.construction.planning.grids import depth_of
from minwidth.paper.construction.planning.layouts import Layout, Size
from minwidth.paper.construction.planning.segments import grid
from minwidth.paper.construction.planning.uniform import blueprint_of
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.survey import survey
from minwidth.problem.target import Target
from minwidth.problem.task import Task

#: Chords start at this many points all over the box, and around each narrow feature.
_POINTS, _FEATURE_POINTS = 4096, 512
#: A chord is between 2^-3 and 2^-20 of the box's shortest side long.
_LONGEST_BITS, _SHORTEST_BITS = 3, 20
#: The target's own rounding, in units in the last place, refutes nothing.
_ULPS = 64

#: The shares of the tolerance that the grid may take, tried in turn. The rest is for rounding.
GRID_SHARES = (0.99, 0.9, 0.7, 0.5)
#: An exact emulation is at most this many units in the last place from ReLU.
_EMULATION_ULPS = 4
#: The weights are themselves rounded, in working them out and in storing them. That may move a
#: neuron by this many units in the last place.
_WEIGHT_ULPS = 4
#: The proof needs each neuron to stay within its bound, which has room for this much rounding.
_MOST_DRIFT = 1 / 32
#: Exactness is tried on these bounds before any plan, and later on those of the blueprint.
_FIRST_BOUNDS = (1.0, 2.0**16)


def require_slope(target: Target) -> None:
    """Look along short chords of many lengths, each in the direction of steepest ascent."""
    found, d_in = survey(target), target.d_in
    unit = [sobol(_POINTS, d_in, Stream.PLAN), found.spikes.reshape(-1, d_in)]
    for feature in found.features:
        offsets = 2 * sobol(_FEATURE_POINTS, d_in, Stream.PLAN) - 1
        unit.append((feature.centre + 2 * feature.radii * offsets).clip(0, 1))
    starts, (low, high) = target.locate(np.concatenate(unit)), target.box.T
    bits = np.random.default_rng(0).uniform(_LONGEST_BITS, _SHORTEST_BITS, (len(starts), 1))
    lengths, values = (high - low).min() * 2**-bits, target(starts)

    rises = []
    for axis in np.eye(d_in):
        ahead, behind = ((starts + sign * lengths * axis).clip(low, high) for sign in (1, -1))
        rises.append(target(ahead) - target(behind))
    gradients = np.stack(rises, axis=-1)
    sizes = np.linalg.norm(gradients, axis=-1, keepdims=True)
    directions = gradients / np.where(sizes > 0, sizes, 1)
    steepest = directions[np.arange(len(starts)), sizes[..., 0].argmax(axis=1)]
    ends = (starts + lengths * steepest).clip(low, high)
    require_slope_between(target, np.stack([starts, ends]), np.stack([values, target(ends)]))


def require_slope_between(target: Target, points: Array, values: Array) -> None:
    """Raise InputError if the values at points[0, k] and points[1, k] refute the constant."""
    assert target.lipschitz is not None
    distances = np.linalg.norm(points[1] - points[0], axis=1)
    with np.errstate(over="ignore"):
        in_float32 = (values.astype(np.float32) == values).all()
    size = np.abs(values).max() + target.lipschitz * np.abs(points).max()
    rounding = _ULPS * float(np.finfo(np.float32 if in_float32 else np.float64).eps) * size
    changes = np.abs(values[1] - values[0]).max(axis=1)
    refuting = np.flatnonzero((changes > target.lipschitz * distances + rounding) & (distances > 0))
    if len(refuting):
        k = refuting[(changes[refuting] / distances[refuting]).argmax()]
        raise InputError(
            f"target {target.name!r} declares lipschitz={target.lipschitz:g}, but its slope is "
            f"{changes[k] / distances[k]:.6g} from x = {points[0, k].tolist()} to "
            f"{points[1, k].tolist()}"
        )


@dataclass(frozen=True)
class FlatLayout(Layout):
    """Flat planes, which are within L times half a cell's diagonal of a target of slope L."""

    name = "flat planes"

    @property
    def unit(self) -> float:
        """The least spread of an output. One bound holds for them all, so that one sets it."""
        return float(self.task.scale.min())

    @property
    def _rises(self) -> Array:
        """For each axis, the most that the target can change from one face to the other."""
        target = self.task.target
        assert target.lipschitz is not None
        return np.asarray(target.lipschitz * np.diff(target.box).ravel())

    def counts(self, budget: float) -> list[float]:
        """Cells as near to cubes as whole numbers allow. Short axes go first, and what their
        rounding leaves of the budget goes to the others."""
        rises = self._rises / (2 * budget * self.unit)
        counts, left = [1.0] * len(rises), 1.0
        for done, axis in enumerate(np.argsort(rises)):
            wanted = rises[axis] * math.sqrt((len(rises) - done) / left)
            counts[axis] = max(float(np.ceil(wanted)), 1.0)
            left -= (rises[axis] / counts[axis]) ** 2
        return counts

    def bound(self, counts: list[float]) -> float:
        """The absolute error in exact arithmetic: L times half a cell's diagonal."""
        return float(np.linalg.norm(self._rises / counts)) / 2

    def largest_slopes(self, counts: list[float]) -> Array:
        """For each unit axis, how fast any last part of the network can change with that input.

        Such a part is a maximum of pieces of Q, less Q, and the slopes of Q span less than this.
        """
        return np.asarray(self._rises / self.unit * counts)

    def size(self, budget: float) -> Size:
        return Size(depth_of(self.counts(budget)))

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, counts = self.task.target, [int(count) for count in self.counts(budget)]
        edges = [np.linspace(0, 1, count + 1) for count in counts]
        centres = target.locate(grid([(each[:-1] + each[1:]) / 2 for each in edges]))
        values, cells = target(centres), np.arange(len(centres)).reshape(counts)
        for axis in np.flatnonzero(np.array(counts) > 1):
            pairs = np.stack([np.delete(cells, end, axis).ravel() for end in (-1, 0)])
            require_slope_between(target, centres[pairs], values[pairs])
        planes = np.zeros((len(values), target.d_out, target.d_in + 1))
        planes[..., -1] = values / self.task.scale
        return blueprint_of(self.task, edges, planes, self._rises / self.unit)


def why_no_guarantee(task: Task) -> str:
    """What the task itself lacks for a guarantee, or ""."""
    if math.isfinite(task.p):
        return f"a guarantee bounds the largest error, so it needs p = inf, not p = {task.p:g}"
    if task.target.tokens:
        return "there is no uniform construction (p = inf) for a sequence target"
    if task.target.lipschitz is None:
        return (
            f"a guarantee needs a bound on the slope of target {task.target.name!r}; declare one "
            "with mw.Target(..., lipschitz=L)"
        )
    return ""


def guaranteed_network(task: Task, emulator: Emulator) -> Found:
    """The network has its `sup_bound`. Raises ToleranceMissed if no bound meets the tolerance."""
    if reason := why_no_guarantee(task):
        raise Unsupported(reason)
    start = time.perf_counter()
    for bound in _FIRST_BOUNDS:
        _exact_chain(emulator, bound, task)
    require_slope(task.target)
    layout = FlatLayout(task)
    allowed = task.tolerance * layout.unit
    for share in GRID_SHARES:
        refuse_if_out_of_reach(layout, budget_share=share)
        blueprint = layout.build(share * task.tolerance, 0.0)
        counts = layout.counts(share * task.tolerance)
        rounding = _rounding(task, blueprint, emulator, layout.largest_slopes(counts))
        bound = layout.bound(counts) + rounding
        if bound <= allowed and rounding <= _MOST_DRIFT * layout.unit:
            design = Design(task, blueprint, UNIFORM_POINTS, layout.name)
            planned = time.perf_counter()
            network = emulate(design, emulator, 0)
            network.sup_bound = bound
            emulated = Emulated(network, emulator.level(0, getattr(torch, task.dtype)))
            return Found(design, emulated, planned - start, time.perf_counter() - planned)
        if rounding > (1 - GRID_SHARES[-1]) * allowed:
            break  # a finer grid would only round more
    remedy = "use float64" if task.dtype == "float32" else "loosen the tolerance"
    raise ToleranceMissed(
        f"{task.target.name!r} at tolerance {task.tolerance:g} has no guarantee in {task.dtype}: "
        f"rounding over {blueprint.block.depth:,} layers could add {rounding / layout.unit:.2g} to "
        f"the error; {remedy}"
    )


def require_within_bound(task: Task, bound: float | None, measured: Measurement) -> None:
    """A point past the bound, if there is one, refutes what the proof assumed."""
    if bound is not None and measured.sup_error > bound:
        raise InputError(
            f"target {task.target.name!r} declares lipschitz={task.target.lipschitz:g}, which "
            f"would bound the error by {bound:.6g}, but it is {measured.sup_error:.6g} at "
            f"x = {measured.sup_point.tolist()}"
        )


def _exact_chain(emulator: Emulator, bound: float, task: Task) -> Chain:
    """The one neuron that is ReLU on [−bound, bound], but for rounding."""
    chain = emulator.chain(0, bound)
    size = bound + _offset(chain)
    for dtype in {torch.float64, getattr(torch, task.dtype)}:
        distance = distance_to_relu(emulator.activation, chain, bound, dtype)
        if chain.depth > 1 or not distance <= _EMULATION_ULPS * torch.finfo(dtype).eps * size:
            raise Unsupported(
                f"a guarantee needs an exact emulation of ReLU by one neuron, and "
                f"{emulator.activation.name!r} has none: its emulation is of the kind "
                f"{emulator.kind!r}. Take a function with a sharp corner and a flat side, or do "
                "without the guarantee"
            )
    return chain


def _offset(chain: Chain) -> float:
    """How far from 0 the chain works, in the blueprint's units. Rounding grows with it."""
    (gain, corner), (_, value) = chain.maps[0], chain.maps[-1]
    return abs(corner / (gain or 1.0)) + abs(value)


def _rounding(task: Task, blueprint: Blueprint, emulator: Emulator, slopes: Array) -> float:
    """The most that rounding adds to an output's absolute error.

    Each neuron is off by a few units in the last place of the terms that it adds up. The exact rest
    of the network passes that on times at most 1 from an output's register, and times at most
    `slopes[i]` from that of input i.
    """
    target, block = task.target, blueprint.block
    bounds, classes = blueprint.bound_classes
    offsets = [_offset(_exact_chain(emulator, float(bound), task)) for bound in bounds]
    sizes = (bounds + offsets)[classes]
    inputs = np.pad(np.abs(target.box).max(axis=1), (0, target.d_out))
    terms = np.einsum("kij,kj->ki", np.abs(block.weights), np.vstack([inputs, sizes]))
    terms += np.abs(block.biases)
    hidden = (terms[:-1] + sizes).sum(axis=0)
    passed_on = hidden[: target.d_in] @ slopes + hidden[target.d_in :]
    ulps = len(hidden) + _EMULATION_ULPS + _WEIGHT_ULPS
    return ulps * task.epsilon * float((task.scale * passed_on + terms[-1, : target.d_out]).max())
