"""Where plugins come from: entry points and loose files."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import ModuleType

from minwidth.activation.definition.portable import LOOSE_PREFIX
from minwidth.errors import InputError
from minwidth.plugins.hooks import PROJECT


@dataclass(frozen=True)
class Source:
    """A plugin, not yet imported. Rows record `name` and `version`; messages use `label`."""

    name: str
    version: str
    label: str
    load: Callable[[], object] = field(compare=False, repr=False)


def installed_sources() -> list[Source]:
    """A source for each entry point, the bundled ones first. One distribution may have several."""
    sources = []
    for point in metadata.entry_points(group=PROJECT):
        name, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
        label = f"distribution {name} ({point.value})"
        sources.append(Source(name, version, label, point.load))
    return sorted(sources, key=lambda source: (source.name != PROJECT, source.label))


def file_source(path: str | Path) -> Source:
    """A Python file, read now. Its version is a digest of its text."""
    path = Path(path).expanduser()
    try:
        code = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the plugin file {path}: {error.strerror}") from None
    version = hashlib.sha256(code).hexdigest()[:12]

    def load() -> ModuleType:
        # Compile the text and do not import the file: after a quick edit, Python's cached bytecode
        # can still look current.
        module = ModuleType(LOOSE_PREFIX + version)
        module.__file__ = str(path.resolve())
        sys.modules[module.__name__] = module
        if (folder := str(path.resolve().parent)) not in sys.path:
            sys.path.append(folder)  # it may import its neighbours, as a script does
        exec(compile(code, module.__file__, "exec"), module.__dict__)
        return module

    return Source(path.name, version, f"file {path}", load)
