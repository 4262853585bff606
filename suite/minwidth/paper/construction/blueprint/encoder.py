"""The encoder: almost all of each cell of the unit cube goes to its own scalar code.

Both encoders take the coordinates in the first registers and 0 in the rest. They leave the code
in register 0 and 0 in the rest, at the same width.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from minwidth.paper.construction.blueprint.block import Block, affine, compose
from minwidth.paper.construction.blueprint.blueprint import Strips
from minwidth.paper.construction.blueprint.lemma1 import sweep, zigzag
from minwidth.problem.arrays import Array

#: The part of its unit of code that a line fills. The rest leads to the next line.
LINE_FILL = 7 / 8


def staircase(box: Array, axis: int, into: int, strips: Strips, step: float = 1.0) -> Block:
    """Add step·(number of the strip that holds register `axis`) to register `into`.

    A sweep with a steep riser in each gap: two layers a gap.
    """
    if strips.count == 1:
        return affine(box, np.diag(1.0 * (np.arange(len(box)) != axis)))
    knots = np.append(strips.gaps.ravel(), 1.0)
    values = np.zeros((len(knots), len(box)))
    values[:, into] = step * ((np.arange(len(knots)) + 1) // 2)
    return sweep(box, axis, knots, values)


def line_encoder(width: int, strips: Mapping[int, Strips], linear_axis: int) -> Block:
    """Cut every axis but one: the code is LINE_FILL·x[linear_axis] + the number of the line.

    Lines are numbered in C order over `strips`. Two layers a gap.
    """
    shrink = np.eye(width)
    shrink[linear_axis, linear_axis] = LINE_FILL
    blocks = [affine(_unit_box(width, len(strips) + 1), shrink)]
    return _append_digits(blocks, linear_axis, strips, stride=1)


def encoder(width: int, strips: Sequence[Strips]) -> Block:
    """Cut every axis: the code is the number of the cell, in C order. Two layers a gap.

    With no spare register, the last axis is first swept into the one before it. A zigzag of
    level rows (two more layers a gap) parts the two again, with the last axis now a number.
    """
    box, rest = _unit_box(width, len(strips)), dict(enumerate(strips))
    if len(strips) < width:
        return _append_digits([affine(box, np.eye(width))], width - 1, rest, stride=1)
    last = rest.pop(width - 1)
    blocks = [staircase(box, width - 1, width - 2, last, step=2)]
    if last.count > 1:
        rises = np.arange(2 * last.count - 1) % 2.0
        blocks.append(zigzag(blocks[0].box, width - 2, width - 1, rises))
    return _append_digits(blocks, width - 1, rest, stride=last.count)


def _unit_box(width: int, d_in: int) -> Array:
    return np.outer(np.arange(width) < d_in, [0.0, 1.0])


def _append_digits(
    blocks: list[Block], code: int, strips: Mapping[int, Strips], stride: int
) -> Block:
    """Add the strip numbers to register `code` as ever higher digits, and move it to register 0.

    A riser's slope swamps the low bits of the register that it is added to. So a digit is
    counted in an empty register wherever there is one, and scaled afterwards.
    """
    width = len(blocks[-1].box)
    for axis in reversed(list(strips)):
        box = blocks[-1].box
        empty = [
            register for register in range(width) if register != code and not box[register].any()
        ]
        if not empty:
            blocks.append(staircase(box, axis, code, strips[axis], stride))
        else:
            blocks.append(staircase(box, axis, empty[0], strips[axis]))
            merge = np.eye(width)
            merge[code, empty[0]], merge[empty[0], empty[0]] = stride, 0
            blocks.append(affine(blocks[-1].box, merge))
        stride *= strips[axis].count
    move = np.zeros((width, width))
    move[0, code] = 1
    return compose(*blocks, affine(blocks[-1].box, move))
