"""Where a model holds an activation, and putting a layer there that changes nothing else."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from minwidth.errors import InputError
from minwidth.plugins.calls import CLASSES, SPELLINGS, Calls, hide_calls_of, plain_name

Kinds = tuple[type[nn.Module], ...]
Old = type[nn.Module] | Sequence[type[nn.Module]]

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_ABOUT_HOOKS = (
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_is_full_backward_hook",
)


@dataclass(frozen=True, eq=False)
class Place:
    """The attribute `attribute` of `parent`, which held `old`. `name` is its path from the model.

    `owner` is the module that uses it: the parent, or the one whose calls the parent stands for.
    """

    name: str
    parent: nn.Module
    attribute: str
    old: Any
    owner: nn.Module

    def beside(self, model: nn.Module) -> Tensor | None:
        """A tensor with the dtype and the device that a layer needs here."""
        tensors = chain(self.owner.parameters(), model.parameters(), model.buffers())
        return next((t for t in tensors if t.is_floating_point()), None)


def kinds_of(old: Old) -> Kinds:
    kinds = tuple(old) if isinstance(old, list | tuple) else (old,)
    if not kinds or not all(isinstance(k, type) and issubclass(k, nn.Module) for k in kinds):
        raise InputError(f"old must be one or more classes of module, such as nn.GELU, not {old!r}")
    return kinds


def functions_of(kinds: Kinds) -> frozenset[str]:
    """The names of torch's functions that are to these classes what `F.relu` is to `nn.ReLU`."""
    return frozenset(CLASSES.keys() & {plain_name(kind.__name__) for kind in kinds})


def held_places(model: nn.Module, kinds: Kinds) -> list[Place]:
    """Each place that holds a module of these classes, or torch's function of the same name.

    A module that is registered several times has a place for each.
    """
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    found = {(id(place.parent), place.attribute): place for place in _below(model, "", kinds)}
    return list(found.values())


def _below(parent: nn.Module, prefix: str, kinds: Kinds) -> Iterator[Place]:
    _require_not_fused(parent, prefix.removesuffix("."), kinds)
    if isinstance(parent, torch.jit.ScriptModule):
        return
    # `named_children` would list a module only once, however often it is registered.
    for attribute, held in {**parent._modules, **vars(parent)}.items():
        # In torch's copy of a decoder layer, `F.relu` hides the module that the layer was given.
        registered = parent._modules.get(attribute)
        if isinstance(held, kinds) or isinstance(registered, kinds) or _is_function(held, kinds):
            _require_no_weights(held, prefix + attribute)
            yield Place(prefix + attribute, parent, attribute, held, parent)
        elif isinstance(held, nn.Module) and registered is not None:
            yield from _below(held, f"{prefix}{attribute}.", kinds)


def _is_function(held: Any, kinds: Kinds) -> bool:
    function = held.func if isinstance(held, partial) else held
    if not inspect.isroutine(function) or function not in SPELLINGS:
        return False
    return SPELLINGS[function][0] in functions_of(kinds)


def _require_not_fused(module: nn.Module, name: str, kinds: Kinds) -> None:
    """A fused module computes the activation inside another operation, where nothing reaches it."""
    inside = set()
    if isinstance(module, nn.RNN | nn.RNNCell):
        inside = {module.nonlinearity}
    elif isinstance(module, torch.jit.ScriptModule) and hasattr(module, "forward"):
        inside = set(map(plain_name, re.findall(r"aten::(\w+)", str(module.inlined_graph))))
    elif type(module).__module__.startswith("torch.ao.nn."):  # such as ConvBnReLU2d
        stem = re.sub(r"\dd$", "", type(module).__name__)
        endings = [each for each, kind in CLASSES.items() if stem.endswith(kind.__name__)]
        inside = set(sorted(endings, key=len)[-1:])  # LeakyReLU also ends in ReLU
    if fused := inside & functions_of(kinds):
        where = f"{type(module).__name__} {name!r}" if name else type(module).__name__
        raise InputError(
            f"{min(fused)} is fused into the {where}, so it cannot be "
            "replaced; start from the model as it was before it was fused, scripted or quantised, "
            "or write that part with plain layers"
        )


def _require_no_weights(held: Any, name: str) -> None:
    """An activation has at most a parameter for each channel. A matrix belongs to a layer."""
    parameters = held.parameters() if isinstance(held, nn.Module) else ()
    if any(not nn.parameter.is_lazy(p) and p.squeeze().ndim > 1 for p in parameters):
        raise InputError(
            f"the {type(held).__name__} {name!r} is fused with a layer, whose weights would be "
            "lost; give `old` the class of the activation alone"
        )


def overwrites_its_input(function: Any) -> bool:
    """Whether a module or a function works in place. A trial tells, if it does not say so."""
    if isinstance(declared := getattr(function, "inplace", None), bool):
        return declared
    with suppress(Exception), torch.random.fork_rng(devices=[]), torch.no_grad():
        before = torch.linspace(-8, 8, 48, device="cpu").reshape(2, 4, 6)
        getattr(function, "forward", function)(z := before.clone())  # `forward` runs no hook
        return not torch.equal(z, before)
    return False


def put(model: nn.Module, layers: Mapping[Place, nn.Module]) -> None:
    """Put each layer in its place, with the mode, dtype, device and hooks of what was there."""
    replaces_calls = any(isinstance(part, Calls) for part in model.modules())
    for place, layer in layers.items():
        if replaces_calls:
            hide_calls_of(layer)
        if isinstance(place.old, nn.Module):
            layer = _with_hooks_of(place.old, layer).train(place.old.training)
        else:
            layer.train(place.owner.training)
        if (like := place.beside(model)) is not None:
            layer.to(like.device, like.dtype)
        setattr(place.parent, place.attribute, layer)
        if isinstance(place.parent, nn.TransformerDecoderLayer):
            # A copy of this layer falls back to F.relu unless it finds a plain attribute.
            vars(place.parent)[place.attribute] = layer
        if isinstance(place.parent, nn.TransformerEncoderLayer):
            place.parent.activation_relu_or_gelu = 0  # in eval mode it would use a built-in one


def _with_hooks_of(old: nn.Module, layer: nn.Module) -> nn.Module:
    """The layer takes over the hooks' own dicts, so that the user's handles still remove them."""
    if not any(getattr(old, name) for name in _HOOKS):
        return layer
    if layer._forward_hooks is old._forward_hooks:  # it has been in this place before
        return layer
    if isinstance(layer, torch.jit.ScriptModule) or any(getattr(layer, name) for name in _HOOKS):
        layer = nn.Sequential(layer)
    for name in (*_HOOKS, *_ABOUT_HOOKS):
        setattr(layer, name, getattr(old, name))
    return layer
