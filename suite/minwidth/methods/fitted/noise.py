"""Noisy rows: the best network that they allow, and whether their noise forbids a tolerance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import torch

from minwidth.errors import Unsupported
from minwidth.methods.fitted.ladder import Ladder, Rung
from minwidth.methods.fitted.runs import Shape
from minwidth.methods.fitted.search import DEPTHS, SEARCHED_PARAMETERS, Fitted, Search, shape_of
from minwidth.methods.fitted.units import Units
from minwidth.problem.arrays import Array, Mask, Stream
from minwidth.problem.task import Task

#: The end of every message that points to the tolerance "best".
USE_BEST = "use tolerance='best' in a fit or a build for the best that the rows allow"
#: The widths that are tried where none is given.
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
#: The depths that are tried where the width is free too, each with its least width.
_LEAST_WIDTHS = {1: 1, 2: 2, 3: 4}
#: Noise stops networks of different shapes at one level, and nothing else does. So at least this
#: many rungs must have an error within `_SAME_LEVEL` times the least.
_LEVEL_RUNGS = 3
_SAME_LEVEL = 1.25
#: Noise is unrelated from row to row. A misfit is not noise if it has a correlation over this with
#: the misfit at the nearest row.
_MOST_CORRELATION = 0.35
#: The most rows on which that correlation is taken, of each of the two sets.
_NEIGHBOUR_ROWS = 2**11


def shapes_to_climb(task: Task, width: int | None, depth: int | None) -> list[Shape]:
    """The shapes with this width and this depth, where None is any, by their parameters."""
    first = shape_of(task, width or 1, depth or 1)
    if width or depth:
        sizes = list(product([width] if width else _WIDTHS, [depth] if depth else DEPTHS))
    else:
        sizes = [(w, d) for d, least in _LEAST_WIDTHS.items() for w in _WIDTHS if w >= least]
    shapes = (replace(first, width=w, depth=d) for w, d in sizes if d <= task.max_depth)
    allowed = (s for s in shapes if s == first or s.parameters <= SEARCHED_PARAMETERS)
    return sorted(allowed, key=lambda shape: shape.parameters)


def best_allowed(
    search: Search, width: int | None, depth: int | None, budget: int | None
) -> Fitted:
    """The smallest network that is as good as any that was found."""
    if (least := shape_of(search.units.task, 1, 1)).parameters > SEARCHED_PARAMETERS:
        raise Unsupported(
            f"with {least.d_in:,} inputs the smallest network has {least.parameters:,} parameters, "
            f"and the search for the best takes at most {SEARCHED_PARAMETERS}; choose fewer columns"
        )
    ladder = Ladder(search.activation, search.units, budget)
    rungs = ladder.climb(shapes_to_climb(search.units.task, width, depth))
    network, rows = ladder.finished(ladder.smallest_of_the_best(rungs))
    return Fitted(network, ladder.spent, rows)


def stopped_by_noise(
    search: Search, names: Sequence[str], width: int | None, depth: int | None
) -> Fitted | None:
    """If noise keeps every network from passing, the best of this width and depth; else None.

    Networks of any width are asked first, since a narrow one can also stall for want of width.
    `names` are those of the table's outputs.
    """
    task, ladder = search.units.task, Ladder(search.activation, search.units)
    if shape_of(task, 1, 1).parameters > SEARCHED_PARAMETERS:
        return None
    rungs = ladder.climb(shapes_to_climb(task, None, None), search.passes)
    search.count_steps(ladder.spent)
    if search.passes(rungs[-1].network):
        return None
    outputs = [search.measured(rung.network).parts for rung in rungs]
    errors = np.array([[output.error for output in each] for each in outputs])
    ever_passed = np.any([[output.has_room(task) for output in each] for each in outputs], axis=0)
    best = min(rungs, key=lambda rung: rung.loss)
    noisy = ~ever_passed & _level(errors) & _unrelated(search.units, best)
    if not noisy.any():
        return None
    if width or depth:
        rungs = ladder.climb(shapes_to_climb(task, width, depth), search.passes)
    network, rows = ladder.finished(ladder.smallest_of_the_best(rungs))
    levels = _in_words(names, errors.min(axis=0), noisy)
    advice = f"more size stopped helping at {levels}, which looks like noise; {USE_BEST}"
    return Fitted(network, ladder.spent, rows, advice=advice)


def _level(errors: Array) -> Mask:
    """For each output, whether several rungs reach its least error, from (rungs, outputs)."""
    return np.asarray((errors <= _SAME_LEVEL * errors.min(axis=0)).sum(axis=0) >= _LEVEL_RUNGS)


def _unrelated(units: Units, rung: Rung) -> Mask:
    """For each output, whether its misfits on neighbouring rows have little in common."""
    streams = Stream.CHOOSE, Stream.FIT
    choosing, fitting = (units.points(_NEIGHBOUR_ROWS, stream, 2.0).x.T for stream in streams)
    here, there = (units.misfit(rung.network, _NEIGHBOUR_ROWS, stream) for stream in streams)
    there = there[torch.cdist(torch.tensor(choosing), torch.tensor(fitting)).argmin(dim=1).numpy()]
    sizes = np.linalg.norm(here, axis=0) * np.linalg.norm(there, axis=0)
    return np.asarray((here * there).sum(axis=0) < _MOST_CORRELATION * sizes)


def _in_words(names: Sequence[str], levels: Array, noisy: Mask) -> str:
    if len(names) == 1:
        return f"an error of about {levels[0]:.2g}"
    each = (f"{levels[k]:.2g} in {names[k]!r}" for k in np.flatnonzero(noisy).tolist())
    return f"an error of about {' and '.join(each)}"
