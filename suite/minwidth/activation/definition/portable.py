"""Saving modules whose code pickle cannot import: lambdas, scripts and loose plugin files.

Only the code goes through cloudpickle. The tensors stay with the pickler that saves the model, so
an optimiser that is saved or copied beside the model still holds the model's own parameters.
"""

import copy
import copyreg
import io
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import cloudpickle
import torch
from torch import nn

#: How the module name of a loose file starts: a plugin that is given by its path, not installed.
LOOSE_PREFIX = "minwidth_plugin_"


def script_bytes(script: Any) -> bytes:
    return bytes(script.save_to_buffer())


def script_from(content: bytes) -> nn.Module:
    module: nn.Module = torch.jit.load(io.BytesIO(content))
    return module


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.ScriptFunction | torch.jit.ScriptModule):
            return script_from, (script_bytes(value),)
        if value is torch.ops:  # a module of a class of its own, which pickle does not know
            return import_module, ("torch.ops",)
        is_cached = hasattr(type(value), "cache_info")
        if is_cached and value.__module__.startswith((LOOSE_PREFIX, "__main__")):
            # pickle would save only the name of a `functools.cache`, which no reader can import
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def pickled(value: Any) -> bytes:
    """`value` as bytes, with the code of loose plugins inside, so the reader needs no files."""
    for name, module in list(sys.modules.items()):
        if name.startswith(LOOSE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def portable(module: nn.Module) -> nn.Module:
    """`module` itself, after teaching pickle to save the code of those parts that need it."""
    for part in module.modules():
        kind = type(part)
        in_script = kind.__module__ == "__main__" or kind.__module__.startswith(LOOSE_PREFIX)
        unreachable = in_script or "<locals>" in kind.__qualname__
        holds_code = any(map(_is_code, vars(part).values()))
        if (unreachable or holds_code) and not isinstance(part, torch.jit.ScriptModule):
            copyreg.pickle(kind, _reduced)
    return module


class _Code:
    """Stands for a callable while it is saved or copied, and comes back as the callable itself."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (pickled(self.function),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Callable[..., Any]:
        if isinstance(self.function, torch.ScriptFunction):  # torch cannot copy these
            return self.function
        return copy.deepcopy(self.function, memo)


def _is_code(value: Any) -> bool:
    """Whether `value` is a callable other than a module or its method, which hold tensors."""
    return callable(value) and not isinstance(getattr(value, "__self__", value), nn.Module)


def _reduced(module: Any) -> tuple[Any, ...]:
    state = {name: _Code(v) if _is_code(v) else v for name, v in module.__getstate__().items()}
    return _Code(partial(_blank, type(module))), (), state


def _blank(kind: type[nn.Module]) -> nn.Module:
    copyreg.pickle(kind, _reduced)  # the process that loads a module may save it again
    return kind.__new__(kind)
