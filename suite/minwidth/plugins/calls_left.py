"""Refusing a run whose model was swapped, and still calls the old function by its name."""

import copy
import dis
import inspect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType
from typing import Any, cast
from weakref import WeakSet

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError
from minwidth.plugins.call_search import users_line
from minwidth.plugins.calls import (
    Hiding,
    Method,
    frames,
    plain_name,
    recognised,
    was_compiled,
)

#: Watching slows every operation. So a method whose code does not name the function is watched
#: only in its first few runs in each mode, and then now and again.
_FIRST_RUNS, _THEN_EVERY = 4, 64


class _Run:
    """One use of `refusing_calls_left`. It keeps no model alive."""

    def __init__(self) -> None:
        self.watches: WeakSet[_Watch] = WeakSet()
        self.refusal = ""

    def refuse(self, function: str, line: str) -> None:
        self.refusal = (
            f"the model still calls {function} at {line}, which mw.swap did not replace; pass "
            "mw.swap example `inputs` that reach this call, or leave_calls=True if it should stay"
        )
        raise InputError(self.refusal)


_runs: list[_Run] = []


@contextmanager
def refusing_calls_left() -> Iterator[None]:
    """Raise an InputError if a model that `swap` changes in here goes on to call the old function.

    The error is raised at the call, and again at the end if the code in between has caught it.
    """
    _runs.append(run := _Run())
    try:
        yield
    except Exception:
        if not run.refusal:
            raise
    finally:
        _runs.remove(run)
        for each in list(run.watches):
            each.detach()
    if run.refusal:
        raise InputError(run.refusal)


@contextmanager
def unwatched(model: nn.Module) -> Iterator[None]:
    """Lift the watches while the model is changed. The parts that stay are then watched again."""
    watches = [w for part in model.modules() if (w := vars(part).get("_calls_left"))]
    for each in watches:
        each.detach()
    try:
        yield
    finally:
        for each in watches:
            each.attach()


def watch(model: nn.Module, functions: frozenset[str], layers: Sequence[nn.Module]) -> None:
    """Inside `refusing_calls_left`, watch the model for calls other than those of its `layers`."""
    if not (_runs and functions):
        return
    # The model may also have been built with layers of the new activation.
    looks = {(type(layer), repr(layer)) for layer in layers}
    kinds = {kind for kind, _ in looks}
    for part in model.modules():
        is_layer = type(part) in kinds and (type(part), repr(part)) in looks
        if isinstance(part, torch.jit.ScriptModule) or not (is_layer or _runs_users_code(part)):
            continue
        wanted = functions
        if earlier := vars(part).get("_calls_left"):  # from a swap of another function
            earlier.detach()
            wanted, is_layer = functions | earlier.functions, is_layer or earlier.is_layer
        _Watch(_runs[-1], part, wanted, is_layer).attach()


def _runs_users_code(part: nn.Module) -> bool:
    """torch's own modules call an activation only if they were given one as a function."""
    if not type(part).__module__.startswith("torch."):
        return True
    return inspect.isfunction(vars(part).get("activation"))


class _Watch:
    """Stands in for the methods of one module. What is saved or scripted has no trace of it."""

    def __init__(
        self, run: _Run, module: nn.Module, functions: frozenset[str], is_layer: bool
    ) -> None:
        self.run, self.module, self.functions, self.is_layer = run, module, functions, is_layer
        self.naming = _methods_that_name(module, functions)
        self.counts: Counter[bool] = Counter()
        self.stand_ins: dict[str, Any] = {}
        self.hidden: dict[str, Any] = {}

    def attach(self) -> None:
        module = self.module
        self.stand_ins = {
            name: Method(module, name, partial(self._mode, name))
            for name in {"forward", *self.naming}
        }
        self.stand_ins |= {
            "_calls_left": self,
            "__getstate__": self._state,
            "__deepcopy__": partial(self._twin, partial(copy.deepcopy, module)),
            "_replicate_for_data_parallel": partial(self._twin, self._replica),
            "__prepare_scriptable__": self._scriptable,
        }
        self.hidden = {name: vars(module)[name] for name in self.stand_ins if name in vars(module)}
        vars(module).update(self.stand_ins)
        self.run.watches.add(self)

    def detach(self) -> None:
        own = vars(self.module)
        for name, stand_in in self.stand_ins.items():
            if own.get(name) is stand_in:
                del own[name]
                if name in self.hidden:
                    own[name] = self.hidden[name]

    def _mode(self, method: str) -> AbstractContextManager[Any]:
        if self.is_layer:
            return Hiding() if torch._C._is_torch_function_mode_enabled() else nullcontext()
        if method in self.naming and not self._is_rerouted(method):
            return _Refusing(self)
        if not torch.compiler.is_compiling() and self._is_due():
            return _Refusing(self)
        return nullcontext()

    def _is_rerouted(self, method: str) -> bool:
        return isinstance(self.hidden.get(method), Method)

    def _is_due(self) -> bool:
        self.counts[self.module.training] += 1
        count = self.counts[self.module.training]
        return count <= _FIRST_RUNS or count % _THEN_EVERY == 0

    @contextmanager
    def _detached(self) -> Iterator[None]:
        self.detach()
        try:
            yield
        finally:
            self.attach()

    def _state(self) -> Any:
        with self._detached():
            state = self.module.__getstate__()
            return copy.copy(state)  # it may be the module's own dict

    def _replica(self) -> nn.Module:
        replica: nn.Module = self.module._replicate_for_data_parallel()
        return replica

    def _twin(self, make: Any, *arguments: Any) -> nn.Module:
        with self._detached():
            twin: nn.Module = make(*arguments)
        _Watch(self.run, twin, self.functions, self.is_layer).attach()
        return twin

    def _scriptable(self) -> Any:
        """A script's calls cannot be watched, so its source has to tell."""
        self.detach()
        if "forward" in self.naming and not (self.is_layer or self._is_rerouted("forward")):
            self.run.refuse(*self.naming["forward"])
        return getattr(self.module, "__prepare_scriptable__", lambda: self.module)()


class _Refusing(TorchFunctionMode):
    def __init__(self, watch: _Watch) -> None:
        super().__init__()
        self.run, self.module, self.functions = watch.run, watch.module, watch.functions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = recognised(func, args, kwargs)
        if call is not None and call.signature[0] in self.functions:
            torch.compiler.disable(self._refuse)(call.signature[0])
        return func(*args, **kwargs)

    def _refuse(self, function: str) -> None:
        by_activation = any(frame.f_code is Activation.__call__.__code__ for frame in frames())
        if self.run in _runs and not by_activation and not was_compiled(self.module):
            self.run.refuse(function, users_line())


def _methods_that_name(module: nn.Module, functions: frozenset[str]) -> dict[str, tuple[str, str]]:
    """The function and the line, for each method whose code has `F.relu` or the like."""
    found = dict(_in_class(cast(Any, type(module)), functions))
    for held in filter(inspect.isfunction, vars(module).values()):  # such as a lambda
        if mention := _mention(held.__code__, held.__globals__, functions, set()):
            found.setdefault("forward", mention)
    return found


@lru_cache(256)
def _in_class(kind: Any, functions: frozenset[str]) -> dict[str, tuple[str, str]]:
    found = {}
    for name, method in inspect.getmembers_static(kind, inspect.isfunction):
        own = inspect.unwrap(method)
        if name.startswith("__") or not inspect.isfunction(own):
            continue
        if mention := _mention(own.__code__, own.__globals__, functions, set()):
            found[name] = mention
    return found


def _mention(
    code: CodeType, names: dict[str, Any], functions: frozenset[str], seen: set[CodeType]
) -> tuple[str, str] | None:
    """Where this code names one of the functions, or else a helper in its file does."""
    seen.add(code)
    is_method = code.co_argcount > 0 and code.co_name == "forward"
    if functions & set(map(plain_name, code.co_names)):
        for before, step in pairwise(dis.get_instructions(code)):
            loads = step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_GLOBAL")
            # `self.relu` is a place, and `nn.ReLU` a class.
            is_own = before.argval == "self" or (is_method and before.argval == code.co_varnames[0])
            is_function = loads and not is_own and step.argval.islower()
            if is_function and plain_name(step.argval) in functions and step.positions:
                return plain_name(step.argval), f"{code.co_filename}:{step.positions.lineno}"
    helpers = [
        names[name].__code__ for name in code.co_names if inspect.isfunction(names.get(name))
    ]
    for inner in (*filter(inspect.iscode, code.co_consts), *helpers):
        is_new = inner not in seen and inner.co_filename == code.co_filename
        if is_new and (mention := _mention(inner, names, functions, seen)):
            return mention
    return None
