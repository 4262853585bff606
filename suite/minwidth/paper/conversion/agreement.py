"""How far a model's outputs have moved. Each output is centred and scaled by itself.

An *output* is one column of a tensor that the model returns, such as one logit. The columns may
lie along the last axis or, as an image's channels do, along the second. The worse reading counts.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

#: With fewer rows than this, neither an output's spread nor its error can be told.
FEWEST_ROWS = 16
#: In a sample with at most so many entries, such as a few points in space, each is an output too.
_SMALL_SAMPLE = 256
#: An entry is a mask, such as −1e4 or −1e9, if it is this large, and `_GAP` times the others.
_MASK, _GAP = 5000, 20

#: The axes that tell the outputs of a tensor apart.
Axes = tuple[int, ...]


def _tables(tensors: Sequence[Tensor], axes: Axes) -> Iterator[Tensor]:
    """The tensors in float64 with a column for each output, in pieces that fit the cache."""
    for tensor in filter(Tensor.numel, tensors):
        columns = math.prod(tensor.shape[axis] for axis in axes)
        table = tensor.movedim(axes, tuple(range(-len(axes), 0))).reshape(-1, columns)
        yield from (piece.double() for piece in table.split(max(2**18 // columns, 1)))


def layouts(tensors: Sequence[Tensor]) -> list[Axes]:
    """The ways to read what one returned tensor was in each batch. () makes it a single output."""
    shapes = {tensor.shape for tensor in tensors}
    if len(ranks := set(map(len, shapes))) > 1:
        return [()]
    rank = ranks.pop()
    # An axis whose length varies, as that of a text does, holds rows.
    fixed = [axis for axis in range(1, rank) if len({shape[axis] for shape in shapes}) == 1]
    first = tensors[0]
    found: list[Axes] = [(k,) for k in fixed if k in (1, rank - 1) and first.shape[k] > 1]
    if found == [(1,), (2,)] and rows(tensors, (1,)) < FEWEST_ROWS:
        found = [(2,)]  # the second axis holds rows, such as a detector's hundred boxes
    is_small = len(fixed) == rank - 1 and math.prod(first.shape[1:]) <= _SMALL_SAMPLE
    if rank > 2 and is_small and rows(tensors, tuple(fixed)) >= FEWEST_ROWS:
        found.append(tuple(fixed))
    return found or [()]


def rows(tensors: Sequence[Tensor], axes: Axes) -> int:
    """How many values each output has."""
    return sum(t.numel() // max(math.prod(t.shape[axis] for axis in axes), 1) for t in tensors)


class Scale(NamedTuple):
    """Each output's variance in the original model. `masks` says which outputs hold masks."""

    axes: Axes
    variance: Tensor
    masks: Tensor
    varies: bool


def scale_of(tensors: Sequence[Tensor], axes: Axes) -> Scale:
    """A mask would swamp the spread of its output, and so is left out of it."""
    masks = _masks(tensors, axes)
    count, total, squares = torch.zeros(3, len(masks), dtype=torch.float64)
    for table in _tables(tensors, axes):
        kept = _unmasked(table, masks)
        count, total = count + kept.sum(0), total + table.where(kept, 0).sum(0)
    mean = total / count.clamp(min=1)
    for table in _tables(tensors, axes):
        squares += (table - mean).where(_unmasked(table, masks), 0).square().sum(0)
    variance = squares / count.clamp(min=1)
    rounding = 4 * min(torch.finfo(tensors[0].dtype).eps, torch.finfo(torch.float32).eps)
    varies = (variance > (rounding * mean) ** 2) & (count >= FEWEST_ROWS)
    # An output that never moves has no scale of its own, so it borrows that of its neighbours.
    borrowed = variance[varies].median() if varies.any() else mean.square().where(mean != 0, 1)
    return Scale(axes, variance.where(varies, borrowed), masks, bool(varies.any()))


def _masks(tensors: Sequence[Tensor], axes: Axes) -> Tensor:
    most, least = torch.tensor([-1, math.inf], dtype=torch.float64)
    for table in _tables(tensors, axes):
        sizes = table.abs()
        most = most.maximum(sizes.where(sizes < _MASK, -1).amax(0))
        least = least.minimum(sizes.where(sizes >= _MASK, math.inf).amin(0))
    masks: Tensor = (most >= 0) & (least > _GAP * most) & least.isfinite()
    return masks


def _unmasked(table: Tensor, masks: Tensor) -> Tensor:
    return table.abs() < table.new_tensor(_MASK).where(masks, math.inf)


class Errors:
    """The squared errors of one returned tensor's outputs, added up batch by batch."""

    def __init__(self, scale: Scale) -> None:
        self.scale = scale
        self.count, self.squares = (torch.zeros_like(scale.variance) for _ in range(2))

    def add(self, got: Tensor, wanted: Tensor) -> None:
        rounding, axes = torch.finfo(wanted.dtype).eps, self.scale.axes
        for ours, theirs in zip(_tables([got], axes), _tables([wanted], axes), strict=True):
            off, kept = ours - theirs, _unmasked(theirs, self.scale.masks)
            if not kept.all():  # a mask that stays is no error, even if it is infinite
                stays = (ours == theirs) | (off.abs() / theirs.abs() <= rounding)
                off = off.where(kept | ~stays, 0)
            self.count += kept.sum(0)
            self.squares += off.square().sum(0)

    @property
    def worst(self) -> float:
        relative = self.squares / self.count.clamp(min=1) / self.scale.variance
        return float(relative.nan_to_num(math.inf, math.inf).max().sqrt())
