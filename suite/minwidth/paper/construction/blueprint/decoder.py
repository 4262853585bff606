"""The decoder: a scalar code in register 0 goes to a vector in the first registers."""

from dataclasses import dataclass

import numpy as np

from minwidth.paper.construction.blueprint.block import Block, affine, compose
from minwidth.paper.construction.blueprint.lemma1 import sweep, zigzag
from minwidth.problem.arrays import Array

#: In a gap, a rough emulation can give a code beyond the last one. So the decoder stays constant up
#: to this many times the last code. Otherwise such a point would have a huge error, too rare for
#: any sample to gauge.
_OVERSHOOT = 9 / 8


@dataclass(frozen=True)
class Fold:
    """Two outputs share one register, as a position on a zigzag of `rows` rows.

    Output `exact` runs along the rows. Output `rounded` is moved to the nearest row, by at most
    1/rows of its range. With `exact_last`, the rows are shifted to pass through the last value.
    """

    rounded: int
    exact: int
    rows: int
    exact_last: bool = False


def decoder(box: Array, codes: Array, values: Array, fold: Fold | None = None) -> Block:
    """Map the rising `codes[k]` to `values[k]`, at one layer a code or fewer.

    With fewer outputs than registers this is one sweep, linear between the codes and constant
    beyond them. With as many outputs as registers it takes a `fold`, which costs a layer a row:
    once the sweep has freed the code's register, the shared one is bent into its two outputs.
    """
    width, d_out = len(box), values.shape[1]
    low = values.min(axis=0)
    span = np.ptp(values, axis=0)
    unit = (values - low) / np.where(span > 0, span, 1)
    register_of = np.arange(d_out) + 1
    if fold is not None:
        register_of = np.arange(d_out) + (np.arange(d_out) < fold.rounded)
        register_of[fold.rounded] = 0
        unit[:, fold.exact] = _position(unit[:, fold.exact], unit[:, fold.rounded], fold.rows)
        unit[:, fold.rounded] = 0
        span[fold.rounded] /= fold.rows
        if fold.exact_last:
            low[fold.rounded] = values[-1, fold.rounded] - span[fold.rounded] * unit[-1, fold.exact]
    table = np.zeros((len(codes), width))
    table[:, register_of] = unit
    del unit

    roomy = box.copy()
    roomy[0, 1] *= _OVERSHOOT
    blocks = [sweep(roomy, 0, *_corners(codes, table))]
    del table
    if fold is not None:
        blocks.append(zigzag(blocks[0].box, register_of[fold.exact], 0, np.ones(fold.rows)))
    restore = np.zeros((width, width))
    restore[np.arange(d_out), register_of] = span
    return compose(*blocks, affine(blocks[-1].box, restore, np.pad(low, (0, width - d_out))))


def _position(along: Array, across: Array, rows: int) -> Array:
    """The zigzag's position that has this `along` and is nearest to `across`; both in [0, 1]."""
    height = across * rows
    row = np.clip(np.floor(height) + np.array([[-1], [0], [1]]), 0, rows - 1)
    position = row + np.where(row % 2, 1 - along, along)  # also the height of that point
    return np.asarray(position[np.abs(position - height).argmin(axis=0), np.arange(len(height))])


def _corners(codes: Array, table: Array) -> tuple[Array, Array]:
    """Merge equal neighbours: drop each knot that lies on the line through the two beside it."""
    codes, table = np.append(codes, codes[-1] + 1), np.concatenate([table, table[-1:]])
    slopes = np.diff(table, axis=0) / np.diff(codes)[:, None]
    keep = np.ones(len(codes), dtype=bool)
    keep[1:-1] = (slopes[1:] != slopes[:-1]).any(axis=1)
    return codes[keep], table[keep]
