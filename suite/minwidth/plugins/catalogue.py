"""Everything that the plugins register. A broken plugin is reported, and costs only its own."""

import warnings
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pluggy

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list
from minwidth.errors import InputError, PluginWarning, describe, unknown_name
from minwidth.plugins import hooks
from minwidth.plugins.method import Method
from minwidth.plugins.setting import Setting, name_of
from minwidth.plugins.shelves import (
    ActivationShelf,
    Shelf,
    Source,
    file_source,
    installed_sources,
    not_a_gate,
)
from minwidth.problem.csv import csv_target, is_csv
from minwidth.problem.family import ProblemFamily, parsed_problem_name
from minwidth.problem.target import Target

#: Plugin files to load beside the installed plugins.
Plugins = Iterable[str | Path] | str | Path


#: The catalogue whose plugins are loading, for a plugin that looks up another's activation.
_loading: ContextVar["Catalogue | None"] = ContextVar("loading", default=None)


class Catalogue:
    """The installed plugins, and then the given files. Each problem becomes a PluginWarning."""

    def __init__(self, files: Plugins = ()) -> None:
        self.gates = Shelf("gate", Activation)
        self.activations = ActivationShelf("activation", Activation, gates=self.gates)
        self.targets = Shelf("target", Target)
        self.methods = Shelf("method", Method)
        self.families = Shelf("family of problems", ProblemFamily)
        self.settings = Shelf("setting", Setting)
        self.suites = Shelf("suite", Path)
        self.problems: list[str] = []
        self._files: dict[tuple[str, ...], Target] = {}
        self._problems: dict[str, Target] = {}
        loose = {source.version: source for source in map(file_source, as_list(files))}
        self.files = [source.file() for source in loose.values()]
        outer = _loading.set(self)
        try:
            for source in [*_installed(), *loose.values()]:
                self.problems += [f"plugin {source.label}: {x}" for x in self._register(source)]
        finally:
            _loading.reset(outer)
        for problem in self.problems:
            warnings.warn(problem, PluginWarning, stacklevel=3)

    def target(self, wanted: Target | str | Path, y: Sequence[str] = ()) -> Target:
        """A target, its name, a problem's name, or a CSV file whose outputs are the columns `y`."""
        if isinstance(wanted, str) and (problem := self.problem(wanted)):
            return problem
        if isinstance(wanted, Target) or not is_csv(wanted) or wanted in self.targets.items:
            return self.targets.find(str(wanted) if isinstance(wanted, Path) else wanted)
        if (key := (str(wanted), *y)) not in self._files:
            self._files[key] = csv_target(wanted, y)
        return self._files[key]

    def setting(self, wanted: Any) -> Setting:
        """A setting, its name, a training function, or one of these in a file as "FILE.py:NAME"."""
        if isinstance(wanted, str) and wanted not in self.settings.items and ".py" in wanted:
            return _setting_in_file(wanted)
        if callable(wanted):
            return Setting(name_of(wanted), wanted)
        return self.settings.find(wanted)

    def problem(self, name: str) -> Target | None:
        """The problem that a row of a score calls `name`, unless a target has that name."""
        parts = parsed_problem_name(name)
        if parts is None or parts[0] not in self.families.items or name in self.targets.items:
            return None
        if name not in self._problems:
            self._problems[name] = self.families.find(parts[0]).problem(*parts[1:])
        return self._problems[name]

    def _register(self, source: Source) -> list[str]:
        shelves: dict[str, Shelf[Any]] = {
            "minwidth_activations": self.activations,
            "minwidth_targets": self.targets,
            "minwidth_methods": self.methods,
            "minwidth_problems": self.families,
            "minwidth_settings": self.settings,
            "minwidth_suites": self.suites,
        }
        try:
            plugin, marked = _loaded_once(source) if source in _installed() else _loaded(source)
        except (Exception, SystemExit) as error:
            return [f"failed to load: {describe(error)}"]
        problems = [
            f"{name} lacks @mw.hookimpl"
            for name in shelves
            if name not in marked and callable(getattr(plugin, name, None))
        ]
        if not marked and not problems:
            return [f"has no hook; mark one of {', '.join(shelves)} with @mw.hookimpl"]
        for name, caller in marked.items():
            if name not in shelves:
                problems.append(str(unknown_name("hook", name, shelves)))
                continue
            try:
                for returned in caller() or [None]:
                    problems += [f"{name} {text}" for text in shelves[name].add(returned, source)]
            except (Exception, SystemExit) as error:
                problems.append(f"{name} raised {describe(error)}")
        return problems


def _loaded(source: Source) -> tuple[object, dict[str, pluggy.HookCaller]]:
    """The plugin and its hooks. Each has its own manager, so that its failure costs no other."""
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin := source.load(), source.label)
    return plugin, {caller.name: caller for caller in manager.get_hookcallers(plugin) or []}


def _setting_in_file(wanted: str) -> Setting:
    """A function takes its file's name too, as many files have a `train`."""
    path, _, name = wanted.rpartition(":")
    if not path.endswith(".py"):
        raise InputError(f"name the function in the file too, as in {wanted.rstrip(':')}:train")
    source = file_source(path)
    try:
        members = vars(source.load())
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} failed to load: {describe(error)}") from None
    usable = [k for k, each in members.items() if callable(each) or isinstance(each, Setting)]
    if name not in usable:
        raise unknown_name(f"function or setting of {path}", name, usable)
    if isinstance(found := members[name], Setting):
        return found
    return Setting(f"{source.name}:{name}", found)


_installed = cache(installed_sources)
#: For installed plugins. A plugin file is loaded afresh, as its author may have edited a helper.
_loaded_once = cache(_loaded)


def activations(plugins: Plugins = ()) -> dict[str, Activation]:
    """The registered activations.

    Args:
        plugins: Plugin files to add to the installed ones.

    Returns:
        Each `mw.Activation` under its name.

    Examples:
        >>> mw.activations()["relu"](torch.tensor([-1.0, 2.0])).tolist()
        [0.0, 2.0]
    """
    return Catalogue(plugins).activations.items


class _Targets(dict[str, Target]):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue.targets.items)
        self._catalogue = catalogue

    def __missing__(self, name: str) -> Target:
        if isinstance(name, str) and (problem := self._catalogue.problem(name)):
            return problem
        raise KeyError(name)


def targets(plugins: Plugins = ()) -> dict[str, Target]:
    """The registered targets.

    Args:
        plugins: Plugin files to add to the installed ones.

    Returns:
        Each `mw.Target` under its name. A problem's name from the rows of a score, such as
        `images-1001-0`, is a key too, though none is listed.

    Examples:
        >>> mw.targets()["franke"].d_in
        2
    """
    return _Targets(Catalogue(plugins))


def find_activation(wanted: Activation | str, plugins: Plugins = ()) -> Activation:
    return not_a_gate(find_activation_or_gate(wanted, plugins))


def find_activation_or_gate(wanted: Activation | str, plugins: Plugins = ()) -> Activation:
    if isinstance(wanted, Activation):
        return wanted
    return (_loading.get() or Catalogue(plugins)).activations.or_gate(wanted)


def find_target(wanted: Target | str | Path, plugins: Plugins = ()) -> Target:
    return wanted if isinstance(wanted, Target) else Catalogue(plugins).target(wanted)


def find_subjects(subjects: Iterable[Any], plugins: Plugins) -> tuple[Catalogue, list[Activation]]:
    """Each subject is an activation, its name, or a plugin file with all that it registers."""
    subjects = list(subjects)
    files = [s for s in subjects if isinstance(s, str | Path) and str(s).lower().endswith(".py")]
    catalogue, found = Catalogue([*as_list(plugins), *files]), []
    for subject in subjects:
        if subject not in files:
            found.append(catalogue.activations.or_gate(subject))
        elif own := catalogue.activations.from_version(file_source(subject).version):
            found += own
        else:
            raise InputError(f"{subject} registers no activation that can be used")
    return catalogue, list(dict.fromkeys(found))


def gated(
    activation: Activation | str, name: str | None = None, *, plugins: Plugins = ()
) -> Activation:
    """The gate σ(a)·b, where a and b are two affine maps of one input.

    A gated layer gets two thirds of the usual units, so that the parameters match. Scores, studies
    and costs take a gate, and a plugin registers one among its activations.

    Args:
        activation: σ, as a `mw.Activation` or its name.
        name: The gate's name. The default is "gated_" and that of σ.
        plugins: Plugin files that register the names.

    Returns:
        A `mw.Activation` whose `gate` is true.

    Examples:
        >>> mw.gated("mish").name
        'gated_mish'
    """
    sigma = find_activation(activation, plugins)
    name = f"gated_{sigma.name}" if name is None else name
    return replace(sigma, name=name, emulation=None, gate=True)
