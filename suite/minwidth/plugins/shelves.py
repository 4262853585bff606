"""Where plugins come from, and what they register, kind by kind and under its names."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.portable import LOOSE_PREFIX
from minwidth.errors import InputError, unknown_name
from minwidth.plugins import hooks
from minwidth.plugins.hooks import PROJECT

Item = TypeVar("Item")


@dataclass(frozen=True)
class Source:
    """A plugin, not yet imported. Rows record `name` and `version`; messages use `label`."""

    name: str
    version: str
    label: str
    load: Callable[[], object] = field(compare=False, repr=False)
    #: The path of a plugin file. An installed plugin has the name of its `module` instead.
    path: Path | None = field(default=None, compare=False)
    module: str = field(default="", compare=False)

    def file(self) -> Path:
        """Where its code is, once it is loaded."""
        return self.path or Path(inspect.getfile(sys.modules[self.module])).resolve()


def installed_sources() -> list[Source]:
    """A source for each entry point, the bundled ones first. One distribution may have several."""
    sources = []
    for point in metadata.entry_points(group=PROJECT):
        name, version = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
        label = f"distribution {name} ({point.value})"
        sources.append(Source(name, version, label, point.load, module=point.module))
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

    return Source(path.name, version, f"file {path}", load, path.resolve())


def _name_of(item: Any) -> str:
    return str(item.stem if isinstance(item, Path) else item.name)


@dataclass
class Shelf(Generic[Item]):
    """The items of one kind by name, and where each came from."""

    kind: str
    accepts: type[Item]
    items: dict[str, Item] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    clashes: dict[str, str] = field(default_factory=dict)

    def find(self, wanted: Item | str) -> Item:
        """The item of that name. An item stands for itself."""
        if isinstance(wanted, self.accepts):
            return wanted
        if not isinstance(wanted, str):
            raise InputError(f"expected a name or a mw.{self.accepts.__name__}, not {wanted!r}")
        if wanted in self.clashes:
            raise InputError(self.clashes[wanted])
        if wanted not in self.items:
            raise unknown_name(self.kind, wanted, self.items)
        return self.items[wanted]

    def source_of(self, item: Item) -> Source | None:
        """None for an object that no plugin registered."""
        return next((self.sources[k] for k, known in self.items.items() if known is item), None)

    def bundled(self) -> list[Item]:
        """What this distribution registers."""
        return [item for k, item in self.items.items() if self.sources[k].name == hooks.PROJECT]

    def from_version(self, version: str) -> list[Item]:
        """What the file with this digest registered."""
        return [item for name, item in self.items.items() if self.sources[name].version == version]

    def add(self, returned: Any, source: Source) -> list[str]:
        """Take what a hook returned, and list what was wrong with it."""
        expected = f"a list of {self.accepts.__name__} objects"
        if isinstance(returned, str | Mapping) or not isinstance(returned, Iterable):
            return [f"returned {returned!r}, not {expected}"]
        problems = []
        for item in returned:
            if not isinstance(item, self.accepts):
                problems.append(f"returned {item!r} in what should be {expected}")
                continue
            problems += self.put(item, source)
        return problems

    def put(self, item: Item, source: Source) -> list[str]:
        """Take one item, unless its name is taken."""
        name = _name_of(item)
        if name not in self.items:
            self.items[name], self.sources[name] = item, source
            return []
        self.clashes[name] = (
            f"the {self.kind} {name!r} comes from both {self.sources[name].label} "
            f"and {source.label}; rename the second, which is left out"
        )
        return [f"clashes: {self.clashes[name]}"]


@dataclass
class ActivationShelf(Shelf[Activation]):
    """It passes gates on to a shelf of their own, so that nothing mistakes one for its function."""

    gates: Shelf[Activation] = field(kw_only=True)

    def put(self, item: Activation, source: Source) -> list[str]:
        return self.gates.put(item, source) if item.gate else super().put(item, source)

    def find(self, wanted: Activation | str) -> Activation:
        return not_a_gate(self.or_gate(wanted))

    def or_gate(self, wanted: Activation | str) -> Activation:
        """An activation or a gate. Where both have one name, it is the activation's."""
        if isinstance(wanted, str) and wanted not in self.items:
            if wanted in self.gates.items:
                return self.gates.find(wanted)
            raise unknown_name(self.kind, wanted, [*self.items, *self.gates.items])
        return super().find(wanted)

    def source_of(self, item: Activation) -> Source | None:
        return self.gates.source_of(item) if item.gate else super().source_of(item)

    def from_version(self, version: str) -> list[Activation]:
        return [*super().from_version(version), *self.gates.from_version(version)]


def not_a_gate(activation: Activation) -> Activation:
    if activation.gate:
        raise InputError(
            f"{activation.name!r} is a gate, and this needs an elementwise function; a gate works "
            "in the method `trained` and in its settings, as in `score --setting residual`"
        )
    return activation
