"""`mw.score`: activations put through a setting's problems, and the table of their rows."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Count, Keys, Seed, Steps, as_list, checked
from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Catalogue, Plugins, find_subjects
from minwidth.plugins.method import require_device
from minwidth.plugins.setting import DEFAULT_SETTING, Setting
from minwidth.problem.family import ProblemFamily
from minwidth.problem.target import Target
from minwidth.runner.execution import Output, Placement, execute
from minwidth.runner.plan import Plan, require_distinct_names
from minwidth.scoring.arena import MOST_PROBLEMS, Arena
from minwidth.scoring.board import BASELINE, over_settings, scoreboard

Subjects = Iterable[Activation | str | Path] | Activation | str | Path
Problems = Annotated[Count, Field(ge=2, le=MOST_PROBLEMS)]
_EVERY_SETTING = "all"


class _Numbers(Keys):
    problems: Problems | None
    seed: Seed
    standardise: bool | None
    depth: Count | None
    width: Count | None
    budget: Steps | None


def score(
    activations: Subjects | None = None,
    baseline: Activation | str = BASELINE,
    *,
    setting: Iterable[Setting | str] | Setting | str = DEFAULT_SETTING,
    problems: int | None = None,
    seed: int = 0,
    depth: int | None = None,
    width: int | None = None,
    budget: int | None = None,
    standardise: bool | None = None,
    families: Iterable[ProblemFamily | str] | ProblemFamily | str | None = None,
    targets: Iterable[Target | str | Path] | Target | str | Path | None = None,
    plugins: Plugins = (),
    out: str | Path | None = None,
    force: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: bool = False,
) -> pd.DataFrame:
    """Correct digits on the same problems, and each activation's verdict against a baseline.

    Args:
        activations: Activations or gates, their names or plugin files. The default is every
            installed activation.
        baseline: The activation that the others are compared with.
        setting: A `mw.Setting` or its name: "classify", "residual", "narrow", "wide", "signals"
            or a plugin's. A list of them, or "all", gives one table over settings.
        problems: How many, in place of the setting's number.
        seed: It draws other problems.
        depth: Hidden layers, in place of the setting's.
        width: Neurons in a layer, in place of the setting's.
        budget: Steps for each problem, in place of the setting's.
        standardise: Whether each function is brought to its standard form, or taken as typed.
            The default is the setting's.
        families: Families of problems or their set, in place of the setting's.
        targets: Your own targets, names or CSV files in place of a set, repeated over seeds.
        plugins: Plugin files that register the names.
        out: A folder that stores a row for each problem, and from which rows are reused.
        force: Redo the stored rows.
        workers: Run in this many processes.
        timeout: Seconds that a worker gets for a handful of problems.
        executor: Run on this `concurrent.futures` executor.
        scheduler: Run on the Dask cluster at this address.
        device: Where to fit and train.
        progress: Show a progress bar.

    Returns:
        A row for each activation, best first, with `digits`, its `delta` from the baseline,
        their 95% intervals and a `verdict`: better, tie, worse, or none if a fit did not run.
        Over several settings, the index is `setting` and `activation`.

    Example:
        >>> mw.score("relu", problems=25).loc["relu", "verdict"]
        'worse'
    """
    overrides = {"depth": depth, "width": width, "budget": budget}
    given = checked(
        _Numbers, {"problems": problems, "seed": seed, "standardise": standardise, **overrides}
    )
    overrides = {name: getattr(given, name) for name in overrides if getattr(given, name)}
    placement = Placement(workers, timeout, executor, scheduler)
    catalogue, chosen, (rival,) = contestants(activations, [baseline], plugins)
    if not (executor or scheduler):
        require_device(device)
    chosen = list(dict.fromkeys([rival, *chosen]))
    arenas = [
        Arena(catalogue, each, given.seed, overrides, standardise, families, targets, device)
        for each in _settings(catalogue, setting)
    ]
    jobs = [job for a in arenas for job in a.jobs(chosen, range(problems or a.usual_count))]
    rows = execute(Plan(jobs), placement, Output(out, force, progress))
    boards = {}
    for arena in arenas:
        # Stored rows may be older than the setting's present words.
        own = rows[rows["setting"] == arena.setting.name].assign(**arena.labels)
        boards[arena.setting.name] = scoreboard(own, rival.name)
    warn_of_shifts(rows)
    if isinstance(setting, Setting) or setting in list(catalogue.settings.items):
        return boards[arenas[0].setting.name]
    return over_settings(boards)


def _settings(catalogue: Catalogue, wanted: Any) -> list[Setting]:
    shelf = catalogue.settings
    found: list[Setting] = []
    for each in as_list(wanted):
        is_every = each == _EVERY_SETTING and each not in shelf.items
        found += shelf.items.values() if is_every else [shelf.find(each)]
    if not found:
        raise InputError("a score needs at least one setting")
    require_distinct_names(found, "settings")
    return list(dict.fromkeys(found))


def contestants(
    subjects: Subjects | None, baselines: Sequence[Any], plugins: Plugins
) -> tuple[Catalogue, list[Activation], list[Activation]]:
    """The catalogue, the subjects and the baselines. A baseline's name may be a subject's."""
    catalogue, chosen = find_subjects([] if subjects is None else as_list(subjects), plugins)
    chosen = list(catalogue.activations.items.values()) if subjects is None else chosen
    named: dict[object, Activation] = {each.name: each for each in chosen}
    rivals = [named.get(each) or catalogue.activations.or_gate(each) for each in baselines]
    require_distinct_names([*rivals, *chosen], "activations")
    return catalogue, chosen, list(dict.fromkeys(rivals))


def warn_of_shifts(rows: pd.DataFrame) -> None:
    """Pass on what these rows say about standard forms that a shift could change."""
    for caveat in filter(None, rows["form_caveat"].dropna().unique()):
        warnings.warn(caveat, MinwidthWarning, stacklevel=3)
