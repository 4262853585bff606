"""Finding the calls such as `F.relu(x)` that a model makes on example inputs."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import checkpoint
from torch.utils._python_dispatch import TorchDispatchMode

from minwidth.errors import InputError
from minwidth.plugins.batches import run, same_draws_afterwards
from minwidth.plugins.calls import (
    SPELLINGS,
    Call,
    Calls,
    calling_frame,
    frames,
    receiver,
    recognised,
    reroute,
)
from minwidth.plugins.places import Place


@dataclass
class Caller:
    """A module whose `methods` call activations. `places` has one for each function called."""

    name: str
    module: nn.Module
    calls: Calls = field(default_factory=Calls)
    methods: set[str] = field(default_factory=set)
    places: list[Place] = field(default_factory=list)

    def note(self, function: Any, call: Call) -> None:
        if call.signature in self.calls.attributes:
            return
        attribute = call.signature[0]
        while attribute in self.calls.attributes.values():
            attribute += "_"
        self.calls.attributes[call.signature] = attribute
        old = partial(_as_called, function, call.args, call.kwargs)
        name = f"{self.name}.{attribute}()".removeprefix(".")
        self.places.append(Place(name, self.calls, attribute, old, self.module))

    def reroute(self) -> None:
        """Send the calls to the places, which must get their layers before the model runs."""
        reroute(self.module, sorted(self.methods), self.calls)


def _as_called(function: Any, args: Any, kwargs: Any, z: Tensor) -> Any:
    return function(z.clone(), *args, **kwargs)


class Found(NamedTuple):
    """`others` has each call of a function that was not asked for, as its module and its name."""

    callers: list[Caller]
    others: set[tuple[nn.Module, str]]


def calls_in(
    model: nn.Module, functions: frozenset[str], batches: Sequence[Any], held: Sequence[Place]
) -> Found:
    """The modules that call these functions on the batches, other than through the places `held`.

    The model runs in eval mode, and once in training mode, which may take other branches.
    """
    devices = {p.device for p in model.parameters() if p.device.type not in ("cpu", "meta")}
    with same_draws_afterwards(devices), _as_objects(held) as replaced:
        search = _Search(model, functions, replaced)
        with search, _Scripts(search):
            for batch in batches:
                run(model, batch)
            with suppress(InputError):  # training may want labels or a larger batch
                run(model, batches[0], training=True)
    if search.refusal:
        raise InputError(search.refusal)
    return Found(list(search.found.values()), search.others)


def users_line() -> str:
    """The file and the line that made the present call."""
    frame = calling_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class _Search(TorchFunctionMode):
    def __init__(self, model: nn.Module, functions: frozenset[str], replaced: set[int]) -> None:
        super().__init__()
        self.functions, self.replaced = functions, replaced
        self.modules = {id(part): (name, part) for name, part in model.named_modules()}
        self.found: dict[int, Caller] = {}
        self.others: set[tuple[nn.Module, str]] = set()
        self.refusal = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = recognised(func, args, kwargs)
        if call is not None:
            self._note(func, call)
        return func(*args, **kwargs)

    def _note(self, function: Any, call: Call) -> None:
        """Give the call to the innermost module that has a method running."""
        stack = [(frame, id(receiver(frame))) for frame in frames()]
        if any(self.is_replaced(frame) for frame, _ in stack):
            return
        running = [(frame, owner) for frame, owner in stack if self._method(frame, owner)]
        if not running:  # a hook on the model itself made the call
            return
        innermost, owner = running[0]
        if call.signature[0] not in self.functions:
            self.others.add((self.modules[owner][1], call.signature[0]))
            return
        inside = stack[: stack.index((innermost, owner))]
        if any(frame.f_code.co_filename == checkpoint.__file__ for frame, _ in inside):
            self.refusal = (
                f"the call of {call.signature[0]} at {users_line()} cannot be replaced, since the "
                "backward pass runs it again outside its module; checkpoint a module or its method"
            )
        if owner not in self.found:
            self.found[owner] = Caller(*self.modules[owner])
        self.found[owner].methods |= {self._method(f, each) for f, each in running if each == owner}
        self.found[owner].note(function, call)

    def is_replaced(self, frame: FrameType) -> bool:
        """Whether the frame runs what stands in a place, and so is to be replaced anyway."""
        runs_it = frame.f_code.co_name in ("forward", "__call__", "_call_impl")
        return runs_it and id(receiver(frame)) in self.replaced

    def _method(self, frame: FrameType, owner: int) -> str:
        """The name under which one of the model's modules has this frame's function, if any."""
        if owner not in self.modules:
            return ""
        name, module = frame.f_code.co_name, self.modules[owner][1]
        if frame.f_code is nn.Module._call_impl.__code__:
            # A `forward` that was assigned may have any name. A hook runs outside of it.
            return "" if module._forward_hooks or module._forward_pre_hooks else "forward"
        is_torchs = name != "forward" and hasattr(nn.Module, name)
        return name if not is_torchs and inspect.isfunction(getattr(type(module), name, 0)) else ""


class _Scripts(TorchDispatchMode):
    """Notices a function that torch computes although the search saw no call, as in a script."""

    supports_higher_order_operators = True

    def __init__(self, search: _Search) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.search = search

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = SPELLINGS[op][0] if op in SPELLINGS else None
        if name in self.search.functions and not any(map(self._accounts_for_it, frames())):
            self.search.refusal = (
                f"{name} is fused into a scripted or compiled function at {users_line()}, so it "
                "cannot be replaced; call the plain function"
            )
        with torch._C.DisableTorchFunction():  # the search must not take this for a call
            return op(*args, **(kwargs or {}))

    def _accounts_for_it(self, frame: FrameType) -> bool:
        is_seen = frame.f_code.co_name == "__torch_function__"
        return is_seen or self.search.is_replaced(frame)


class _Held:
    def __init__(self, function: Any) -> None:
        self.function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


@contextmanager
def _as_objects(held: Sequence[Place]) -> Iterator[set[int]]:
    """The id of an object in each place. A call is a place's own if that object is on the stack."""
    stand_ins = {place: _Held(place.old) for place in held if not isinstance(place.old, nn.Module)}
    for place, stand_in in stand_ins.items():
        vars(place.parent)[place.attribute] = stand_in
    try:
        yield {id(stand_ins.get(place, place.old)) for place in held}
    finally:
        for place in stand_ins:
            vars(place.parent)[place.attribute] = place.old
