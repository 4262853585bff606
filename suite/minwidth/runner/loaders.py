"""Letting a run start processes of its own, as a DataLoader with workers does."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

import cloudpickle

from minwidth.activation.definition.portable import LOOSE_PREFIX, pickled


@contextmanager
def allowing_children() -> Iterator[None]:
    """Dask's workers are daemons, and Python lets no daemon start a process."""
    _send_code_along()
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon


def _send_code_along() -> None:
    """Teach multiprocessing to send the classes and functions that a new process cannot import.

    It names them instead, and so a spawned process could not load a Dataset of a training file.
    """
    ForkingPickler.reducer_override = _by_value  # type: ignore[method-assign]


def _by_value(_: Any, value: Any) -> Any:
    if not isinstance(value, type | FunctionType):
        return NotImplemented
    module = str(value.__module__)
    # A script's code has come to a worker by value, so the worker's own `__main__` lacks it.
    is_sent = module == "__main__" and not hasattr(sys.modules[module], value.__qualname__)
    if is_sent or module.startswith(LOOSE_PREFIX):
        return _received, (pickled(value),)
    return NotImplemented


def _received(content: bytes) -> Any:
    _send_code_along()  # the new process may send back batches of such a class
    return cloudpickle.loads(content)
