"""Finding a jump in a target, which no continuous network can follow in the uniform norm."""

import numpy as np

from minwidth.errors import ToleranceMissed
from minwidth.problem.arrays import Array, Stream, sobol
from minwidth.problem.survey import survey
from minwidth.problem.task import Task

#: The search starts on this many short chords, which take the axes in turn, and goes on with the
#: most suspect of them.
_CHORDS, _SUSPECTS, _CHORD_LENGTH = 2048, 64, 1 / 16
#: Each round keeps one piece of a chord. The last leaves 2^-48 of a side.
_PIECES, _ROUNDS = 16, 11
#: Over the last two rounds a jump keeps this share of its height. A steep slope or a cusp does not.
_KEPT = 0.9
#: A relative step this small is the target's own rounding.
_ROUNDING = 1e-12


class Jump(ToleranceMissed):
    """No network of any width or depth meets the tolerance."""


def refuse_if_it_jumps(task: Task) -> None:
    """A continuous function is off by half of a jump's height, on one side or the other."""
    height, where = _largest_jump(task)
    least = height / 2
    if least > max(task.tolerance, _ROUNDING):
        point = ", ".join(f"{x:.6g}" for x in task.target.locate(where[None])[0])
        raise Jump(
            f"{task.target.name!r} jumps by {height:.3g} of its spread at x = [{point}], and a "
            f"network is continuous: for p = inf none has an error under {least:.3g}, against a "
            f"tolerance of {task.tolerance:g}; a finite p allows for jumps"
        )


def _largest_jump(task: Task) -> tuple[float, Array]:
    """Its relative height, 0 if none was found, and its place in the unit cube."""
    starts, ends = _chords(task)
    rounds = []
    for _ in range(_ROUNDS):
        starts, ends, heights = _oddest_pieces(task, starts, ends)
        if len(starts) > _SUSPECTS:
            kept = np.argsort(heights)[-_SUSPECTS:]
            starts, ends, heights = starts[kept], ends[kept], heights[kept]
        rounds.append(heights)
    jumps = np.where(rounds[-1] >= _KEPT * rounds[-3], rounds[-1], 0.0)
    return float(jumps.max()), starts[jumps.argmax()]


def _chords(task: Task) -> tuple[Array, Array]:
    """Chords along the axes, all over the box, and from the middle of each narrow feature."""
    d_in = task.target.d_in
    middles = sobol(_CHORDS, d_in, Stream.PLAN)
    axes = np.random.default_rng(0).permutation(_CHORDS) % d_in
    steps = _CHORD_LENGTH / 2 * np.eye(d_in)[axes]
    starts, ends = [middles - steps], [middles + steps]
    for feature in survey(task.target).features:
        starts.append(np.tile(feature.centre, (d_in, 1)))
        ends.append(feature.centre + 4 * np.diag(feature.radii))
    return np.concatenate(starts).clip(0, 1), np.concatenate(ends).clip(0, 1)


def _oddest_pieces(task: Task, starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Of each chord, the piece whose rise differs most from the usual one, and by how much."""
    points = np.linspace(starts, ends, _PIECES + 1, axis=1)
    values = task.target.at(points.reshape(-1, starts.shape[1])).reshape(*points.shape[:2], -1)
    rises = np.diff(values, axis=1) / task.scale
    odd = np.abs(rises - np.median(rises, axis=1, keepdims=True)).max(axis=2)
    chords, oddest = np.arange(len(starts)), odd.argmax(axis=1)
    return points[chords, oddest], points[chords, oddest + 1], odd[chords, oddest]
