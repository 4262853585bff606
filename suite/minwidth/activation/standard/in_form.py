"""An activation in a given form as a torch module, which users can put into their own models."""

from functools import partial
from typing import Self

import cloudpickle
import torch
from torch import Tensor, nn
from torch.func import functional_call

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import halves
from minwidth.activation.definition.gradient import difference
from minwidth.activation.definition.portable import portable
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm

#: The step of a finite difference, which is large enough for a function that computes in float32.
_STEP = 2.0**-12


class InForm(nn.Module):
    """u ↦ (sigma(centre + unit·u) − value) / height.

    With `gate`, that is applied to the first half of the last axis, and multiplies the second.
    """

    def __init__(self, sigma: nn.Module, form: StandardForm, gate: bool = False) -> None:
        super().__init__()
        self.sigma, self.gate = portable(sigma), gate
        self.centre, self.unit = float(form.centre), float(form.unit)
        self.value, self.height = float(form.value), float(form.height)

    def forward(self, u: Tensor) -> Tensor:
        if self.gate:
            a, b = halves(u)
            return self._formed(a) * b
        return self._formed(u)

    def _formed(self, u: Tensor) -> Tensor:
        values: Tensor = self.sigma(self.centre + self.unit * u)
        return (values - self.value) / self.height

    def extra_repr(self) -> str:
        form = StandardForm(self.centre, self.unit, self.value, self.height)
        return f"{form}, a gate" if self.gate else str(form)

    def train(self, mode: bool = True) -> Self:
        """Keep `sigma` in eval mode, in which it was scored. Otherwise RReLU would turn random."""
        self.training = mode
        return self


class SlopeFromValues(nn.Module):
    """`sigma` with finite differences for its gradient, by its input and by its parameters."""

    def __init__(self, sigma: nn.Module) -> None:
        super().__init__()
        self.sigma = sigma

    def forward(self, z: Tensor) -> Tensor:
        exact = {name: tensor.double() for name, tensor in self.sigma.state_dict().items()}
        at = z.detach().double()
        slopes = [(z, difference(lambda moved: self._values(exact, moved), at, _STEP))]
        for name, parameter in self.sigma.named_parameters():
            if parameter.requires_grad:
                for k, element in enumerate(parameter.flatten()):
                    slopes.append((element, self._by_parameter(exact, name, k, at)))
        result = self._values(exact, at).to(z.dtype)
        for variable, slope in slopes:  # each term is 0, and has this slope
            result = result + slope.to(z.dtype).nan_to_num(0, 0, 0) * (variable - variable.detach())
        return result

    def _values(self, tensors: dict[str, Tensor], z: Tensor) -> Tensor:
        sigma = partial(functional_call, self.sigma, tensors) if tensors else self.sigma
        values: Tensor = sigma(z.clone())
        return values

    def _by_parameter(self, tensors: dict[str, Tensor], name: str, k: int, z: Tensor) -> Tensor:
        def with_element(value: Tensor) -> Tensor:
            moved = tensors[name].flatten().clone()
            moved[k] = value
            return self._values({**tensors, name: moved.view_as(tensors[name])}, z)

        return difference(with_element, tensors[name].flatten()[k], _STEP)


def _unpickled(sigma: bytes, form: StandardForm, gate: bool) -> InForm:
    """Users' files of earlier releases name this function."""
    return InForm(cloudpickle.loads(sigma), form, gate)


def hidden_module(activation: Activation, form: StandardForm, dtype: torch.dtype) -> nn.Module:
    """The module that stands between two affine maps of a network.

    It is the plugin's own module, wrapped in `InForm` only if there is a form or a gate to apply.
    """
    sigma = activation.module(dtype)
    if form == AS_TYPED and not activation.gate:
        return sigma
    return InForm(sigma, form, activation.gate)
