"""`mw.study`: a contest in each setting, all advanced together, and their table."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Keys, Positive, Seed, as_list, checked
from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.method import require_device
from minwidth.plugins.setting import Setting
from minwidth.report.tables.studies import STUDY_COLUMNS
from minwidth.runner.execution import Output, Placement, execute
from minwidth.runner.plan import Plan, require_distinct_names
from minwidth.scoring.arena import Arena
from minwidth.scoring.board import BASELINE
from minwidth.scoring.score import Problems, Subjects, contestants
from minwidth.studies.caveats import caveats
from minwidth.studies.contest import Contest
from minwidth.studies.costs import add_costs
from minwidth.studies.criteria import Criteria
from minwidth.studies.folder import Record, require_replaceable, write_files
from minwidth.studies.forecast import Forecast
from minwidth.studies.ledger import Ledger
from minwidth.studies.methods import methods_of
from minwidth.studies.paper import paper_files
from minwidth.studies.procedure import Request

#: A study's problems have seeds from this one on, clear of the published scores and all tuning.
FIRST_SEED = 1000
_NOTHING_TO_STUDY = "a study needs at least one candidate, one baseline and one setting"


class _Numbers(Keys):
    precision: Positive | None
    margin: Positive | None
    max_problems: Problems | None
    seed: Annotated[Seed, Field(lt=2**61)]


def study(
    candidates: Subjects,
    baselines: Iterable[Activation | str] | Activation | str = BASELINE,
    settings: Iterable[Setting | str] | Setting | str | None = None,
    precision: float | None = None,
    *,
    margin: float | None = None,
    max_problems: int | None = None,
    seed: int = 0,
    plugins: Plugins = (),
    out: str | Path | None = None,
    force: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: bool = True,
) -> pd.DataFrame:
    """Choose the best candidate in each setting, and compare it with baselines on fresh problems.

    Args:
        candidates: One activation or a sweep: activations, gates, their names or plugin files.
        baselines: One or several activations to compare the winner with.
        settings: `mw.Setting`s or their names. The default is each bundled one that takes them all.
        precision: The half-width, in digits, to reach in every setting: by default each one's own.
        margin: Two activations are equivalent within these digits: by default each setting's own.
        max_problems: The cap on the problems that confirm: by default six times the setting's.
        seed: It draws other problems.
        plugins: Plugin files that register the names.
        out: A folder for the rows, which are reused, and for the tables, figure and methods.
            It is refused if that would replace a file which a study did not write.
        force: Redo the stored rows, and time the cost again.
        workers: Run in this many processes.
        timeout: Seconds that a worker gets for a handful of problems.
        executor: Run on this `concurrent.futures` executor.
        scheduler: Run on the Dask cluster at this address.
        device: Where to fit and train.
        progress: Show a bar for each setting and stage, and how long the study will take.

    Returns:
        A row for each setting and baseline, with the winner's `delta` in digits, its 95%
        interval, the number of `problems` and a `verdict`: better, worse, equivalent or
        undecided; or none, if a fit did not run. The winner's `rate`, `gain` and `cost_ratio`
        are there too; docs/study.md lists every column.

    Example:
        >>> table = mw.study("relu", settings="narrow", max_problems=25, progress=False)
        >>> table["verdict"].tolist()
        ['worse']
    """
    given = {"precision": precision, "margin": margin, "max_problems": max_problems, "seed": seed}
    numbers, placement = checked(_Numbers, given), Placement(workers, timeout, executor, scheduler)
    catalogue, chosen, rivals = contestants(as_list(candidates), as_list(baselines), plugins)
    if not (chosen and rivals):
        raise InputError(_NOTHING_TO_STUDY)
    if len(rivals) == 1 and chosen == rivals:
        raise InputError(f"{rivals[0].name!r} is the baseline; a study needs another candidate")
    named = {each.name: each for each in [*rivals, *chosen]}
    arena_of = partial(Arena, catalogue, seed=FIRST_SEED + 2 * numbers.seed, device=device)
    arenas = [arena_of(each) for each in _settings(catalogue, settings, list(named.values()))]
    local = not (executor or scheduler)
    if local:
        require_device(device)
    compared = len(arenas) * len(rivals)
    contests = [
        Contest(
            Ledger(arena, named),
            Criteria.of(arena.setting, compared, precision, margin, numbers.max_problems),
            [each.name for each in chosen],
            [each.name for each in rivals],
        )
        for arena in arenas
    ]
    folder = None if out is None else Path(out).expanduser()
    record = Record() if folder is None else require_replaceable(folder)

    _advance(contests, placement, Output(out, force, progress))
    cost_device = device if local else "cpu"  # a cluster's device need not exist here
    costs = add_costs(contests, cost_device, {} if force else record.costs)
    table, notes = _table(contests), caveats(contests)
    for note in notes:
        warnings.warn(note, MinwidthWarning, stacklevel=2)
    if folder is not None:
        files = paper_files(table, contests, methods_of(contests, notes, cost_device))
        write_files(folder, files, costs)
    return table


def _settings(catalogue: Catalogue, wanted: object, entrants: list[Activation]) -> list[Setting]:
    """Each of them takes all the entrants."""
    if wanted is None or (isinstance(wanted, str) and wanted == "all"):
        found = catalogue.settings.bundled()
        refusing = [each for each in found if not Arena(catalogue, each).takes_gates]
        if refusing and any(each.gate for each in entrants):
            found = [each for each in found if each not in refusing]
            names = ", ".join(each.name for each in refusing)
            message = f"the study leaves out the settings that take no gates: {names}"
            warnings.warn(message, MinwidthWarning, stacklevel=3)
    else:
        found = list(dict.fromkeys(map(catalogue.settings.find, as_list(wanted))))
    if not found:
        raise InputError(_NOTHING_TO_STUDY)
    require_distinct_names(found, "settings")
    for setting in found:
        Arena(catalogue, setting).require_takes(entrants)
    return found


def _advance(contests: Sequence[Contest], placement: Placement, output: Output) -> None:
    """Each round runs what every contest asks for, so that the workers start rarely."""
    forecast = Forecast(placement.workers or 1, output.progress)
    _run([(contest, contest.first_look) for contest in contests], placement, output, "first look")
    for contest in contests:
        contest.require_baselines(contest.first_look)
    forecast.whole(contests)
    running = [(contest, contest.run(partial(forecast.rest, contest))) for contest in contests]
    while running:
        asked = [(contest, steps, next(steps, None)) for contest, steps in running]
        running = [(contest, steps) for contest, steps, requests in asked if requests is not None]
        work = [(contest, request) for contest, _, requests in asked for request in requests or []]
        _run(work, placement, output)


def _run(
    work: Sequence[tuple[Contest, Request]], placement: Placement, output: Output, stage: str = ""
) -> None:
    """Do the fits that the requests still lack. `stage` replaces their own name on the bars."""
    jobs = [list(contest.ledger.missing_jobs(request)) for contest, request in work]
    titles = [
        f"{contest.setting.name}, {stage or request.stage.value}"
        for (contest, request), own in zip(work, jobs, strict=True)
        for _ in own
    ]
    if not titles:
        return
    rows = execute(Plan([job for own in jobs for job in own]), placement, output, titles)
    rows = rows.set_index("case_id")
    for (contest, request), own in zip(work, jobs, strict=True):
        contest.ledger.record(request.stage, rows.loc[[key for job in own for key in job.ids]])


def _table(contests: Sequence[Contest]) -> pd.DataFrame:
    """Its `precision` and `margin` in `attrs` are the widest of any setting, so hold for all."""
    table = pd.DataFrame(
        [line for contest in contests for line in contest.lines], columns=STUDY_COLUMNS
    )
    table.attrs = {name: float(table[name].max()) for name in ("precision", "margin")}
    table.attrs["candidates"] = len(contests[0].candidates)
    return table
