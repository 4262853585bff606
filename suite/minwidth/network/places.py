"""Where a model holds its activations, and putting another module there."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import nn

from minwidth.errors import InputError

Kinds = tuple[type[nn.Module], ...]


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
