"""From a suite and the caller's choices to a list of jobs."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from minwidth.errors import InputError, MinwidthWarning, unknown_name
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.method import Case, Method
from minwidth.problem.task import Task
from minwidth.runner.assessment import Building, case_columns
from minwidth.runner.job import Job, activation_columns
from minwidth.runner.suite import Group, Suite, read_suite

DEFAULT_SUITE = "quick"


@dataclass(frozen=True)
class Request:
    """What a caller asks for. A key that is set in `choices` overrides the suite's.

    `targets` is the exception: with a suite, it selects those of the suite's tasks that have these
    targets. Without a suite, it names the targets to run.
    """

    choices: Suite
    suite: str | Path | None = None
    plugins: tuple[str | Path, ...] = ()
    device: str = "cpu"


@dataclass(frozen=True)
class Plan:
    """The jobs, grouped by task, with the work of each and the suite that they come from."""

    jobs: list[tuple[Job, Building]]
    suite: Suite


def plan(request: Request) -> Plan:
    chosen, suite = request.choices, request.suite
    if suite is None and chosen.targets is None:
        suite = DEFAULT_SUITE
    found = Suite() if suite is None else _find_suite(suite, request.plugins)
    catalogue = Catalogue([*found.plugins, *request.plugins])
    groups = [group.model_copy(update=chosen.given()) for group in found.groups()]
    if suite is not None and chosen.targets is not None:
        groups = _narrowed(groups, found.groups(), chosen.targets)
    jobs = [job for group in groups for job in _jobs(group, catalogue, request)]
    require_distinct_names([job.activation for job, _ in jobs], "activations")
    require_distinct_names([work.targets[0] for _, work in jobs], "targets")
    require_distinct_names([work.method for _, work in jobs], "methods")
    # Groups may overlap, so keep one job for each set of cases.
    distinct = {tuple(row["case_id"] for row in job.rows): (job, work) for job, work in jobs}
    return Plan(list(distinct.values()), found)


def _find_suite(suite: str | Path, plugins: Iterable[str | Path]) -> Suite:
    path = Path(suite).expanduser()
    if isinstance(suite, Path) or path.suffix or path.is_file():
        return read_suite(path)
    with warnings.catch_warnings():
        # The run makes its own catalogue afterwards, which warns of any broken plugin.
        warnings.simplefilter("ignore", MinwidthWarning)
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


def _jobs(group: Group, catalogue: Catalogue, request: Request) -> Iterator[tuple[Job, Building]]:
    shelf = catalogue.activations
    try:
        activations = _found(
            shelf.or_gate, "activations", group.activations or shelf.items.values(), request
        )
        targets = _found(catalogue.target, "targets", group.targets or [], request)
        methods = _found(catalogue.methods.find, "methods", group.methods, request)
        options = _options(group, [*catalogue.methods.items.values(), *methods])
    except InputError as error:
        raise InputError(f"{request.suite}: {error}" if request.suite else str(error)) from None
    for settings in itertools.product(targets, group.tolerances, group.p, group.dtypes):
        task = replace(Task(*settings), max_depth=group.max_depth)
        for method, activation in itertools.product(methods, activations):
            method.require_takes(activation)
            seeds = list(dict.fromkeys(group.seeds or range(method.seeds)))
            device = request.device if method.uses_device else "cpu"
            for batch in method.batches(task, options[method], seeds):
                work = Building(method, tuple(Case(activation, task, *each) for each in batch))
                labels = activation_columns(activation, catalogue)
                rows = tuple(case_columns(method, case) | labels for case in work.cases)
                yield Job(activation, work, rows, device), work


def _found(
    find: Callable[[Any], Any], key: str, wanted: Iterable[Any], request: Request
) -> list[Any]:
    """Look up each wanted item. With a suite, an error also names the key that held the item."""
    try:
        return list(map(find, wanted))
    except InputError as error:
        raise InputError(f"{key}: {error}" if request.suite else str(error)) from None


def _options(group: Group, methods: list[Method]) -> dict[Method, Any]:
    """Each method's options. They are checked even for a method that does not run."""
    names = [name for method in methods for name in (method.name, method.section) if name]
    for name in group.sections.keys() - names:
        raise unknown_name("method in `options`", name, names)
    found = {}
    for method in methods:
        tables = (group.sections.get(name, {}) for name in (method.section, method.name))
        given = {key: value for table in tables for key, value in table.items()}
        found[method] = method.checked_options(given, f"options of {method.name!r}: ")
    return found


def require_distinct_names(items: list[Any], kind: str) -> None:
    first: dict[str, object] = {}
    for item in items:
        if first.setdefault(item.name, item) is not item:
            raise InputError(f"two different {kind} are both named {item.name!r}; rename one")
