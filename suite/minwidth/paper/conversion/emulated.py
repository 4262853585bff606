"""What a converted model holds. Users' pickles name these classes."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import nn

from minwidth.activation.definition.chain import Chain

#: The least and the greatest input that a chain is given. None leaves that side open.
Limits = tuple[float | None, float | None]
OPEN: Limits = None, None


@dataclass(frozen=True)
class Conversion:
    """What was done. `places` has each ReLU's bound, and `gain` and `depth` are the largest."""

    activation: str
    places: dict[str, float]
    level: int
    gain: float
    depth: int
    error: float


class Emulated(nn.Module):
    """A chain of `sigma` in a ReLU's place. Its weights are constants, so training leaves them."""

    def __init__(self, sigma: nn.Module, chain: Chain, limits: Limits, inplace: bool) -> None:
        super().__init__()
        self.sigma, self.chain, self.limits, self.inplace = sigma, chain, limits, inplace

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        given = z
        if self.limits != OPEN:
            # The backward pass of `clamp` needs its input, which an in-place layer overwrites.
            given = (z.clone() if self.inplace else z).clamp(*self.limits)
        result = self.chain(self.sigma, given)
        return z.copy_(result) if self.inplace else result

    def train(self, mode: bool = True) -> Self:
        """Keep `sigma` in eval mode, which is the function that the chain was made for."""
        self.training = mode
        return self

    def extra_repr(self) -> str:
        return f"gain={self.chain.gain:g}, depth={self.chain.depth}, limits={self.limits}"
