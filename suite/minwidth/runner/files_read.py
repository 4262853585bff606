"""The data files that a run opens, so that an edit to one of them redoes the run's row.

Python tells an audit hook of each file that it opens. A file that a run also writes is its log or
its checkpoint, and does not count.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

#: A row records at most this many files: the first that its run opened.
_MOST_FILES = 100
#: A larger file counts by its size and its time of change, as hashing it would take seconds.
_MOST_HASHED_BYTES = 2**28
#: Files of Python, of its libraries and of the system. Code counts by its fingerprint instead.
_NOT_DATA = (sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev", "/etc", "/usr/lib")
_CODE = (".py", ".pyc", ".so")
_CACHES = ("site-packages", "dist-packages", "torchinductor", ".triton")

#: For each file that the present run has opened, whether it was only read.
_opened: ContextVar[dict[str, bool] | None] = ContextVar("opened", default=None)
#: The same for all runs of one function in this process, which may read its data only once.
_opened_by: dict[str, dict[str, bool]] = {}


@cache
def _listen() -> None:
    """An audit hook stays for good, so it is added on first use."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int):
                name = os.path.normpath(os.fsdecode(path))
                opened[name] = opened.get(name, True) and not flags & (os.O_WRONLY | os.O_RDWR)

    sys.addaudithook(hook)


@contextmanager
def watching_files(function: str) -> Iterator[None]:
    """Note the files that are opened, under the name that the caller gives its function."""
    _listen()
    outer = _opened.set(_opened_by.setdefault(function, {}))
    try:
        yield
    finally:
        _opened.reset(outer)


def files_read(function: str) -> str | None:
    """The digest of each data file that the function has read, by its path and as JSON."""
    paths = [Path(name) for name, only_read in _opened_by[function].items() if only_read]
    data = list(islice(filter(_is_data, paths), _MOST_FILES))
    return json.dumps({str(path): _digest(path) for path in data}) if data else None


def are_unchanged(recorded: str | None) -> bool:
    """Whether the files of `files_read` are as they were."""
    return all(_digest(Path(name)) == was for name, was in json.loads(recorded or "{}").items())


def _is_data(path: Path) -> bool:
    if path.suffix in _CODE or any(part.startswith(_CACHES) for part in path.parts):
        return False
    return not any(map(path.is_relative_to, _NOT_DATA)) and path.is_file()


def _digest(path: Path) -> str:
    try:
        status = path.stat()
        if status.st_size > _MOST_HASHED_BYTES:
            return f"{status.st_size}-{status.st_mtime_ns}"
        return _hashed(path.absolute(), status.st_size, status.st_ctime_ns)
    except OSError:
        return ""


@cache
def _hashed(path: Path, size: int, changed: int) -> str:
    """`size` and `changed` are there for the cache to tell when the file is another."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
