"""What a Python file does and imports, remembered on disk so that a command need not parse it.

The cache is a convenience only. An entry is named after all that decides it and carries its own
checksum, so a missing, damaged or unwritable one costs time and changes no answer.
"""

import ast
import hashlib
import sys
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from minwidth.problem.fingerprint import digest

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


class Parsed(NamedTuple):
    """A digest of the code less its prose, and the dotted names that it imports anywhere."""

    code: str
    imports: list[str]


@lru_cache(maxsize=2048)
def parsed(text: bytes, package: str) -> Parsed:
    """A file's text, whose relative imports start from `package`."""
    name = digest(hashlib.sha256(text).hexdigest(), package, _parser())
    with suppress(OSError, ValueError, RuntimeError):  # RuntimeError: the user has no home
        checksum, code, *imports = (_folder() / name).read_text("utf-8").split("\n")
        if checksum == digest(name, code, imports):
            return Parsed(code, imports)
    code, imports = _parse(text, package)
    with suppress(OSError, ValueError, RuntimeError):
        _folder().mkdir(parents=True, exist_ok=True)
        lines = [digest(name, code, imports), code, *imports]
        (_folder() / name).write_text("\n".join(lines), "utf-8")
    return Parsed(code, imports)


def _folder() -> Path:
    return user_cache_path("minwidth", appauthor=False) / "sources"


@cache
def _parser() -> str:
    """Another Python, or an edit to this file, may read the same text differently."""
    return digest(sys.version, Path(__file__).read_bytes())


def _parse(text: bytes, package: str) -> Parsed:
    """Text that Python cannot parse, or cannot print again, stands for itself."""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as those of invalid escapes
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Parsed(digest(text), [])
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import):
            names.update(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names.update(f"{module}.{each.name}" for each in node.names)
    try:
        return Parsed(digest(ast.unparse(tree)), sorted(names))
    except (RecursionError, ValueError):  # a sum of a thousand terms, say, as sympy writes them
        return Parsed(digest(text), sorted(names))
