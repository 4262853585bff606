"""`mw.swap`: an activation in the user's own model."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError
from minwidth.network.places import Place, leave_fused_paths, places
from minwidth.plugins.catalogue import Plugins, find_activation_or_gate

Model = TypeVar("Model", bound=nn.Module)


def swap(
    model: Model,
    activation: Activation | str,
    old: type[nn.Module] | Sequence[type[nn.Module]],
    *,
    plugins: Plugins = (),
) -> Model:
    """Put an `activation.layer()` of its own in each place where the model holds an `old`.

    Args:
        model: Any torch module. It is changed in place.
        activation: A `mw.Activation` or its name. A gate halves the last axis, so it must replace
            another gate, or stand between linear layers that give 2n features and take n.
        old: The class or classes to replace. `nn.ReLU` also finds an attribute that holds `F.relu`,
            and so on. A function that `forward` calls by its name is not replaced.
        plugins: Plugin files that register the names.

    Returns:
        The model.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> mw.swap(model, mw.Activation("mine", torch.nn.Mish), torch.nn.ReLU)[1]
        Mish()
    """
    found = find_activation_or_gate(activation, plugins)
    kinds = tuple(old) if isinstance(old, list | tuple) else (old,)
    if not kinds or not all(isinstance(k, type) and issubclass(k, nn.Module) for k in kinds):
        raise InputError(f"old must be one or more classes of module, such as nn.GELU, not {old!r}")
    if not (spots := places(model, kinds)):
        leaves = {type(part).__name__ for part in model.modules() if not any(part.children())}
        raise InputError(
            f"the model holds no {' or '.join(kind.__name__ for kind in kinds)}; "
            f"its layers are of the classes {', '.join(sorted(leaves))}"
        )
    layers = []
    with torch.random.fork_rng(devices=[]):
        for place in spots:
            if found.gate:
                _require_room_for_gate(place, found.name)
            # A layer with random parameters starts differently in each place.
            torch.default_generator.manual_seed(int(torch.randint(2**62, (), device="cpu")))
            layers.append(found.layer())
    for place, layer in zip(spots, layers, strict=True):
        place.put(layer, model)
    leave_fused_paths(model)
    return model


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
        return bool(copy.deepcopy(place.held)(torch.zeros(2, 4, 6)).shape == (2, 4, 3))
    return False


def _sizes_around(place: Place) -> list[tuple[int, int]]:
    """(Features given, features taken) for each two linear layers that may enclose the place."""
    if isinstance(place.parent, nn.Sequential):
        parts, at = list(place.parent), list(place.parent._modules).index(place.attribute)
        pairs = zip(_linear(parts[:at])[-1:], _linear(parts[at + 1 :])[:1], strict=False)
        return [(before[1], after[0]) for before, after in pairs]
    return [(before[1], after[0]) for before, after in pairwise(_linear([place.parent]))]


def _linear(parts: Iterable[nn.Module]) -> list[tuple[int, int]]:
    """The inputs and outputs of each linear layer inside these modules."""
    sizes: list[tuple[Any, Any]] = []
    for layer in (each for part in parts for each in part.modules()):
        if isinstance(layer, nn.Linear):
            sizes.append((layer.in_features, layer.out_features))
        elif hasattr(layer, "nx") and hasattr(layer, "nf"):  # GPT-2's linear layer, Conv1D
            sizes.append((layer.nx, layer.nf))
    return sizes
