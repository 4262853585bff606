"""The dense networks that `trained` builds: a plain stack, and residual blocks.

Each is written twice: for many models at once, which is how they train, and as the plain torch
module that the core measures.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from minwidth.network.stack import from_maps
from minwidth.problem.arrays import Array

#: A residual block's hidden layer is this many times as wide as the stream that it adds to.
_EXPANSION = 2

#: Each affine map's weights (models, outputs, inputs) and biases (models, outputs, 1).
Maps = Sequence[tuple[Tensor, Tensor]]
#: σ of a tensor that has the models along the given axis.
Batched = Callable[[Tensor, int], Tensor]


@dataclass(frozen=True)
class Architecture:
    """A plain stack of `depth` hidden layers.

    With `gate`, a hidden layer is σ(a)·b, where a and b are the two halves of an affine map.
    """

    width: int
    depth: int
    gate: bool = False

    def shapes(self, d_in: int, d_out: int) -> list[tuple[int, int]]:
        """The outputs and inputs of each affine map."""
        before, units = self._sizes(self.width)
        return [(before, d_in), *[(before, units)] * (self.depth - 1), (d_out, units)]

    def _sizes(self, ungated: int) -> tuple[int, int]:
        """The values that a hidden layer takes, and those that it passes on.

        A gate has three matrices where others have two, so it gets two thirds as many units.
        """
        units = max(2 * ungated // 3, 1)
        return (2 * units, units) if self.gate else (ungated, ungated)

    def values(self, d_in: int) -> int:
        """About how many values a layer has for each point."""
        return self.width

    def start(self, drawn: Sequence[Array], scale: float) -> list[Array]:
        """The maps to start from. `scale` multiplies those that lead into σ."""
        return [*(scale * affine for affine in drawn[:-1]), drawn[-1]]

    def batches(self, points: Tensor, size: int) -> Sequence[Tensor]:
        """Points (models, d, n) in the batches that training takes in turn."""
        return torch.split(points, size, dim=2)

    def outputs(self, maps: Maps, sigma: Batched, x: Tensor) -> Tensor:
        """From (models, d_in, n) to (models, d_out, n)."""
        for weight, bias in maps[:-1]:
            x = self._hidden(sigma, torch.baddbmm(bias, weight, x), units=1)
        return torch.baddbmm(maps[-1][1], maps[-1][0], x)

    def _hidden(self, sigma: Batched, z: Tensor, units: int, models: int = 0) -> Tensor:
        """`units` and `models` are axes of z."""
        if not self.gate:
            return sigma(z, models)
        a, b = z.chunk(2, dim=units)
        a = a.clone(memory_format=torch.contiguous_format)  # σ may overwrite it
        return sigma(a, models) * b

    def module(
        self, maps: Sequence[Array], hidden: Sequence[nn.Module], dtype: torch.dtype
    ) -> nn.Module:
        """One network. `hidden` has the activation, or the whole gate, for each hidden layer."""
        network = from_maps(maps, hidden[0], dtype)
        for layer, sigma in enumerate(hidden):
            network[2 * layer + 1] = sigma
        return network


class Residual(Architecture):
    """`depth` pre-norm blocks, between two linear maps."""

    def shapes(self, d_in: int, d_out: int) -> list[tuple[int, int]]:
        before, units = self._sizes(_EXPANSION * self.width)
        block = [(before, self.width), (self.width, units)]
        return [(self.width, d_in), *block * self.depth, (d_out, self.width)]

    def start(self, drawn: Sequence[Array], scale: float) -> list[Array]:
        maps = list(drawn)
        maps[1:-1:2] = [scale * affine for affine in drawn[1:-1:2]]
        return maps

    def outputs(self, maps: Maps, sigma: Batched, x: Tensor) -> Tensor:
        """The neurons lie along the last axis here, where torch's layer norm wants them."""

        def affine(number: int, h: Tensor) -> Tensor:
            weight, bias = maps[number]
            return torch.baddbmm(bias.mT, h, weight.mT)

        def normed(h: Tensor) -> Tensor:
            return nn.functional.layer_norm(h, (self.width,))

        stream = affine(0, x.mT)
        for number in range(1, len(maps) - 1, 2):
            hidden = self._hidden(sigma, affine(number, normed(stream)), units=2)
            stream = stream + affine(number + 1, hidden)
        return affine(-1, normed(stream)).mT

    def module(
        self, maps: Sequence[Array], hidden: Sequence[nn.Module], dtype: torch.dtype
    ) -> nn.Module:
        norm = nn.LayerNorm(self.width, elementwise_affine=False)
        first, last = (from_maps([affine], hidden[0], dtype) for affine in (maps[0], maps[-1]))
        blocks = [
            _Block(norm, from_maps(maps[2 * number + 1 :][:2], sigma, dtype))
            for number, sigma in enumerate(hidden)
        ]
        return nn.Sequential(first, *blocks, norm, last).eval()


class _Block(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        norm, branch = self
        change: Tensor = branch(norm(input))
        return input + change
