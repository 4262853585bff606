"""`mw.study`: a contest in each setting, and their table."""

import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

import pandas as pd
from pydantic import Field

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Keys, Positive, Seed, as_list, checked
from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Plugins
from minwidth.plugins.columns import LADDER_COLUMNS
from minwidth.plugins.ladder import Ladder, rungs_of
from minwidth.problem.fingerprint import digest
from minwidth.problem.target import Target
from minwidth.report.tables.studies import STUDY_COLUMNS
from minwidth.runner.execution import Runner, Running
from minwidth.scoring.arena import FIRST_SEED
from minwidth.scoring.board import BASELINE
from minwidth.scoring.contestants import (
    EVERY_SETTING,
    Problems,
    Settings,
    Subjects,
    arena_of,
    bill_of,
    contestants,
    settings_for,
)
from minwidth.scoring.cost import cost
from minwidth.scoring.repeats import Repeats
from minwidth.studies.bill import stages
from minwidth.studies.contest import CHOOSE, CONFIRM, Contest
from minwidth.studies.folder import Record, paper_files, require_replaceable, write_files
from minwidth.studies.methods import caveats, methods_of
from minwidth.studies.procedure import Sizes

#: The study's columns of cost, and what `mw.cost` calls them.
_COSTS = {"cost_ratio": "time_ratio", "cost_low": "time_low", "cost_high": "time_high"}


class _Checked(Keys):
    precision: Positive | None
    margin: Positive | None
    max_problems: Problems | None
    seed: Annotated[Seed, Field(lt=2**61)]
    options: Mapping[str, Any] | None


def study(
    candidates: Subjects,
    baselines: Iterable[Activation | str] | Activation | str = BASELINE,
    settings: Settings | None = None,
    precision: float | None = None,
    *,
    margin: float | None = None,
    max_problems: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    ladder: Ladder | None = None,
    targets: Iterable[Target | str | Path] | Target | str | Path | None = None,
    plugins: Plugins = (),
    dry_run: bool = False,
    **running: Unpack[Running],
) -> pd.DataFrame:
    """Choose the best candidate in each setting, and compare it with baselines on fresh problems.

    Args:
        candidates: One activation or a sweep: activations, gates, their names or plugin files.
        baselines: One or several activations to compare the winner with.
        settings: One or several, as `mw.score` takes them. The default is "all".
        precision: The half-width to reach in every setting: by default each one's own.
        margin: Two activations are equivalent within it: by default each setting's own.
        max_problems: The cap on the problems that confirm: by default six times the setting's,
            or in a bundled setting as many more as rule out rare failures.
        seed: It draws other problems.
        options: Values in place of the settings' own options. Those are then not tuned.
        ladder: As for `mw.score`. The race is on its lowest rung, and the verdict on its highest.
        targets: Your own targets, names or CSV files in place of a set, repeated over seeds.
        plugins: Plugin files that register the names.
        dry_run: Train nothing, and give the `least` and the `most` runs of each `stage`.
        running: Where and how to run, as in `help(mw.Running)`, with `progress` on. The folder
            `out` also gets the tables, figure and methods. It is refused if that would replace a
            file which a study did not write.

    Returns:
        A row for each setting and baseline, with the winner's lead `delta`, its 95% interval, the
        number of `problems` and a `verdict`, as in a score. The manual lists every column.

    Examples:
        >>> table = mw.study("relu", settings="narrow", max_problems=25, progress=False)
        >>> table["verdict"].tolist()
        ['worse']
    """
    numbers = {"precision": precision, "margin": margin}
    given = checked(
        _Checked, {**numbers, "max_problems": max_problems, "seed": seed, "options": options}
    )
    runner = Runner({"progress": True, **running})
    catalogue, chosen, rivals = contestants(as_list(candidates), as_list(baselines), plugins)
    if not (chosen and rivals):
        raise InputError("a study needs at least one candidate and one baseline")
    if len(rivals) == 1 and chosen == rivals:
        raise InputError(f"{rivals[0].name!r} is the baseline; a study needs another candidate")

    contests, named = [], {each.name: each for each in [*rivals, *chosen]}
    changes: dict[str, Any] = {name: getattr(given, name) for name in numbers if numbers[name]}
    wanted = EVERY_SETTING if settings is None else settings
    for each in settings_for(catalogue, wanted, list(named.values())):
        rungs = rungs_of(each.ladder if ladder is None else ladder, fixed=options or {})
        fixed = {*(options or {}), *rungs[0]}
        tune = {name: values for name, values in each.tune.items() if name not in fixed}
        if taken := {*tune, *rungs[0]} & set(STUDY_COLUMNS) - {"rate", "gain"}:
            raise InputError(f"a study's table has a column {taken.pop()!r}; rename that option")
        setting = replace(each, options={**each.options, **(options or {})}, tune=tune, **changes)
        arena = arena_of(catalogue, setting, seed=FIRST_SEED + 2 * given.seed, targets=targets)
        is_bundled = each in catalogue.settings.bundled()
        sizes = Sizes.of(arena.scale, arena.usual_count, given.max_problems, is_bundled)
        names = [own.name for own in chosen], [own.name for own in rivals]
        shared = runner, Repeats(runner, setting), sizes, dict(named), *names
        *lower, contest = (Contest(replace(arena, overrides=rung), *shared) for rung in rungs)
        contest.lower = lower
        contests.append(contest)
        for rung, point in itertools.product(contest.rungs, contest.grid):  # bad ones cost no work
            rung.arena_for(CHOOSE, point).jobs(rivals[0], 1, rung.arena.device_on(runner))
    if dry_run:
        return bill_of({each.setting.name: stages(each) for each in contests})
    out = running.get("out")
    folder = None if out is None else Path(out).expanduser()
    record = Record() if folder is None else require_replaceable(folder)

    with runner:
        for contest in contests:
            contest.run()
    device = runner.device if runner.is_local else "cpu"  # a cluster's device need not exist here
    costs = _add_costs(contests, device, {} if running.get("force") else record.costs)
    table, notes = _table(contests), caveats(contests)
    for note in notes:
        warnings.warn(note, MinwidthWarning, stacklevel=2)
    if folder is not None:
        write_files(
            folder, paper_files(table, contests, methods_of(contests, notes, device)), costs
        )
    return table


def _table(contests: Sequence[Contest]) -> pd.DataFrame:
    """What a setting tunes or measures besides has a column for each of the two sides."""
    lines = [line for contest in contests for line in contest.lines]
    theirs = [name for line in lines for name in line if name.startswith("baseline_")]
    theirs = [name for name in theirs if name not in STUDY_COLUMNS]
    rungs = [name for contest in contests for name in contest.arena.overrides]
    columns = [*STUDY_COLUMNS, *rungs, *(LADDER_COLUMNS if rungs else ())]
    columns += [*(name.removeprefix("baseline_") for name in theirs), *theirs]
    return pd.DataFrame(lines, columns=list(dict.fromkeys(columns))).fillna({"precision": math.nan})


def _add_costs(
    contests: Sequence[Contest], device: str, known: Mapping[str, float]
) -> dict[str, float]:
    """Put the winners' costs into the lines, and return them under their keys.

    What is `known` is not timed again. A key changes with either activation and with the machine.
    """
    costs = dict(known)
    for contest in contests:
        for line in contest.lines if contest.compared else []:
            pair = contest.winner, line["baseline"]
            facts = ["activation_digest", "cpu", "torch_version"]
            key = digest(
                [contest.rows[CONFIRM, name][facts].iloc[0].tolist() for name in pair], device
            )
            if f"{key} cost_ratio" not in costs:
                timed = _timed(contest.activations[pair[0]], contest.activations[pair[1]], device)
                costs |= {f"{key} {name}": value for name, value in timed.items()}
            line |= {name: costs.get(f"{key} {name}", math.nan) for name in _COSTS}
    return costs


def _timed(winner: Activation, baseline: Activation, device: str) -> dict[str, float]:
    try:
        row = cost(winner, baseline, device=device).iloc[-1]
        if not (reason := row["reason"]):
            return {name: float(row[column]) for name, column in _COSTS.items()}
    except InputError as error:
        reason = str(error)
    message = f"the cost of {winner.name!r} against {baseline.name!r} was not timed: {reason}"
    warnings.warn(message, MinwidthWarning, stacklevel=4)
    return {}
