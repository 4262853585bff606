"""The layout of Park et al. (2021) for a target that vanishes outside its box."""

import math
from dataclasses import dataclass, replace

import numpy as np

from minwidth.paper.construction.blueprint.blueprint import Blueprint, assemble
from minwidth.paper.construction.blueprint.clamp import clamped, flagging_encoder
from minwidth.paper.construction.blueprint.decoder import decoder
from minwidth.paper.construction.blueprint.strips import Strips
from minwidth.paper.construction.planning.layouts import CellLayout, slivers_of
from minwidth.paper.construction.planning.segments import grid


@dataclass(frozen=True)
class UnboundedLayout(CellLayout):
    """What lies outside is clamped onto a face, flagged past the last cell, and decoded to 0."""

    @property
    def width(self) -> int:
        return max(self.task.target.d_in + 1, self.task.target.d_out)

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, (strips, fold) = self.task.target, self._plan(budget, gap_share / 2)
        narrowest = min(np.diff(cut.edges).min() for cut in strips)
        margin = 2.0 ** math.floor(math.log2(min(gap_share / target.d_in, narrowest) / 4))
        encode = flagging_encoder(self.width, strips, margin)
        values = np.pad(target.at(grid([cut.centres for cut in strips])), ((0, 2), (0, 0)))
        codes = np.append(np.arange(len(values) - 1.0), encode.box[0, 1] + 1)
        decode = decoder(encode.box, codes, values, fold and replace(fold, exact_last=True))
        faces = [Strips(np.vstack([[0, margin], cut.gaps, [1 - margin, 1]])) for cut in strips]
        return clamped(assemble(target, [encode, decode], faces, slivers_of(strips)), target.box)
