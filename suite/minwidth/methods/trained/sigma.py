"""An activation as training needs it: with its gradient, and parameters for each model."""

from typing import Protocol

import torch
from torch import Tensor

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.gradient import (
    gradient_fault,
    slope_source,
    with_slope_from_values,
)
from minwidth.activation.definition.learning import learnt_parameters
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm
from minwidth.errors import InputError, describe


class Sigma(Protocol):
    def __call__(self, z: Tensor, axis: int = 0, *, own: Tensor) -> Tensor:
        """`z` has the models along `axis`, and `own` (models, count) their parameters."""


def trainable(activation: Activation, form: StandardForm, dtype: torch.dtype, device: str) -> Sigma:
    """The activation in the given form."""
    typed = _own(activation, slope_source(activation, form == AS_TYPED), dtype, device)
    if form == AS_TYPED:
        return typed
    return lambda z, axis=0, *, own: form.applied(lambda inner: typed(inner, axis, own=own), z)


def _own(activation: Activation, source: str, dtype: torch.dtype, device: str) -> Sigma:
    from_values = source == "values"
    if not activation.learn:
        plain = activation.function(dtype, device)
        sigma = with_slope_from_values(activation) if from_values else plain
        return lambda z, axis=0, *, own: sigma(z)
    if from_values:
        raise InputError(
            f"the parameters of {activation.name!r} cannot be trained: {gradient_fault(activation)}"
        )
    module = activation.module(dtype, device)
    shapes = {name: tensor.shape for name, tensor in learnt_parameters(activation, module).items()}

    def one(z: Tensor, own: Tensor) -> Tensor:
        parts = own.split([shape.numel() for shape in shapes.values()])
        tensors = {
            k: part.reshape(shape) for (k, shape), part in zip(shapes.items(), parts, strict=True)
        }
        return torch.as_tensor(torch.func.functional_call(module, tensors, (z,)))

    def every(z: Tensor, axis: int = 0, *, own: Tensor) -> Tensor:
        try:
            return torch.as_tensor(torch.vmap(one, (axis, 0), axis)(z, own))
        except RuntimeError as error:
            raise InputError(
                f"`trained` learns the parameters of {activation.name!r} under torch.vmap, which "
                f"raised {describe(error)}; pass a plain module, or use the method `fitted`"
            ) from error

    return every
