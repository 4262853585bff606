"""Networks with a batch norm before each σ: convolutions along the inputs, or dense layers.

A hidden layer has two maps. The first holds its weights, and its bias is unused, as the norm would
remove it. The second has one input, and holds the norm's scale and shift. Many models train as one
convolution with a group for each, and a dense layer is a convolution over a single place.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from minwidth.methods.trained.architecture import Architecture, Batched, Maps
from minwidth.network.stack import from_maps
from minwidth.problem.arrays import Array


class Normed(Architecture):
    """`depth` dense layers of `width` units, and a linear map to the outputs."""

    kernel: ClassVar = 1
    stride: ClassVar = 1

    def _channels(self, d_in: int) -> int:
        """The channels at each place of the input."""
        return d_in

    def _places(self, d_in: int, layers: int) -> int:
        """The places that are left after this many layers."""
        return int(-(-(d_in // self._channels(d_in)) // self.stride**layers))

    def shapes(self, d_in: int, d_out: int) -> list[tuple[int, int]]:
        """A gate gets the number of units that comes nearest to the ungated network's size."""

        def of(before: int, units: int) -> list[tuple[int, int]]:
            inputs = [self._channels(d_in), *[units] * (self.depth - 1)]
            hidden = [(before, size) for count in inputs for size in (count * self.kernel, 1)]
            return [*hidden, (d_out, units * self._places(d_in, self.depth))]

        ungated = of(self.width, self.width)
        if not self.gate:
            return ungated
        gated = (of(2 * units, units) for units in range(1, self.width + 1))
        return min(gated, key=lambda shapes: abs(_parameters(shapes) - _parameters(ungated)))

    def values(self, d_in: int) -> int:
        places = (self._places(d_in, layer + 1) for layer in range(self.depth))
        return self.width * sum(places) // self.depth

    def start(self, drawn: Sequence[Array], scale: float) -> list[Array]:
        maps = list(drawn)
        maps[1::2] = [np.tile([scale, 0.0], (len(norm), 1)) for norm in drawn[1::2]]
        return maps

    def batches(self, points: Tensor, size: int) -> Sequence[Tensor]:
        """Points that are left over join the batches, as a norm fails on a batch of very few."""
        return points.tensor_split(max(points.shape[2] // size, 1), dim=2)

    def outputs(self, maps: Maps, sigma: Batched, x: Tensor) -> Tensor:
        """The norms use the statistics of `x`.

        Values lie as (points, places, models, channels), where torch's kernels are fastest.
        """
        models, d_in, count = x.shape
        h = x.reshape(models, self._channels(d_in), -1, count).permute(3, 2, 0, 1).contiguous()
        for (weight, _), (scale, shift) in zip(maps[:-1:2], maps[1::2], strict=True):
            image = h.view(count, 1, h.shape[1], -1).permute(0, 3, 1, 2)
            filters = weight.reshape(-1, 1, self.kernel, h.shape[3]).permute(0, 3, 1, 2)
            z = functional.conv2d(
                image, filters, None, (1, self.stride), (0, self.kernel // 2), groups=models
            )
            z = functional.batch_norm(z, None, None, scale.flatten(), shift.flatten(), True)
            z = z.permute(0, 2, 3, 1).reshape(count, z.shape[3], models, -1).contiguous()
            h = self._hidden(sigma, z, units=3, models=2).contiguous()
        return torch.baddbmm(maps[-1][1], maps[-1][0], h.permute(2, 3, 1, 0).flatten(1, 2))

    def module(
        self, maps: Sequence[Array], hidden: Sequence[nn.Module], dtype: torch.dtype
    ) -> nn.Module:
        """Its norms have yet to see any points."""
        layers: list[nn.Module] = []
        for affine, own, sigma in zip(maps[:-1:2], maps[1::2], hidden, strict=True):
            norm = nn.BatchNorm1d(len(own), dtype=dtype)
            norm.weight, norm.bias = (nn.Parameter(torch.tensor(x, dtype=dtype)) for x in own.T)
            layers += self._layer(torch.tensor(affine[:, :-1], dtype=dtype), norm, sigma)
        return nn.Sequential(*layers, nn.Flatten(), from_maps(maps[-1:], hidden[0], dtype)).eval()

    def _layer(self, weight: Tensor, norm: nn.Module, sigma: nn.Module) -> list[nn.Module]:
        linear = nn.Linear(weight.shape[1], len(weight), bias=False, device="meta")
        linear.weight = nn.Parameter(weight)
        return [linear, norm, sigma]


class Convolutional(Normed):
    """`depth` convolutions of `width` channels, each of which halves the places."""

    kernel: ClassVar = 5
    stride: ClassVar = 2

    def _channels(self, d_in: int) -> int:
        return 1

    def module(
        self, maps: Sequence[Array], hidden: Sequence[nn.Module], dtype: torch.dtype
    ) -> nn.Module:
        return nn.Sequential(nn.Unflatten(1, (1, -1)), super().module(maps, hidden, dtype)).eval()

    def _layer(self, weight: Tensor, norm: nn.Module, sigma: nn.Module) -> list[nn.Module]:
        weight = weight.unflatten(1, (self.kernel, -1)).mT.contiguous()
        sizes = weight.shape[1], len(weight), self.kernel, self.stride, self.kernel // 2
        convolution = nn.Conv1d(*sizes, bias=False, device="meta")
        convolution.weight = nn.Parameter(weight)
        return [convolution, norm, _OverChannels(sigma) if self.gate else sigma]


class _OverChannels(nn.Sequential):
    """A gate that halves the channels, and not the last axis."""

    def forward(self, input: Tensor) -> Tensor:
        values: Tensor = self[0](input.mT.contiguous())
        return values.mT


def _parameters(shapes: Sequence[tuple[int, int]]) -> int:
    """The weights of every map, and the biases of the norms and of the last map."""
    return sum(rows * columns for rows, columns in shapes) + sum(
        rows for rows, _ in [*shapes[1::2], shapes[-1]]
    )
