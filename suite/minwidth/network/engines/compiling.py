"""numba's disk cache as a convenience only: whatever state it is in, the code runs."""

import hashlib
import inspect
import logging
import multiprocessing
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numba
import psutil
from numba.core import event

from minwidth.errors import Unsupported
from minwidth.files import write_atomically


def compiling_is_on() -> bool:
    return not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def compiled(
    function: Callable[..., Any], uses: Sequence[Any] = (), **options: Any
) -> Callable[..., Any]:
    """`function` as machine code. numba files each build under its CPU's name and features.

    numba renews a build only when the function's own file changes. So `uses` names one function
    or class from each other file that goes into it, and their contents become part of its name.
    """
    current: list[Any] = []

    def call(*arguments: Any) -> Any:
        if current:
            return current[0](*arguments)
        if not compiling_is_on():
            raise Unsupported("numba's compiler is switched off (NUMBA_DISABLE_JIT)")
        function.__qualname__ += "".join(f"_{_file_digest(each)}" for each in uses)
        current.append(_loaded(function, tuple(map(numba.typeof, arguments)), options))
        return call(*arguments)

    return call


def _file_digest(member: Any) -> str:
    return _digest([Path(inspect.getfile(inspect.unwrap(member)))])[:8]


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Notice(event.Listener):
    """Explains the pause of a first run. numba sends no event when its cache has the code."""

    def on_start(self, _: Any) -> None:
        _explain_the_pause()

    def on_end(self, _: Any) -> None:
        pass


@cache
def _explain_the_pause() -> None:
    """Once for a command: of its processes, only the one that creates an empty marker speaks."""
    parent = multiprocessing.parent_process()
    try:
        command = psutil.Process(parent.pid if parent else None)
        name = f"minwidth-compiling-{command.pid}-{command.create_time():.0f}"
        Path(tempfile.gettempdir(), name).touch(exist_ok=False)
    except FileExistsError:
        return
    except (OSError, psutil.Error):
        pass  # with no marker, each process speaks for itself
    logging.getLogger("minwidth").warning("Compiling the kernels, once for this machine ...")


def _loaded(function: Callable[..., Any], signature: tuple[Any, ...], options: Any) -> Any:
    """numba runs whatever its cache holds, and damaged machine code crashes the process. So the
    builds of each function have a digest beside them, and are deleted unless they match it."""
    try:
        cached = numba.njit(function, cache=True, **options)
        name = re.sub("[<>]", "", f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}")
        seal = Path(cached.stats.cache_path, f"{name}.sha256")

        def builds() -> list[Path]:
            return sorted(seal.parent.glob(f"{name}-*.nb[ic]"))

        if not seal.exists() or seal.read_bytes() != _digest(builds()).encode():
            for file in builds():
                file.unlink(missing_ok=True)
        with event.install_listener("numba:compile", _Notice()):
            cached.compile(signature)
        if cached.stats.cache_misses:
            write_atomically(seal, _digest(builds()).encode())
    except Exception:  # no folder can be written, or the disk is full
        return numba.njit(function, **options)
    return cached
