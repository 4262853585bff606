"""The layout of a recurrent network: encode each token, number the sequence, decode."""

import math
from dataclasses import dataclass, replace

import numpy as np

from minwidth.network.stack import Recurrence
from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.blueprint.decoder import decoder
from minwidth.paper.construction.blueprint.encoder import encoder
from minwidth.paper.construction.blueprint.recurrence import (
    feedback_for,
    recurrent_layer,
    sequence_codes,
)
from minwidth.paper.construction.planning.layouts import CellLayout, slivers_of
from minwidth.paper.construction.planning.segments import grid


@dataclass(frozen=True)
class SequenceLayout(CellLayout):
    """All tokens share their cells. The decoder has a knot for each sequence of them."""

    length: int
    causal: bool

    def _cells_depth(self, cells: float) -> float:
        cells = min(cells, 1e300 ** (1 / self.length))
        powers = [cells**t for t in range(1, self.length + 1)]
        return float(sum(powers) if self.causal else self.length * powers[-1])

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, (strips, fold) = self.task.target, self._plan(budget, gap_share)
        count = math.prod(cut.count for cut in strips)
        cells = grid([np.arange(float(count))] * self.length)
        centres = grid([cut.centres for cut in strips])[cells.astype(int)]
        values = target.at(centres.reshape(len(cells), -1)).reshape(-1, target.d_out)
        feedback = feedback_for(count, self.causal)
        codes, first = np.unique(sequence_codes(cells, feedback), return_index=True)

        encode = encoder(self.width, strips)
        remember = recurrent_layer(self.width, len(feedback), codes[-1])
        decode = decoder(remember.box, codes, values[first], fold)
        blueprint = assemble(target, [encode, remember, decode], strips, slivers_of(strips))
        return replace(blueprint, recurrence=Recurrence(encode.depth, feedback))
