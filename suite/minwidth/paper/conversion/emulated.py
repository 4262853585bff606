"""What a converted model holds. Users' pickles name these classes."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from minwidth.activation.definition.chain import Chain

#: The least and the greatest input that a chain is given. None leaves that side open.
Limits = tuple[float | None, float | None]
OPEN: Limits = None, None


@dataclass(frozen=True)
class Conversion:
    """What was done, and how well.

    `places` has each place's bound, and `level` is None if no place holds a chain. `gain`, `depth`
    and `width` are the largest of any place. A place follows the old activation up to `headroom`
    times the largest value that it saw. `left` names the model's other activations.
    """

    activation: str
    places: dict[str, float]
    level: int | None
    gain: float
    depth: int
    error: float
    width: int = 1
    headroom: float = math.nan
    left: tuple[str, ...] = ()


class Terms(NamedTuple):
    """constant + slope·z + Σ weight·σ(scale·z + shift). `copies` has those three numbers."""

    constant: float
    slope: float
    copies: tuple[tuple[float, float, float], ...]


class Replacement(nn.Module):
    """A function made of `sigma`. Its weights are constants, so training leaves them."""

    def __init__(self, sigma: nn.Module, inplace: bool) -> None:
        super().__init__()
        self.sigma, self.inplace = sigma, inplace

    @property
    def gain(self) -> float:
        """The largest weight."""
        raise NotImplementedError

    @property
    def depth(self) -> int:
        return 1

    def values(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, z: Tensor) -> Tensor:
        # The fast path of torch's encoder nests its rows. Under torch.fx, `z` is no tensor.
        if isinstance(z, Tensor) and z.is_nested:
            result = torch.nested.as_nested_tensor([self.values(row) for row in z.unbind()])
        else:
            result = self.values(z)
        return z.copy_(result) if self.inplace else result

    def train(self, mode: bool = True) -> Self:
        """Keep `sigma` in eval mode, which is the function that the weights were made for."""
        self.training = mode
        return self


class Emulated(Replacement):
    """A chain of `sigma` in a ReLU's place."""

    def __init__(self, sigma: nn.Module, chain: Chain, limits: Limits, inplace: bool) -> None:
        super().__init__(sigma, inplace)
        self.chain, self.limits = chain, limits

    @property
    def gain(self) -> float:
        return self.chain.gain

    @property
    def depth(self) -> int:
        return self.chain.depth

    def values(self, z: Tensor) -> Tensor:
        if self.limits != OPEN:
            # The backward pass of `clamp` needs its input, which an in-place layer overwrites.
            z = (z.clone() if self.inplace else z).clamp(*self.limits)
        return self.chain(self.sigma, z)

    def extra_repr(self) -> str:
        return f"gain={self.gain:g}, depth={self.depth}, limits={self.limits}"


class Summed(Replacement):
    """A sum of copies of `sigma`. It adds one at a time, so that a wider one needs no more room."""

    def __init__(self, sigma: nn.Module, terms: Terms, inplace: bool) -> None:
        super().__init__(sigma, inplace)
        self.constant, self.slope, self.copies = terms

    @property
    def gain(self) -> float:
        return max(abs(self.slope), *(max(abs(weight), scale) for weight, scale, _ in self.copies))

    def values(self, z: Tensor) -> Tensor:
        # The terms partly cancel, which half precision could not follow.
        precise = z.to(torch.promote_types(z.dtype, torch.float32))
        dtype = next(self.sigma.parameters(), precise).dtype  # as PReLU's, they may not mix dtypes
        total = self.slope * precise + self.constant
        for weight, scale, shift in self.copies:
            total.add_(self.sigma((scale * precise).add_(shift).to(dtype)), alpha=weight)
        return total.to(z.dtype)

    def extra_repr(self) -> str:
        return f"width={len(self.copies)}"
