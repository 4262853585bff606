"""Calls such as `F.relu(x)` in a module's methods, and sending them to a layer instead.

Nothing is traced or rewritten, so the module keeps its class. All of one module's calls of one
function go to one layer, as if it held a single `nn.ReLU`. So neither a branch nor a loop can send
a call to another call's layer. Users' pickles name the classes here.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, NamedTuple, NoReturn, cast

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from minwidth.errors import InputError

_LIBRARIES = tuple(f"{Path(file).parent}{os.sep}" for file in (torch.__file__, __file__))

#: torch's activations by their plain names, such as "leakyrelu" for `nn.LeakyReLU`.
CLASSES = {
    name.lower(): getattr(nn, name)
    for name in nn.modules.activation.__all__
    if name != "MultiheadAttention"
}

#: A function's plain name and its further arguments, such as ("leakyrelu", (0.2,)).
Signature = tuple[str, tuple[Any, ...]]


def plain_name(spelling: str) -> str:
    """One name for `LeakyReLU`, `leaky_relu` and `leaky_relu_`."""
    return spelling.replace("_", "").lower()


def _spellings() -> dict[Any, tuple[str, bool]]:
    """Each function of torch that may be an activation: its plain name, and if it is in place."""
    found = {torch.special.expit: ("sigmoid", False)}
    for home in (nn.functional, torch, Tensor, torch._C._nn):
        for spelling in dir(home):
            name = plain_name(spelling)
            if spelling.islower() and name in (*CLASSES, "clamp", "clampmin", "clip"):
                operator = getattr(torch.ops.aten, spelling, None)
                for function in (
                    getattr(home, spelling),
                    operator,
                    getattr(operator, "default", 0),
                ):
                    if callable(function):
                        found[function] = name, spelling.endswith("_")
    return found


#: It is keyed by the functions themselves, since torch.compile cannot read their names.
SPELLINGS = _spellings()


class Call(NamedTuple):
    """A call of an activation on `z`. `target` is the tensor that it overwrites, if any."""

    signature: Signature
    z: Tensor
    target: Tensor | None
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def recognised(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """The call, if it applies one of torch's activations to floats, however it is spelt."""
    if function not in SPELLINGS:
        return None
    name, in_place = SPELLINGS[function]
    z = args[0] if args else kwargs.get("input")
    if not (isinstance(z, Tensor) and z.is_floating_point()):
        return None
    named = {key: kwargs[key] for key in kwargs if key not in ("input", "inplace", "out")}
    if name in CLASSES:
        options = tuple(v for v in (*args[1:], *named.values()) if not isinstance(v, Tensor))
    elif _clamps_like_relu(*args[1:], **named):
        name, options = "relu", ()
    else:
        return None
    target = z if in_place or kwargs.get("inplace") else kwargs.get("out")
    return Call((name, options), z, target, args[1:], named)


def _clamps_like_relu(min: Any = None, max: Any = None) -> bool:
    return max is None and isinstance(min, int | float) and min == 0


def frames() -> Iterator[FrameType]:
    """The frames of the stack, from the innermost outwards."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def receiver(frame: FrameType) -> Any:
    """The first argument of the frame's function, which in a method is `self` by any name."""
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None


def calling_frame() -> FrameType:
    """The frame that made the present call, outside torch and this package."""
    return next(frame for frame in frames() if not frame.f_code.co_filename.startswith(_LIBRARIES))


def was_compiled(module: nn.Module) -> bool:
    """Whether the present call is part of a graph that torch.compile made of the module.

    A mode has then seen the call already, when it was traced, and must not act on it twice.
    """
    if torch.compiler.is_compiling():
        return False
    frame = calling_frame()
    if not frame.f_code.co_filename.startswith("<eval_with_key>"):
        return False
    return not any(part is receiver(frame) for part in module.modules())


class Calls(nn.Module):
    """The layers that stand for one module's calls. `attributes` says which stands for which."""

    def __init__(self) -> None:
        super().__init__()
        self.attributes: dict[Signature, str] = {}

    def forward(self, z: Tensor) -> Tensor:
        """Change nothing, in case the module runs all of its children in turn."""
        return z


class Rerouting(TorchFunctionMode):
    """Sends each of the module's calls that `calls` has a layer for to that layer."""

    def __init__(self, module: nn.Module, calls: Calls) -> None:
        super().__init__()
        self.module, self.calls = module, calls

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = recognised(func, args, kwargs)
        if call is None or call.signature not in self.calls.attributes or was_compiled(self.module):
            return func(*args, **kwargs)
        layer = getattr(self.calls, self.calls.attributes[call.signature])
        if call.target is None:
            return layer(call.z)
        # The layer's backward pass may need the input, which is about to be overwritten.
        return call.target.copy_(layer(call.z.clone()))


class Hiding(TorchFunctionMode):
    """Hides a new layer's own calls from the modules around it, which would replace them too."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if recognised(func, args, kwargs) is None:
            return func(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            return func(*args, **kwargs)


class Method:
    """Stands in for one method of one module, and runs it under the mode that `mode` makes."""

    def __init__(self, module: nn.Module, name: str, mode: Callable[[], Any]) -> None:
        self.module, self.name, self.mode = module, name, mode
        self.earlier = vars(module).get(name)  # another library may have put its own there
        self.__class__ = _method_for(cast(Any, type(module)), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank_method, (), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__class__ = _method_for(cast(Any, type(self.module)), self.name)

    @property
    def __wrapped__(self) -> Any:
        """The method itself. transformers and torch.export read its signature from here."""
        if self.earlier is not None:
            return self.earlier
        return getattr(type(self.module), self.name).__get__(self.module)

    def __getattr__(self, name: str) -> Any:
        if name in ("__code__", "__name__", "__qualname__", "__self__"):  # what a method has
            return getattr(self.__wrapped__, name)
        raise AttributeError(name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with self.mode():
            if self.earlier is not None:
                return self.earlier(*args, **kwargs)
            # At a graph break torch.compile would look a bound method up again, and find this one.
            return getattr(type(self.module), self.name)(self.module, *args, **kwargs)


@cache
def _method_for(kind: type, name: str) -> type[Method]:
    """A `Method` with its own copy of the code, as the method that it stands for has.

    torch.compile gives up on a piece of code once it has compiled eight versions of it.
    """
    call = FunctionType(Method.__call__.__code__.replace(), globals())
    return type("Method", (Method,), {"__call__": call})


def _blank_method() -> Method:
    return Method.__new__(Method)


def reroute(module: nn.Module, methods: Iterable[str], calls: Calls) -> None:
    """From now on, the calls that these methods make go to the layers of `calls`."""
    for name in methods:
        vars(module)[name] = Method(module, name, partial(Rerouting, module, calls))
    vars(module)["__prepare_scriptable__"] = _refuse_script
    # A container would take one more child for one more of its layers, so a child keeps `calls`.
    containers = nn.Sequential | nn.ModuleList | nn.ModuleDict
    keeper = next((part for part in module.modules() if not isinstance(part, containers)), module)
    name = "calls"
    while hasattr(keeper, name):
        name += "_"
    keeper.add_module(name, calls.train(module.training))


def hide_calls_of(layer: nn.Module) -> None:
    is_hidden = getattr(vars(layer).get("forward"), "mode", None) is Hiding
    if not is_hidden and not isinstance(layer, torch.jit.ScriptModule):  # no mode sees into scripts
        vars(layer)["forward"] = Method(layer, "forward", Hiding)


def _refuse_script() -> NoReturn:
    raise InputError(
        "torch.jit.script reads the model's source, and would bring back the calls that were "
        "replaced; use torch.jit.trace, torch.export or torch.compile"
    )
