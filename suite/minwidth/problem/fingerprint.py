"""Digests of Python objects, which change when anything of the user's that they rest on does.

A function of the user's counts by its instructions and by all that they name, however indirectly.
So a comment, or an edit to another function in its file, changes nothing. An installed library
counts by its release and is never entered. Any other object counts by what pickle would save of it.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from minwidth.problem.target import Target

#: This project's own code counts by its name alone. Its methods declare versions instead.
_OURS = {"minwidth", "minwidth_activations"}
_ATOMS = (type(None), int, float, complex, str, bytes, np.generic)


def digest(*parts: object) -> str:
    """A short hash of values whose repr is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def fingerprint(value: Any, containers: bool = True) -> str:
    """A digest of `value` that is the same in every process.

    Without `containers`, it skips the lists, dicts and sets that functions name. Those may be logs
    or caches, which change with every call.
    """
    found = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # it holds each object, so that no id is used twice
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, _ATOMS):
            mark = repr(value)
        elif id(value) in seen:
            mark = f"@{seen[id(value)][0]}"
        else:
            if not isinstance(value, tuple):  # whether equal tuples are one object is chance
                seen[id(value)] = len(seen), value
            parts = _parts(value, containers)
            mark = f"({len(parts)}"
            waiting += reversed(parts)
        found.update(f"{mark}\0".encode())
    return found.hexdigest()[:16]


def target_digest(target: Target) -> str:
    """For caches within a process. The probed values show an edit to a skipped container."""
    return digest(fingerprint(target, containers=False), hashlib.sha256(target.probe()).digest())


def _parts(value: Any, containers: bool) -> list[Any]:
    """The values that stand for `value`."""
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(fingerprint(each, containers) for each in value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, np.ndarray | torch.Tensor):
        return _array_parts(value)
    if isinstance(value, torch.ScriptFunction | torch.jit.ScriptModule):
        return [_operations(value.inlined_graph), getattr(value, "state_dict", dict)()]
    if isinstance(value, ModuleType):
        release = _release(value.__name__)
        return _members(value) if release is None else [value.__name__, release]
    if isinstance(value, type):
        release = _release(value.__module__)
        return [value.__bases__, *_members(value)] if release is None else [value.__name__, release]
    if isinstance(value, FunctionType):
        return _function_parts(value, containers)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    return [type(value), _state(value)]


def _array_parts(array: Any) -> list[Any]:
    if isinstance(array, np.ndarray):
        if array.dtype.hasobject:
            return [array.tolist()]
        return [array.shape, str(array.dtype), hashlib.sha256(array.tobytes()).hexdigest()]
    if torch.nn.parameter.is_lazy(array) or array.is_meta:
        return ["no values"]
    if array.layout != torch.strided:
        array = array.to_sparse_coo().coalesce()
        return [array.indices(), array.values()]
    content = array.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    return [tuple(array.shape), str(array.dtype), array.requires_grad, content]


def _operations(graph: Any) -> list[Any]:
    """A TorchScript graph's operations and constants. The rest can change when it is saved."""
    nodes = list(graph.nodes())
    constants = {repr(n.output().toIValue()) for n in nodes if n.kind() == "prim::Constant"}
    others = (node for node in nodes if node.kind() != "prim::Constant")
    return [sorted(constants), *([n.kind(), *map(_operations, n.blocks())] for n in others)]


def _members(owner: type | ModuleType) -> list[Any]:
    """What a class or a module defines, less what Python records there about it."""
    return [
        (name, member)
        for name, member in sorted(vars(owner).items())
        if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
    ]


def _state(value: Any) -> Any:
    """What pickle would save of an object, or None if it cannot, as of a lock or an open file."""
    if is_dataclass(value) and type(value).__module__.partition(".")[0] in _OURS:
        return [getattr(value, each.name) for each in fields(value) if each.compare]
    with suppress(Exception):
        return value.__wrapped__  # a cached or a static function, which pickle saves by its name
    with suppress(Exception):
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced, _release(getattr(value, "__module__", None))
        return [list(each) if isinstance(each, Iterator) else each for each in reduced]
    return getattr(value, "__dict__", None)


def _function_parts(function: FunctionType, containers: bool) -> list[Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not bound yet
            cells[name] = cell.cell_contents
    release = _release(function.__globals__.get("__name__"))
    if release is not None:
        # A library's decorator holds the user's function, beside state of the library's own.
        return [function.__name__, release, getattr(function, "__wrapped__", list(cells.values()))]
    instructions, chains, imports = _read(function.__code__)
    named = [_named(chain, function.__globals__ | cells) for chain in chains]
    named += [_imported(name, function.__globals__.get("__package__")) for name in imports]
    if {("globals",), ("eval",)} & set(chains):  # the function can reach any name in its file
        named += [each for name, each in function.__globals__.items() if not name.startswith("_")]
    if not containers:
        named = [each for each in named if not isinstance(each, list | dict | set)]
    return [instructions, function.__defaults__, function.__kwdefaults__, vars(function), named]


@cache
def _read(code: CodeType) -> tuple[str, list[tuple[str, ...]], list[str]]:
    """A digest of the instructions, the dotted names that they read, and what they import."""
    steps: list[tuple[str, Any]] = []
    chains: list[tuple[str, ...]] = []
    imports: list[str] = []
    in_chain = False
    for step in dis.get_instructions(code):
        argument = step.argval
        if step.opname == "EXTENDED_ARG":
            continue
        if isinstance(argument, CodeType):
            argument, inner_chains, inner_imports = _read(argument)
            chains += inner_chains
            imports += inner_imports
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        elif step.opname == "KW_NAMES":  # Python 3.11's `dis` does not look this one up
            argument = code.co_consts[step.arg or 0]
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            chains.append((argument,))
            in_chain = True
        elif in_chain and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1] += (argument,)
        else:
            in_chain = False
        if step.opname == "IMPORT_NAME":  # the two steps before it load the dots and the names
            (_, dots), (_, names) = steps[-2:]
            module = "." * dots + argument
            imports += [module, *(f"{module}{'.' * bool(argument)}{name}" for name in names or ())]
        steps.append((step.opname, argument))
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return digest(arguments, steps), list(dict.fromkeys(chains)), imports


def _named(chain: tuple[str, ...], namespace: dict[str, Any]) -> Any:
    """What a dotted name reads. Of a user's module, only the member that is named counts."""
    value = namespace.get(chain[0])
    for name in chain[1:]:
        if not isinstance(value, ModuleType) or _release(value.__name__) is not None:
            break
        value = vars(value).get(name, value)
    return value


def _imported(name: str, package: str | None) -> Any:
    """What an import inside a function stands for. It may never run, so it may well fail."""
    with suppress(Exception):
        name = resolve_name(name, package)
        release = _release(name)
        return import_module(name) if release is None else release
    return None


def _release(module: str | None) -> str | None:
    """The release of the library that `module` is part of, or None if it is the user's code."""
    return _release_of_package(module.partition(".")[0]) if module else None


@cache
def _release_of_package(package: str) -> str | None:
    if package in _OURS or package in sys.stdlib_module_names:
        return ""
    if package == "torch":  # a build from source lies in a folder of its own
        return str(torch.__version__)
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):  # a module that was made in memory
        return None
    places = [*(spec.submodule_search_locations or []), spec.origin] if spec else [None]
    folder = Path(places[0]).parent if places[0] else None
    if folder is None or not any(folder.glob("*.dist-info")):
        return None
    return _installed(package, folder)


def _installed(package: str, folder: Path) -> str | None:
    """The release that put `package` into `folder`, with its files' hashes if built locally."""
    alike = metadata.distributions(name=package, path=[str(folder)])
    for each in [*alike, *metadata.distributions(path=[str(folder)])]:
        lines = (each.read_text("RECORD") or "").splitlines()
        own = [line for line in lines if line.startswith((f"{package}/", f"{package}."))]
        if own and each.read_text("direct_url.json"):  # its code can change under one version
            return digest(sorted(line for line in own if ".py," in line))
        if own:
            return each.version
    return None
