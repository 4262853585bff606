"""`mw.score`: activations put through a setting's runs, and the table of their rows."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Count, Keys, Seed, Steps, checked
from minwidth.errors import MinwidthWarning
from minwidth.plugins.catalogue import Plugins
from minwidth.plugins.columns import Row
from minwidth.plugins.ladder import Ladder, rung_words, rungs_of
from minwidth.plugins.setting import Setting
from minwidth.problem.family import ProblemFamily
from minwidth.problem.target import Target
from minwidth.runner.execution import Runner, Running
from minwidth.runner.job import Job
from minwidth.scoring.arena import Arena, in_turns
from minwidth.scoring.board import BASELINE, over_settings, table_of
from minwidth.scoring.contestants import (
    EVERY_SETTING,
    Problems,
    Settings,
    Subjects,
    arena_of,
    bill_of,
    contestants,
    settings_for,
    shift_caveats,
)
from minwidth.scoring.ladder_notes import write_note
from minwidth.scoring.repeats import Repeats


class _Checked(Keys):
    problems: Problems | None
    seed: Seed
    standardise: bool | None
    options: Mapping[str, Any] | None
    depth: Count | None
    width: Count | None
    budget: Steps | None


class _Rung(NamedTuple):
    """A setting under the options of one rung, which are none if there is no ladder."""

    options: Row
    arena: Arena
    jobs: list[Job]

    @property
    def cases(self) -> list[str]:
        return [row["case_id"] for job in self.jobs for row in job.rows]

    @property
    def stage(self) -> tuple[str, int, int]:
        name = f"scoring at {rung_words(self.options)}" if self.options else "scoring"
        return name, len(self.cases), len(self.cases)


def score(
    activations: Subjects | None = None,
    baseline: Activation | str = BASELINE,
    *,
    setting: Settings = "narrow",
    problems: int | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    ladder: Ladder | None = None,
    depth: int | None = None,
    width: int | None = None,
    budget: int | None = None,
    standardise: bool | None = None,
    families: Iterable[ProblemFamily | str] | ProblemFamily | str | None = None,
    targets: Iterable[Target | str | Path] | Target | str | Path | None = None,
    plugins: Plugins = (),
    dry_run: bool = False,
    **running: Unpack[Running],
) -> pd.DataFrame:
    """The same runs for every activation, and each one's verdict against a baseline.

    Args:
        activations: Activations or gates, their names or plugin files. The default is every
            installed activation.
        baseline: The activation that the others are compared with.
        setting: A function `train(activation, seed)` that returns a loss, "FILE.py:NAME" for one in
            a file, a `mw.Setting`, or the name of one: "classify", "residual", "narrow", "wide",
            "signals" or a plugin's. A list of them, or "all", gives one table over settings.
        problems: How many problems or seeds, in place of the setting's number.
        seed: It draws other problems, or other seeds for a training function.
        options: Values in place of the setting's own options.
        ladder: Options with a value for each rung, such as {"steps": [500, 2000, 8000]}, in place
            of the setting's. The table then has a row for each activation and rung.
        depth, width, budget: Short for the options of these names.
        standardise: Whether each function is brought to its standard form, or taken as typed.
            The default is the setting's.
        families: Families of problems or their set, in place of the setting's.
        targets: Your own targets, names or CSV files in place of a set, repeated over seeds.
        plugins: Plugin files that register the names.
        dry_run: Train nothing, and give the `least` and the `most` runs of each `stage`.
        running: Where and how to run: `out`, `force`, `repeats`, `workers`, `timeout`,
            `executor`, `scheduler`, `device` and `progress`, as in `help(mw.Running)`.

    Returns:
        A row for each activation, best first, with its mean `digits` or `loss`, its lead `delta`
        over the baseline, their 95% intervals and a `verdict`: better, worse, equivalent, undecided
        or none. Over several settings, the index is `setting` and `activation`.

    Examples:
        >>> mw.score("relu", problems=25).loc["relu", "verdict"]
        'worse'
    """
    sizes = {"depth": depth, "width": width, "budget": budget}
    choices = {"problems": problems, "seed": seed, "standardise": standardise, "options": options}
    given = checked(_Checked, choices | sizes)
    overrides = {**(options or {}), **{k: getattr(given, k) for k in sizes if getattr(given, k)}}
    runner = Runner(running)
    catalogue, chosen, (rival,) = contestants(activations, [baseline], plugins)
    chosen = list(dict.fromkeys([rival, *chosen]))

    # Every setting's jobs are made before any runs, so that bad input costs no work.
    problem: Row = {"standardise": standardise, "families": families, "targets": targets}
    planned: dict[Setting, list[_Rung]] = {}
    for each in settings_for(catalogue, setting, chosen):
        planned[each] = []
        for rung in rungs_of(each.ladder if ladder is None else ladder, fixed=overrides):
            arena = arena_of(
                catalogue, each, seed=given.seed, overrides=overrides | rung, **problem
            )
            count, device = given.problems or arena.usual_count, arena.device_on(runner)
            jobs = [arena.jobs(own, count, device, essential=own is rival) for own in chosen]
            planned[each].append(_Rung(rung, arena, in_turns(jobs)))
    if dry_run:
        return bill_of(
            {
                each.name: [*(rung.stage for rung in rungs), *Repeats(runner, each).stages()]
                for each, rungs in planned.items()
            }
        )

    with runner:
        boards = {
            each.name: _scored(Repeats(runner, each), rungs, rival.name, runner.given.out)
            for each, rungs in planned.items()
        }
    is_several = isinstance(setting, Iterable) and not isinstance(setting, str)
    return over_settings(boards) if is_several or setting == EVERY_SETTING else boards.popitem()[1]


def _scored(
    repeats: Repeats, rungs: list[_Rung], baseline: str, out: str | Path | None
) -> pd.DataFrame:
    """The table of one setting. Its rungs run as one list, so that they share their repeats."""
    rows = repeats.execute(
        [job for rung in rungs for job in rung.jobs], rungs[0].arena.setting.name
    )
    rows = repeats.finished(rows)
    for caveat in shift_caveats(rows):
        warnings.warn(caveat, MinwidthWarning, stacklevel=4)
    # Stored rows may be older than the setting's present words.
    parts = [rows[rows["case_id"].isin(rung.cases)].assign(**rung.arena.labels) for rung in rungs]
    options = [rung.options for rung in rungs]
    table = table_of(options, parts, baseline)
    if out is not None and len(rungs) > 1:
        write_note(Path(out).expanduser(), options, parts, baseline)
    return table
