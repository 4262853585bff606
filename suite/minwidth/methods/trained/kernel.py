"""Adam on one plain stack, many steps to a compiled call. `descent.py` does the same in torch.

A batch goes through the network in tiles of `TILE` samples. Below each layer's values lies a row
of ones, so that a bias is one more column of the weights and needs no code of its own.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from minwidth.methods.trained.instructions import LANES, TILE, add_dots, product, read_cells
from minwidth.network.engines.compiling import compiled
from minwidth.network.engines.vectors import Vectors, value_and_slope

#: How a call ends: with its steps taken, with a value that is not finite, or with one at which
#: the table does not know the function.
DONE, DIVERGED, OFF_THE_TABLE = range(3)
#: The columns of `layout`, which has a row for each affine map: its inputs and outputs, its rows
#: and columns with their padding, and where its weights and the values of its inputs start.
INPUTS, OUTPUTS, ROWS, COLUMNS, WEIGHTS, VALUES = range(6)
#: The defaults of `torch.optim.Adam`.
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8

_OPTIONS: Any = {"_nrt": False, "fastmath": {"contract"}, "error_model": "numpy", "nogil": True}
_compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(**_OPTIONS)


@_compiled
def _activate(z: Any, slopes: Any, count: int, table: Any, scratch: Any) -> int:
    """Turns the first `count` values of z into σ(z), and fills `slopes`."""
    cell_rows, radius, rows, cells, cell_bits = table
    places, gaps = scratch
    if not read_cells(z, slopes, count, cell_rows, places, gaps):
        return DONE
    for vector in range(count // LANES):
        mask, k = gaps[vector], vector * LANES
        while mask:
            if mask & 1:
                if not abs(z[k]) < radius:
                    return OFF_THE_TABLE if abs(z[k]) < np.inf else DIVERGED
                z[k], slopes[k] = value_and_slope(np.float64(z[k]), rows, cells, cell_bits)
                if np.isnan(z[k]):
                    return OFF_THE_TABLE
            mask, k = mask >> 1, k + 1
    return DONE


@_compiled
def _fill(rows: Any, points: Any, first: int, count: int) -> None:
    """A tile of `count` points from `first` on. The last one also fills the spare lanes."""
    for lane in range(TILE):
        point = points[np.uint64(first + min(lane, count - 1))]
        for k in range(len(point)):
            rows[np.uint64(k * TILE + lane)] = point[k]


@_compiled
def _forward(layout: Any, weights: Any, space: Any, table: Any, scratch: Any) -> int:
    """From the tile's inputs to the network's outputs, which go into `deltas[0]`."""
    values, slopes, deltas, _ = space
    for layer in range(len(layout)):
        own, is_last = layout[layer], layer == len(layout) - 1
        start = 0 if is_last else layout[layer + 1, VALUES]
        z = deltas[0] if is_last else values[start:]
        shape = own[ROWS], own[INPUTS] + 1, own[COLUMNS], 1
        product(z, weights[own[WEIGHTS] :], values[own[VALUES] :], None, shape)
        if not is_last:
            count = own[OUTPUTS] * TILE
            status: int = _activate(z, slopes[start:], count, table, scratch)
            if status != DONE:
                return status
            z[count : count + TILE] = 1
    return DONE


@_compiled
def _misfit(outputs: Any, wanted: Any, rows: int, count: int, weight: Any) -> None:
    """The squared error's gradient at the outputs, in place. The spare lanes get 0."""
    for k in range(rows):
        row, goal = outputs[k * TILE :], wanted[k * TILE :]
        for lane in range(TILE):
            row[lane] = weight * (row[lane] - goal[lane]) if lane < count else np.float32(0)


@_compiled
def _backward(layout: Any, weights: Any, gradient: Any, space: Any) -> None:
    """Adds the tile's part to the gradient, from the misfit in `deltas[0]`."""
    values, slopes, deltas, _ = space
    for turn in range(len(layout)):
        layer = len(layout) - 1 - turn
        own, delta, below = layout[layer], deltas[turn % 2], deltas[1 - turn % 2]
        add_dots(gradient[own[WEIGHTS] :], delta, values[own[VALUES] :], (own[ROWS], own[COLUMNS]))
        if layer:
            shape = layout[layer - 1, ROWS], own[OUTPUTS], 1, own[COLUMNS]
            product(below, weights[own[WEIGHTS] :], delta, slopes[own[VALUES] :], shape)


@_compiled
def _adam(state: Any, rate: float, step: int) -> None:
    """One update, which also clears the gradient. Steps count from 1."""
    weights, gradient, mean, square = state[0], state[1], state[2], state[3]
    root = math.sqrt(1 - _BETA2**step)
    size, epsilon = np.float32(rate * root / (1 - _BETA1**step)), np.float32(_EPSILON * root)
    for k in range(len(weights)):
        slope = gradient[k]
        first = mean[k] + np.float32(1 - _BETA1) * (slope - mean[k])
        second = square[k] + np.float32(1 - _BETA2) * (slope * slope - square[k])
        weights[k] -= size * first / (np.sqrt(second) + epsilon)
        gradient[k], mean[k], square[k] = 0, first, second


def _train(
    layout: Any, state: Any, space: Any, scratch: Any, table: Any, lesson: Any, schedule: Any
) -> int:
    """Takes the steps from `first` to `stop`, of `steps` in all, under cosine decay.

    `state` has rows for the weights, their gradient and Adam's two averages.
    """
    values, _, deltas, wanted = space
    x, y, batch_size = lesson
    rate, first, stop, steps = schedule
    outputs, batches = y.shape[1], -(-len(x) // batch_size)
    for step in range(first, stop):
        start = step % batches * batch_size
        end = min(start + batch_size, len(x))
        weight = np.float32(2 / outputs / (end - start))
        for tile in range(start, end, TILE):
            count = min(TILE, end - tile)
            _fill(values, x, tile, count)
            _fill(wanted, y, tile, count)
            status: int = _forward(layout, state[0], space, table, scratch)
            if status != DONE:
                return status
            _misfit(deltas[0], wanted, outputs, count, weight)
            _backward(layout, state[0], state[1], space)
        _adam(state, rate * (1 + math.cos(math.pi * step / steps)) / 2, step + 1)
    return DONE


train = compiled(_train, uses=(product, Vectors), **_OPTIONS)
