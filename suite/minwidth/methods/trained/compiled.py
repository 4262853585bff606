"""The fast path of training: which recipes the kernel takes, its table and its workspace.

Finding a value's polynomial piece takes a short search, which vectors do badly. But nearly every
cell of the pieces' index lies within one piece, so each cell gets a copy of that piece's row. A
cell with a corner, a jump or the end of a piece gets NaN, and its values are looked up one by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.gradient import autograd_slope, follows_values
from minwidth.activation.definition.pieces import (
    CELL_BITS,
    DEGREE,
    Pieces,
    cell_edges,
    cover,
    sensitivity,
)
from minwidth.activation.standard.standard_form import AS_TYPED, Curve, FunctionKey, StandardForm
from minwidth.methods.trained import kernel
from minwidth.methods.trained.architecture import Architecture
from minwidth.methods.trained.descent import Trainer, without_subnormals
from minwidth.methods.trained.instructions import BLOCK, CELL_ROW, TILE
from minwidth.network.engines.compiling import compiling_is_on
from minwidth.network.engines.vectors import aligned_zeros
from minwidth.problem.arrays import Array

#: The pieces are as close as four roundings of float32 would come.
_ACCURACY = 2.0**-21
#: How far the pieces reach if they can, and how far they must reach to be of use.
_RADIUS, _LEAST_RADIUS = 2.0**30, 16
#: The octaves that have rows for their cells. Further out, float32 cannot hold the coefficients.
_OCTAVES = 16

#: The most multiply-adds of a forward pass in one call of the kernel, so that Ctrl-C is heard.
_WORK_AT_ONCE = 2**32


@dataclass(frozen=True)
class CellTable:
    """`rows` is flat. Its first row holds σ(0), the slope at 0, and the number of the last cell.

    Two rows follow for each cell, for positive and for negative z. Each has a centre, and then the
    coefficients of a polynomial in z − centre. The last cell takes all that lies beyond.
    """

    rows: Array
    pieces: Pieces

    @property
    def arrays(self) -> tuple[Any, ...]:
        """What the kernel is given."""
        return self.rows, self.pieces.radius, self.pieces.rows, self.pieces.cells, CELL_BITS


def cell_table(curve: Curve, at_zero: tuple[float, float], size: float) -> CellTable | None:
    """The table of `curve`, or None if it is too fine or too noisy for one.

    Where values are far below `size`, their accuracy is relative to that. `at_zero` is the value
    and slope at exactly 0, where dead neurons sit and each function has a convention of its own.
    """
    with np.errstate(all="ignore"):
        pieces = cover(curve, lambda z, y: _ACCURACY * (size + sensitivity(z, y)), _RADIUS)
        if pieces is None or pieces.radius < _LEAST_RADIUS:
            return None
        edges = cell_edges(_OCTAVES)
        rows = aligned_zeros(2 * len(edges) + 1, CELL_ROW, dtype=np.float32)
        rows[0, :3] = *at_zero, len(edges) - 1
        rows[1:-2:2] = _rows_between(pieces, edges[:-1], edges[1:])
        rows[2:-2:2] = _rows_between(pieces, -edges[1:], -edges[:-1])
        rows[-2:] = np.nan
    return CellTable(rows.ravel(), pieces)


def _rows_between(pieces: Pieces, low: Array, high: Array) -> Array:
    """For each interval, the row of the one piece that holds it, or NaN if there is none."""
    found = np.searchsorted(pieces.rows[:, 0], low, side="right").clip(max=len(pieces.rows) - 1)
    end, centre, scale = pieces.rows[found, :3].T
    coefficients = pieces.rows[found, 3:] * scale[:, None] ** np.arange(DEGREE + 1)
    held = (-pieces.radius <= low) & (high <= end)
    return np.where(held[:, None], np.column_stack([centre, coefficients]), np.nan)


def table_for_training(
    activation: Activation, form: StandardForm, trainer: Trainer
) -> CellTable | None:
    """The table of the activation's form, or None if only torch can follow this recipe."""
    usual_loss = trainer.p == 2 and not trainer.cross_entropy
    is_plain = type(trainer.architecture) is Architecture
    usual_network = is_plain and not (activation.gate or activation.learn)
    if not (usual_loss and usual_network and trainer.optimiser == "adam" and compiling_is_on()):
        return None
    as_typed = form == AS_TYPED
    if not follows_values(activation, as_typed) or (as_typed and _overflows(activation)):
        return None
    # 0 gets neighbours, as a function that works through masks may give a lone 0 no gradient.
    sigma = partial(trainer.sigma, own=torch.empty(0))
    z = torch.tensor([-1.0, 0.0, 1.0], dtype=torch.float32)
    at_zero = float(sigma(z.clone())[1]), float(autograd_slope(sigma, z)[1])
    return _table(FunctionKey.of(activation), form, at_zero)


def _overflows(activation: Activation) -> bool:
    """Whether float32 loses values that a table, which is made in float64, would have."""
    z = torch.linspace(-1000, 1000, 2001, dtype=torch.float64)
    return bool((activation(z).float().isfinite() & ~activation(z.float()).isfinite()).any())


@lru_cache(maxsize=8)
def _table(key: FunctionKey, form: StandardForm, at_zero: tuple[float, float]) -> CellTable | None:
    curve = partial(form.of, key.activation)
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(curve(np.linspace(-1, 1, 64))), posinf=0)
    return cell_table(curve, at_zero, float(np.quantile(sizes, 0.75)))


def _padded(count: int) -> int:
    return -(-count // BLOCK) * BLOCK


@dataclass(frozen=True)
class CompiledTrainer:
    """Trains one plain stack after another by `trainer`'s recipe, in float32 and in one workspace.

    `shapes` has the outputs and inputs of each affine map.
    """

    trainer: Trainer
    table: CellTable
    shapes: Sequence[tuple[int, int]]

    @cached_property
    def _layout(self) -> Any:
        rows, weights, values = [], 0, 0
        for outputs, inputs in self.shapes:
            rows.append([inputs, outputs, _padded(outputs), _padded(inputs + 1), weights, values])
            weights += _padded(outputs) * _padded(inputs + 1)
            values += _padded(inputs + 1) * TILE
        return np.array(rows, np.int64)

    @cached_property
    def _state(self) -> Array:
        size = int(self._layout[:, kernel.ROWS] @ self._layout[:, kernel.COLUMNS])
        state: Array = aligned_zeros(4, size, dtype=np.float32)
        return state

    @cached_property
    def _workspace(self) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        every = int(self._layout[:, kernel.COLUMNS].sum()) * TILE
        widest = int(self._layout[:, kernel.ROWS].max()) * TILE
        zeros = partial(aligned_zeros, dtype=np.float32)
        space = zeros(every), zeros(every), zeros(2, widest), zeros(widest)
        return space, tuple(aligned_zeros(2, widest, dtype=np.int32))

    @cached_property
    def _maps(self) -> list[Array]:
        """The weights as views of affine maps, less their padding."""
        return [
            self._state[0, start : start + rows * columns].reshape(rows, -1)[:outputs, : inputs + 1]
            for inputs, outputs, rows, columns, start, _ in self._layout
        ]

    def descend(
        self, start: Sequence[Array], rate: float, x: Array, y: Array
    ) -> list[Array] | None:
        """The trained maps, or None if some value left the table. `x` and `y` have a point a row.

        A network that diverges comes back as NaN.
        """
        trainer, (space, scratch) = self.trainer, self._workspace
        for array in (self._state, *space):
            array.fill(0)
        for view, affine in zip(self._maps, start, strict=True):
            view[:] = affine
        space[0][x.shape[1] * TILE :][:TILE] = 1  # the row of ones below the inputs
        lesson = x, y, trainer.batch_size
        at_once = max(_WORK_AT_ONCE // (self._state.shape[1] * max(trainer.batch_size, TILE)), 1)
        with without_subnormals():
            for first in range(0, trainer.steps, at_once):
                schedule = float(rate), first, min(first + at_once, trainer.steps), trainer.steps
                status = kernel.train(
                    self._layout, self._state, space, scratch, self.table.arrays, lesson, schedule
                )
                if status == kernel.OFF_THE_TABLE:
                    return None
                if status == kernel.DIVERGED:
                    return [np.full_like(view, np.nan) for view in self._maps]
        return [view.copy() for view in self._maps]
