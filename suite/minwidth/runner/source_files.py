"""A digest of the source files that some code rests on. Nothing is imported to make it.

This module hashes files on disk, and follows their imports. `problem/fingerprint.py` hashes
objects in memory, and `benchmark/keys.py` decides which of the two applies to what.
"""

import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from minwidth.problem.fingerprint import LIBRARIES, digest
from minwidth.runner.parsing import parsed

_CORE = "minwidth"
_INSTALLED = {Path(sysconfig.get_path(kind)).name for kind in ("purelib", "platlib")}
#: An installed package of more Python files than this is a library, and too slow to parse.
_MOST_FILES = 500


class SourceFile(NamedTuple):
    """A Python file, and the package from which its relative imports start."""

    path: str
    package: str


def source_digest(whole: Iterable[SourceFile], importing: Iterable[SourceFile] = ()) -> str:
    """The code of `whole`, and of all that they and `importing` import, less its prose.

    A package that is installed counts by its release, unless it is small and the importer's own.
    The libraries that the core imports do not count: most only read and write files, and a case's
    key names those that do its arithmetic.
    """
    counted = set(whole)
    waiting = [*counted, *importing]
    codes: dict[SourceFile, str] = {}
    followed: set[tuple[str, bool]] = set()
    releases: set[str] = set()
    while waiting:
        source = waiting.pop()
        if source in codes:
            continue
        codes[source], imports = parsed(_text(source), source.package)
        importer = source.package.partition(".")[0]
        for name in imports:
            top = name.partition(".")[0]
            own = top == importer
            ignored = not own and (top in LIBRARIES or importer == _CORE)
            if ignored or (name, own) in followed:
                continue
            followed.add((name, own))
            found = sources_of(name)
            if not found:
                continue
            folder = Path(found[0].path).parent
            if not _INSTALLED.intersection(folder.parts) or (own and _is_small(folder)):
                counted.update(found)
                waiting += found
            else:
                releases.update(_releases_of(top))
    return digest(sorted(codes[source] for source in counted), sorted(releases))


def sources_of(name: str) -> list[SourceFile]:
    """The files that importing a dotted name runs: those of its packages, and its own."""
    found: list[SourceFile] = []
    # An import hook may raise anything, and a module that was made in memory has no spec. The
    # import may never run, so that is no reason to stop.
    with suppress(Exception):
        for source in _along(name):
            found.append(source)
    return found


def _along(name: str) -> Iterator[SourceFile]:
    module, *inner = name.split(".")
    spec = find_spec(module)
    while spec is not None:
        folders = spec.submodule_search_locations
        if spec.has_location and spec.origin and spec.origin.endswith(".py"):
            yield SourceFile(spec.origin, module if folders else module.rpartition(".")[0])
        if not (inner and folders):
            return
        # The finder gets the last part alone. With the dotted name of a folder that has no
        # __init__.py, it would look for the parent among the imported modules.
        part = inner.pop(0)
        module, spec = f"{module}.{part}", PathFinder.find_spec(part, list(folders))


def _releases_of(package: str) -> list[str]:
    """The versions of the distributions that install it, or none if their records are broken."""
    with suppress(Exception):
        return [str(metadata.version(name)) for name in _distributions().get(package, [])]
    return []


@cache
def _is_small(folder: Path) -> bool:
    with suppress(OSError):
        return len(list(folder.rglob("*.py"))) <= _MOST_FILES
    return False


def _text(source: SourceFile) -> bytes:
    with suppress(OSError, ValueError):  # code that was typed into a notebook has no file
        return Path(source.path).read_bytes()
    return b""


_distributions = cache(metadata.packages_distributions)
