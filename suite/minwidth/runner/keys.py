"""The digests that make up a case's key. A rerun redoes a case if, and only if, its key changed.

This module decides what counts towards each digest, and two others do the hashing:
`problem/fingerprint.py` for objects in memory, and `benchmark/source_files.py` for files on disk.

- An activation or a target counts by its objects and its values, and by the files that it imports.
  The rest of its own file does not count, so adding a function there redoes no other's cases.
- A method has no values to probe, so its whole file counts, with all that the file imports.
"""

from collections.abc import Iterable
from functools import cache
from importlib import metadata
from types import FunctionType, ModuleType
from typing import Any

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.gradient import autograd_slope
from minwidth.errors import describe
from minwidth.plugins.measure import Measure
from minwidth.plugins.method import Method
from minwidth.problem.fingerprint import code_in, declared, digest, outline, probed_digest
from minwidth.runner.source_files import SourceFile, source_digest, sources_of

#: The libraries that do the arithmetic.
_LIBRARIES = ("torch", "numpy", "scipy", "numba", "llvmlite")
#: The module that measures every method's networks, and so counts towards every method's digest.
_ASSESSMENT = "minwidth.runner.assessment"
#: The module that imports all built-in methods. It counts for a plugin's method, which may call
#: any.
_EVERY_METHOD = "minwidth.methods.builtin"


def activation_digest(activation: Activation) -> str:
    """A digest of an activation's code and declarations, its values and its first few chains.

    The values reach from tiny inputs to huge ones. A surrogate gradient does not follow from the
    values, so it is probed too. If probing raises an error, its message counts instead.
    """
    sizes = torch.cat([2 ** torch.linspace(-40, 70, 441), torch.linspace(0, 32, 1031)]).double()
    emulation = activation.emulation
    probed: list[object] = []
    try:
        probed.append(activation(torch.cat([-sizes, sizes])).numpy(force=True).tobytes())
        if activation.surrogate:
            slopes = autograd_slope(activation.function(torch.float64), torch.cat([-sizes, sizes]))
            probed.append(slopes.numpy(force=True).tobytes())
        if callable(emulation):
            probed += [emulation(level, bound).maps for level in range(4) for bound in (1.0, 64.0)]
    except Exception as error:
        probed.append(describe(error))
    return probed_digest(activation, probed)


def method_digest(method: Method, measure: Measure | None = None) -> str:
    """A digest of a method's file and imports, the core code that it uses, and library releases.

    The code of a setting's own `measure` counts in the same way as the method's.
    """
    home = getattr(method.build, "__module__", None) or ""
    core = _core_digest(home if home.startswith("minwidth.methods.") else _EVERY_METHOD)
    parts = [type(method), *declared(method), *(declared(measure) if measure else ())]
    return digest(outline(parts), source_digest(_files(code_in(parts))), core, _releases())


class Helpers:
    """Digests of the modules that activations and targets import, as they are on disk now.

    An activation's or a target's own file is not hashed, since its outline and its values already
    cover it. An instance remembers its answers, so make a new one to see later edits.
    """

    def __init__(self) -> None:
        self._of_files = cache(source_digest)
        self.digest = cache(self._digest)

    def _digest(self, item: Any) -> str:
        code = code_in(declared(item))
        modules = [each for each in code if isinstance(each, ModuleType)]
        return self._of_files(_files(modules), _files(code))


def _files(code: Iterable[FunctionType | ModuleType]) -> frozenset[SourceFile]:
    """The source files that define these functions and modules. Code without a file is skipped."""
    spaces = (vars(each) if isinstance(each, ModuleType) else each.__globals__ for each in code)
    return frozenset(
        SourceFile(space["__file__"], space.get("__package__") or "")
        for space in spaces
        if space.get("__file__")
    )


@cache
def _releases() -> list[str]:
    return [metadata.version(name) for name in _LIBRARIES]


@cache
def _core_digest(module: str) -> str:
    """A digest of a module of the core and of the assessment, with all that the two import."""
    return source_digest([*sources_of(module), *sources_of(_ASSESSMENT)])
