"""Where a model holds its activations, and `mw.swap`, which puts another there."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, TypeVar

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError
from minwidth.plugins.catalogue import Plugins, find_activation_or_gate

Kinds = tuple[type[nn.Module], ...]

Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Place:
    """The attribute `attribute` of `parent`. `name` is its path from the model."""

    name: str
    parent: nn.Module
    attribute: str

    @property
    def held(self) -> Any:
        return getattr(self.parent, self.attribute)

    def put(self, layer: nn.Module, model: nn.Module) -> None:
        """Put `layer` here, in the mode, dtype and device of what is around it."""
        held = self.held
        layer.train((held if isinstance(held, nn.Module) else self.parent).training)
        tensors = chain(self.parent.parameters(), model.parameters(), model.buffers())
        if (like := next((t for t in tensors if t.is_floating_point()), None)) is not None:
            layer.to(like.device, like.dtype)
        setattr(self.parent, self.attribute, layer)
        if isinstance(self.parent, nn.TransformerDecoderLayer):
            # A copy of this layer falls back to F.relu unless it finds a plain attribute.
            vars(self.parent)[self.attribute] = layer


def places(model: nn.Module, kinds: Kinds) -> list[Place]:
    """Each place that holds a module of these classes, or torch's function of the same name.

    A module that is registered several times has a place for each.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    found = {(id(place.parent), place.attribute): place for place in _below(model, "", kinds)}
    return list(found.values())


def _below(parent: nn.Module, prefix: str, kinds: Kinds) -> Iterator[Place]:
    # `named_children` would list a module only once, however often it is registered.
    for attribute, held in {**parent._modules, **vars(parent)}.items():
        if isinstance(held, kinds) or _is_function_of(held, kinds):
            yield Place(prefix + attribute, parent, attribute)
        elif isinstance(held, nn.Module) and attribute in parent._modules:
            yield from _below(held, f"{prefix}{attribute}.", kinds)


def _is_function_of(held: Any, kinds: Kinds) -> bool:
    """Whether `held` is to one of the classes what `F.leaky_relu` is to `nn.LeakyReLU`."""
    if not callable(held):
        return False
    name = getattr(held, "__name__", "")
    from_torch = any(held is getattr(home, name, None) for home in (nn.functional, torch))
    return from_torch and any(name.replace("_", "") == kind.__name__.lower() for kind in kinds)


def leave_fused_paths(model: nn.Module) -> None:
    """Make torch's encoders call their activation. In eval mode they use a built-in one."""
    for part in model.modules():
        if isinstance(part, nn.TransformerEncoderLayer):
            part.activation_relu_or_gelu = 0
        if isinstance(part, nn.TransformerEncoder):
            part.use_nested_tensor = False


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
