"""From a suite, as a TOML file or as arguments, to a list of jobs."""

import itertools
import tomllib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from minwidth.arguments import Count, Keys, Listed, Positive, Seed, Several, as_list, checked
from minwidth.errors import InputError, MinwidthWarning, unknown_name
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.method import Case, Method
from minwidth.problem import MAX_DEPTH
from minwidth.problem.csv import is_csv
from minwidth.problem.task import Task, dtype_name
from minwidth.runner.assessment import Building, case_columns
from minwidth.runner.job import Job, activation_columns

DEFAULT_SUITE = "quick"


class Group(Keys):
    """Every combination of these lists is a case. A single value counts as a list of one."""

    activations: Several[Any] | None = None
    targets: Several[Any] | None = None
    tolerances: Several[Positive] = [1e-2]
    p: Several[Annotated[float, Field(ge=1)]] = [2.0]
    dtypes: Several[Annotated[str, BeforeValidator(dtype_name)]] = ["float64"]
    methods: Several[Any] = ["constructed"]
    seeds: Several[Seed] | None = None
    max_depth: Count = MAX_DEPTH
    options: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}

    def given(self) -> dict[str, Any]:
        """The keys that were written out, and not left at their defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set & set(Group.model_fields)}


class Suite(Group):
    """A whole suite file. A key at the top is the default for each group in `tasks`."""

    description: str = ""
    plugins: Listed[str] = []
    workers: Count | None = None
    timeout: Positive | None = None
    tasks: list[Group] = []

    def groups(self) -> list[Group]:
        """Each of `tasks` with those defaults filled in; with no `tasks`, the top level alone."""
        return [Group(**{**self.given(), **group.given()}) for group in self.tasks or [Group()]]


Table = TypeVar("Table", bound=Group)


def read_suite(path: Path) -> Suite:
    """Read a suite file. Its plugin and CSV files are found from the file's own folder."""
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the suite {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    suite = checked(Suite, keys, f"{path}: ")
    if any(group.targets is None for group in suite.groups()):
        raise InputError(f"{path}: `targets` is missing, at the top or in one of the [[tasks]]")
    plugins = [str(path.parent / Path(file).expanduser()) for file in suite.plugins]
    tasks = [_with_paths(group, path.parent) for group in suite.tasks]
    return _with_paths(suite, path.parent).model_copy(update={"plugins": plugins, "tasks": tasks})


def _with_paths(group: Table, folder: Path) -> Table:
    """The group with its CSV targets' paths taken relative to `folder`."""
    found = [str(folder / Path(t).expanduser()) if is_csv(t) else t for t in group.targets or []]
    return group.model_copy(update={"targets": found}) if found else group


def plan(
    chosen: Suite, suite: str | Path | None, plugins: Plugins, device: str
) -> tuple[list[tuple[Job, Building]], Suite]:
    """The jobs, grouped by task and each with its work, and the suite that they come from.

    A key that is set in `chosen` overrides the suite's. `targets` is the exception: with a suite,
    it selects those of the suite's tasks that have these targets.
    """
    if suite is None and chosen.targets is None:
        suite = DEFAULT_SUITE
    plugins = as_list(plugins)
    found = Suite() if suite is None else _find_suite(suite, plugins)
    catalogue = Catalogue([*found.plugins, *plugins])
    groups = [group.model_copy(update=chosen.given()) for group in found.groups()]
    if suite is not None and chosen.targets is not None:
        groups = _narrowed(groups, found.groups(), chosen.targets)
    jobs = [job for group in groups for job in _jobs(group, catalogue, suite, device)]
    require_distinct_names([job.activation for job, _ in jobs], "activations")
    require_distinct_names([work.targets[0] for _, work in jobs], "targets")
    require_distinct_names([work.method for _, work in jobs], "methods")
    # Groups may overlap, so keep one job for each set of cases.
    distinct = {tuple(row["case_id"] for row in job.rows): (job, work) for job, work in jobs}
    return list(distinct.values()), found


def _find_suite(suite: str | Path, plugins: Iterable[str | Path]) -> Suite:
    path = Path(suite).expanduser()
    if isinstance(suite, Path) or path.suffix or path.is_file():
        return read_suite(path)
    # The run makes its own catalogue afterwards, which warns of any broken plugin.
    with warnings.catch_warnings(action="ignore", category=MinwidthWarning):
        return read_suite(Catalogue(plugins).suites.find(suite))


def _narrowed(groups: list[Group], originals: list[Group], wanted: list[Any]) -> list[Group]:
    """Each group with only those `wanted` targets that it had in the suite file (`originals`)."""
    names = [getattr(target, "name", target) for target in wanted]
    known = [name for group in originals for name in group.targets or []]
    for name in names:
        if name not in known:
            raise unknown_name("target of this suite", name, known)
    pairs = list(zip(wanted, names, strict=True))
    return [
        group.model_copy(
            update={"targets": [t for t, name in pairs if name in (own.targets or [])]}
        )
        for group, own in zip(groups, originals, strict=True)
    ]


def _jobs(
    group: Group, catalogue: Catalogue, suite: str | Path | None, device: str
) -> Iterator[tuple[Job, Building]]:
    shelf = catalogue.activations
    with _blaming(suite, "activations: "):
        activations = list(map(shelf.or_gate, group.activations or shelf.items.values()))
    with _blaming(suite, "targets: "):
        targets = list(map(catalogue.target, group.targets or []))
    with _blaming(suite, "methods: "):
        methods = list(map(catalogue.methods.find, group.methods))
    with _blaming(suite):
        options = _options(group, [*catalogue.methods.items.values(), *methods])
    for settings in itertools.product(targets, group.tolerances, group.p, group.dtypes):
        task = replace(Task(*settings), max_depth=group.max_depth)
        for method, activation in itertools.product(methods, activations):
            method.require_takes(activation)
            seeds = list(dict.fromkeys(group.seeds or range(method.seeds)))
            for batch in method.batches(task, options[method], seeds):
                work = Building(method, tuple(Case(activation, task, *each) for each in batch))
                labels = activation_columns(activation, catalogue)
                rows = tuple(case_columns(method, case) | labels for case in work.cases)
                yield Job(activation, work, rows, device if method.uses_device else "cpu"), work


@contextmanager
def _blaming(suite: str | Path | None, key: str = "") -> Iterator[None]:
    """With a suite, an error names it and the key at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{suite}: {key}{error}" if suite else str(error)) from None


def _options(group: Group, methods: list[Method]) -> dict[Method, Any]:
    """Each method's options. They are checked even for a method that does not run."""
    names = [name for method in methods for name in (method.name, method.section) if name]
    sections = group.options | ({"training": group.training} if group.training else {})
    for name in sections.keys() - names:
        raise unknown_name("method in `options`", name, names)
    found = {}
    for method in methods:
        tables = (sections.get(name, {}) for name in (method.section, method.name))
        given = {key: value for table in tables for key, value in table.items()}
        found[method] = method.checked_options(given, f"options of {method.name!r}: ")
    return found


def require_distinct_names(items: list[Any], kind: str) -> None:
    first: dict[str, object] = {}
    for item in items:
        if first.setdefault(item.name, item) is not item:
            raise InputError(f"two different {kind} are both named {item.name!r}; rename one")
