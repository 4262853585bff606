"""`mw.swap`, which puts another activation in a model and changes nothing else."""

import copy
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from itertools import chain, pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import as_written, seeded
from minwidth.errors import InputError
from minwidth.plugins.batches import batches_of
from minwidth.plugins.call_search import calls_in
from minwidth.plugins.calls_left import refusing_calls_left as refusing_calls_left
from minwidth.plugins.calls_left import unwatched, watch
from minwidth.plugins.catalogue import Plugins, find_activation_or_gate
from minwidth.plugins.places import (
    Old,
    Place,
    functions_of,
    held_places,
    kinds_of,
    overwrites_its_input,
    put,
)

Model = TypeVar("Model", bound=nn.Module)


class OnCopy(nn.Module):
    """Gives `layer` a copy of the input. With `inplace`, the result then overwrites the input."""

    def __init__(self, layer: nn.Module, inplace: bool) -> None:
        super().__init__()
        self.layer, self.inplace = layer, inplace

    def forward(self, z: Tensor) -> Tensor:
        result: Tensor = self.layer(z.clone())
        if self.inplace:
            return z.copy_(result)
        return result

    def extra_repr(self) -> str:
        return f"inplace={self.inplace}"


def swap(
    model: Model,
    activation: Activation | str,
    old: Old,
    inputs: Any = None,
    *,
    leave_calls: bool = False,
    plugins: Plugins = (),
) -> Model:
    """Put an `activation.layer()` of its own in each place where the model has an `old`.

    Each place keeps its hooks, and works in place just if it did before.

    Args:
        model: Any torch module. It is changed in place.
        activation: A `mw.Activation` or its name. A gate halves the last axis, so it must replace
            another gate, or stand between linear layers that give 2n features and take n.
        old: The class or classes to replace. `nn.ReLU` also finds an attribute that holds `F.relu`,
            and so on.
        inputs: An example batch or a list of them, on which the model is run to find calls such
            as `F.relu(x)`. Those are replaced too, with one layer for each module that makes any.
            A batch is a tensor, a dict of the model's arguments, or in a list a tuple of them.
        leave_calls: Let calls that were not replaced stay. Otherwise a score refuses them.
        plugins: Plugin files that register the names.

    Returns:
        The model.

    Examples:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> mw.swap(model, mw.Activation("mine", torch.nn.Mish), torch.nn.ReLU)[1]
        Mish()
    """
    found, kinds = find_activation_or_gate(activation, plugins), kinds_of(old)
    held, functions = held_places(model, kinds), functions_of(kinds)
    with unwatched(model):
        calling = []
        if inputs is not None and functions:
            batches = batches_of(inputs)
            # A model that is built for a gate cannot run before it has one.
            with suppress(InputError) if found.gate and held else nullcontext():
                calling = calls_in(model, functions, batches, held).callers
        places = [*held, *(place for caller in calling for place in caller.places)]
        if not places:
            leaves = {type(part).__name__ for part in model.modules() if not any(part.children())}
            advice = "; to replace calls in its forward, pass example `inputs`"
            raise InputError(
                f"the model holds no {' or '.join(kind.__name__ for kind in kinds)}; "
                f"its layers are of the classes {', '.join(sorted(leaves))}"
                f"{advice if functions and inputs is None else ''}"
            )
        # Every refusal comes before the first change.
        layers = {place: _layer_for(place, found, model) for place in places}
        with seeded():
            overwrites = overwrites_its_input(as_written(found.name, found.fn))
        for caller in calling:
            caller.reroute()
        put(model, {at: _working_like(at, layers[at], overwrites, found.gate) for at in places})
    for part in model.modules():
        if isinstance(part, nn.TransformerEncoder) and any(p.owner in part.layers for p in places):
            part.use_nested_tensor = False  # few functions take the nested tensors of its fast path
    if not leave_calls:
        watch(model, functions, list(layers.values()))
    return model


def _layer_for(place: Place, activation: Activation, model: nn.Module) -> nn.Module:
    if activation.gate:
        _require_room_for_gate(place, activation.name)
    layer, like = activation.layer(), place.beside(model)
    state = list(chain(layer.parameters(), layer.buffers()))
    if state and (state[0].is_meta or (like is not None and like.is_meta)):
        raise InputError(
            f"{activation.name!r} has parameters or buffers, whose values the meta device would "
            f"lose at {place.name!r}; load the model's weights first, and swap afterwards"
        )
    return layer


def _working_like(place: Place, layer: nn.Module, overwrites: bool, is_gate: bool) -> nn.Module:
    """The model may read the input again after the activation, as a skip connection does."""
    inplace = overwrites_its_input(place.old) and not is_gate  # a gate's result has another shape
    return OnCopy(layer, inplace) if inplace or overwrites else layer


def _require_room_for_gate(place: Place, name: str) -> None:
    """Refuse here, since pooling or broadcasting can hide a halved axis from a forward pass."""
    if _halves(place) or any(gives == 2 * takes for gives, takes in _sizes_around(place)):
        return
    raise InputError(
        f"the gate {name!r} does not fit at {place.name!r}: it turns 2n features into n, so the "
        "linear layer before it must give twice as many as the one after it takes; "
        "build the model with those sizes where `activation.gate` is true"
    )


def _halves(place: Place) -> bool:
    """Whether what stands there now is a gate too."""
    with suppress(Exception):
        return bool(copy.deepcopy(place.old)(torch.zeros(2, 4, 6)).shape == (2, 4, 3))
    return False


def _sizes_around(place: Place) -> list[tuple[int, int]]:
    """(Features given, features taken) for each two linear layers that may enclose the place."""
    if isinstance(place.parent, nn.Sequential):
        parts, at = list(place.parent), list(place.parent._modules).index(place.attribute)
        pairs = zip(_linear(parts[:at])[-1:], _linear(parts[at + 1 :])[:1], strict=False)
        return [(before[1], after[0]) for before, after in pairs]
    return [(before[1], after[0]) for before, after in pairwise(_linear([place.owner]))]


def _linear(parts: Iterable[nn.Module]) -> list[tuple[int, int]]:
    """The inputs and outputs of each linear layer inside these modules."""
    sizes: list[tuple[Any, Any]] = []
    for layer in (each for part in parts for each in part.modules()):
        if isinstance(layer, nn.Linear):
            sizes.append((layer.in_features, layer.out_features))
        elif hasattr(layer, "nx") and hasattr(layer, "nf"):  # GPT-2's linear layer, Conv1D
            sizes.append((layer.nx, layer.nf))
    return sizes
