"""A study in one setting: a few stages, each of which is a score of some of the activations."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.activation.standard.standard_form import StandardForm
from minwidth.errors import InputError
from minwidth.plugins.columns import Row
from minwidth.plugins.ladder import rung_words
from minwidth.plugins.setting import Setting
from minwidth.report.tables.studies import STUDY_COLUMNS
from minwidth.runner.execution import Runner
from minwidth.scoring.arena import Arena, in_turns
from minwidth.scoring.board import board_of
from minwidth.scoring.ladder import along_ladder, with_costs
from minwidth.scoring.leads import ALPHA, Runs
from minwidth.scoring.pools import latest_rows, runs_of
from minwidth.scoring.repeats import Repeats
from minwidth.studies.procedure import Sizes, confirm, mean_merit, race
from minwidth.studies.rescaling import rescalings
from minwidth.studies.sweep import form_in

#: The stages. CHOOSE has problems of its own, so that no choice can flatter the winner, and the
#: others share theirs. The words name the stages on the bars of progress.
CHOOSE, CONFIRM, AS_TYPED, RECIPE = "choosing", "confirming", "as typed", "with one recipe"
#: The comparison as typed takes at most this many of the problems that confirm.
AS_TYPED_PROBLEMS = 50
#: A recipe is chosen on at most this many problems.
_RECIPE_PROBLEMS = 15
#: Options and rescalings are chosen on a third of the pilot's problems, within this range.
_TUNING_PROBLEMS = 2, 8


@dataclass
class Contest:
    """The candidates against the baselines. `arena` draws the problems that choose.

    `candidates` are all that were entered, and may include baselines. On a ladder, each rung is a
    contest with its options as the arena's overrides. The highest holds the others in `lower`.
    """

    arena: Arena
    runner: Runner
    repeats: Repeats
    sizes: Sizes
    activations: dict[str, Activation]
    candidates: Sequence[str]
    baselines: Sequence[str]
    lower: list["Contest"] = field(default_factory=list)
    winner: str = ""
    #: For each activation, the values that it chose of the setting's `tune`, or its recipe.
    tuned: dict[str, Row] = field(default_factory=dict)
    recipes: dict[str, Row] = field(default_factory=dict)
    #: The rescaled baselines that were tried, and those of them that confirm.
    tried_copies: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    #: For each stage and activation, its rows in the order of the problems.
    rows: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)
    #: The table of a score against the first baseline, with a row for each activation and rung.
    means: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: A line of the table for each baseline.
    lines: list[Row] = field(default_factory=list)
    #: For each activation, the options that fix its recipe.
    _fixed: dict[str, Row] = field(default_factory=dict)
    _arenas: dict[str, Arena] = field(default_factory=dict)

    @property
    def setting(self) -> Setting:
        return self.arena.setting

    @property
    def challengers(self) -> list[str]:
        """The candidates that can win. A baseline cannot, unless all candidates are baselines."""
        others = [name for name in self.candidates if name not in self.baselines]
        return others or list(self.candidates)

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.baselines if name != self.winner]

    @property
    def compared(self) -> list[str]:
        """The winner and its rivals, if all their runs gave results."""
        return [self.winner, *self.rivals] if pd.notna(self.lines[0]["delta"]) else []

    @property
    def rungs(self) -> list["Contest"]:
        """The contest on each rung. The lowest makes the choices, as its runs are cheapest."""
        return [*self.lower, self]

    def stage(self, name: str) -> str:
        return f"{name} at {rung_words(self.arena.overrides)}" if self.arena.overrides else name

    @property
    def recipe_problems(self) -> int:
        return min(_RECIPE_PROBLEMS, self.sizes.cap)

    @cached_property
    def grid(self) -> list[Row]:
        """Every combination of the values to tune. With none, it is one that changes nothing."""
        tune = self.setting.tune
        return [dict(zip(tune, each, strict=True)) for each in itertools.product(*tune.values())]

    @property
    def tuning_problems(self) -> int:
        least, most = _TUNING_PROBLEMS
        return min(max(self.sizes.pilot // 3, least), most)

    def run(self) -> None:
        lowest, *higher = self.rungs
        lowest._choose()
        if higher:  # the control for scale matters only where the verdict is given
            self.tried_copies, self.copies = lowest.tried_copies, lowest.copies
            lowest.copies = []
        for rung in higher:
            rung.winner = lowest.winner
            rung._tune(rung._confirming)
        runs = confirm(self.winner, self._confirming[:-1], self.sizes, partial(self._runs, CONFIRM))
        count = len(runs.merits[self.winner])
        for rung in self.lower:
            rung._runs(CONFIRM, rung._confirming, count)
        self._conclude(runs)
        if self.compared:
            self._at_one_recipe(count)
            self._as_typed(min(count, AS_TYPED_PROBLEMS))

    @property
    def _confirming(self) -> list[str]:
        return [*self.rivals, *self.copies, self.winner]

    def _choose(self) -> None:
        self._tune([*self.baselines, *self.challengers])
        choosing = partial(self._runs, CHOOSE)
        self.winner = race(self.challengers, self.baselines[0], self.sizes, choosing)
        if not self.arena.in_standard_form:
            for name in self.rivals:
                self._choose_copies(name)

    def _conclude(self, runs: Runs) -> None:
        """Make the tables. `runs` are those of this rung."""
        parts = [pd.concat(r.rows[CONFIRM, name] for name in r._confirming) for r in self.rungs]
        parts = [self.repeats.finished(rows) for rows in parts]
        for baseline in self.rivals:
            boards = [board_of(rows, baseline) for rows in parts]
            for board, rung in zip(boards, self.rungs, strict=True):
                for option in self.setting.tune:
                    board[option] = [rung.tuned[name][option] for name in board.index]
            if self.lower:
                table = along_ladder([dict(r.arena.overrides) for r in self.rungs], boards, parts)
            else:
                table = with_costs(boards[0], parts[0])
            self.lines.append(self._line(table.tail(len(boards[-1])), baseline, runs))
            if baseline == self.rivals[0]:
                self.means = table

    def arena_for(self, stage: str, options: Row, recipe: Row | None = None) -> Arena:
        """Activations with the same options share an arena, so that its problems are drawn once."""
        arena = replace(self.arena, overrides={**self.arena.overrides, **options})
        if stage != CHOOSE:
            arena = replace(arena, seed=arena.seed + 1)
        if stage == AS_TYPED:
            arena = replace(arena, standardise=False)
        if recipe:  # under a name of their own, these rows are no part of the setting's score
            words = " and ".join(f"{name} {value:g}" for name, value in recipe.items())
            arena = replace(
                arena, setting=replace(self.setting, name=f"{self.setting.name} at {words}")
            )
        return self._arenas.setdefault(f"{stage} {options}", arena)

    def _executed(
        self, stage: str, entries: Sequence[tuple[str, Row]], count: int, essential: Sequence[str]
    ) -> list[pd.DataFrame]:
        """The rows of each activation under its options, on the stage's first problems."""
        recipes = self.recipes if stage == RECIPE else {}
        arenas = [self.arena_for(stage, options, recipes.get(name)) for name, options in entries]
        jobs = [
            arena.jobs(
                self.activations[name], count, arena.device_on(self.runner), name in essential
            )
            for arena, (name, _) in zip(arenas, entries, strict=True)
        ]
        rows = self.repeats.execute(in_turns(jobs), f"{self.setting.name}, {self.stage(stage)}")
        rows = rows.set_index("case_id")
        ids = [[row["case_id"] for job in own for row in job.rows] for own in jobs]
        # Stored rows may be older than the setting's present words.
        return [rows.loc[own].assign(**a.labels) for own, a in zip(ids, arenas, strict=True)]

    def _runs(self, stage: str, names: Sequence[str], count: int) -> Runs:
        entries = [(name, self.tuned.get(name, {})) for name in names]
        if stage == RECIPE:
            entries = [(name, options | self._fixed[name]) for name, options in entries]
        essential = self.baselines if stage in (CHOOSE, CONFIRM) else ()
        found = self._executed(stage, entries, count, essential)
        for name, rows in zip(names, found, strict=True):
            if len(rows) > len(self.rows.get((stage, name), ())):
                self.rows[stage, name] = rows
        return self._as_runs(found)

    def _as_runs(self, parts: Sequence[pd.DataFrame]) -> Runs:
        scale = self.sizes.scale
        return runs_of(latest_rows(pd.concat(parts, ignore_index=True), scale), scale)

    def _tune(self, names: Sequence[str]) -> None:
        """Each activation tries the whole grid on the same problems, and keeps its best."""
        if not self.setting.tune:
            return
        entries = list(itertools.product(dict.fromkeys(names), self.grid))
        found = self._executed(CHOOSE, entries, self.tuning_problems, essential=())
        best: dict[str, float] = {}
        for (name, options), rows in zip(entries, found, strict=True):
            merit = mean_merit(self._as_runs([rows]), name)
            if name not in best or merit > best[name]:
                best[name], self.tuned[name] = merit, options

    def _choose_copies(self, baseline: str) -> None:
        """The best rescaling of the baseline confirms too, and so does one that is the winner."""
        copies, same = rescalings(self.activations[baseline], self.activations[self.winner])
        if taken := [each.name for each in copies if each.name in self.activations]:
            raise InputError(f"a study needs the name {taken[0]!r} for a rescaled baseline")
        self.activations |= {each.name: each for each in copies}
        names = [each.name for each in copies]
        self._tune(names)
        runs = self._runs(CHOOSE, names, self.tuning_problems)
        self.tried_copies += names
        self.copies.append(max(names, key=partial(mean_merit, runs)))
        if same and same not in self.copies:
            self.copies.append(same)

    def _line(self, board: pd.DataFrame, baseline: str, runs: Runs) -> Row:
        """The winner's row of a score, with what only a study knows."""
        scale, line = self.sizes.scale, board.loc[[self.winner]].to_dict("records")[0]
        # While rare failures could break an interval, its half-width is exactly the precision.
        half = line["delta_high"] - line["delta"]
        is_short = half > (scale.precision or math.inf) * (1 - 1e-9)
        # A figure that a setting puts beside its results must not pass for one of the study's.
        beside = board.attrs["scale"]["beside"]
        names = {name: f"own_{name}" if name in STUDY_COLUMNS else name for name in beside}
        return {
            **{names.get(name, str(name)): value for name, value in line.items()},
            **{"setting": self.setting.name, "baseline": baseline, "activation": self.winner},
            f"baseline_{scale.column}": board[scale.column][baseline],
            "precision": scale.precision,
            "capped": bool(is_short and line["problems"] >= self.sizes.cap),
            "may_fail": runs.may_fail(self.winner, baseline, half) if pd.notna(half) else math.nan,
            "candidates": len(self.candidates),
            **{f"baseline_{names[name]}": board[name][baseline] for name in beside},
            **self._chosen(self.tuned, baseline),
        }

    def _chosen(self, options: Mapping[str, Row], baseline: str) -> Row:
        theirs = {f"baseline_{name}": value for name, value in options.get(baseline, {}).items()}
        return options.get(self.winner, {}) | theirs

    def _at_one_recipe(self, count: int) -> None:
        """Where each problem chose its own recipe, the lead with one for all problems."""
        if not self.arena_for(CONFIRM, self.tuned.get(self.winner, {})).has_recipes:
            return
        names, choosing = self.compared, self.recipe_problems
        self._runs(CHOOSE, names, choosing)
        for name in names:
            best = self.arena.best_recipe(self.rows[CHOOSE, name][:choosing])
            self.recipes[name], self._fixed[name] = best
        if not all(self.recipes.values()):
            return
        runs = self._runs(RECIPE, names, count)
        for line in self.lines if self._all_ran(RECIPE) else []:
            lead = runs.lead(self.winner, line["baseline"], ALPHA / len(self.rivals))
            line |= self._chosen(self.recipes, line["baseline"])
            low, high = lead.deciding
            line |= {"recipe_delta": lead.gap.value, "recipe_low": low, "recipe_high": high}

    def _as_typed(self, count: int) -> None:
        """`scale` is the lead as typed less that in the standard form, on the same problems."""
        if not (self.setting.scale_matters and self.arena.in_standard_form):
            return
        typed, formed = (self._runs(stage, self.compared, count) for stage in (AS_TYPED, CONFIRM))
        for line in self.lines if self._all_ran(AS_TYPED) else []:
            gaps = [r.counted(self.winner) - r.counted(line["baseline"]) for r in (typed, formed)]
            for name, values in {"as_typed": gaps[0], "scale": gaps[0] - gaps[1]}.items():
                mean, low, high = typed.interval(values)
                line |= {name: mean, f"{name}_low": low, f"{name}_high": high}

    def _all_ran(self, stage: str) -> bool:
        return not any(self.reason(stage, name) for name in self.compared)

    def reason(self, stage: str, name: str) -> str:
        """Why its first run without a usable result has none, or "" if there is no such run."""
        if (stage, name) not in self.rows:
            return ""
        rows = self.rows[stage, name]
        lost = ~(self._as_runs([rows]).counted(name) > -math.inf)
        return str(rows["reason"][lost].iloc[0]) if lost.any() else ""

    def sweep(self) -> Iterator[Row]:
        """Each candidate against the winner, on the problems that it stayed in the race for."""
        raced = [name for name in self.challengers if (CHOOSE, name) in self.rows]
        for name in raced if len(raced) > 1 else []:
            own, best = self.rows[CHOOSE, name], self.rows[CHOOSE, self.winner]
            lead = self._as_runs([own, best[: len(own)]]).lead(name, self.winner)
            reason, ends = self.reason(CHOOSE, name), (lead.gap.value, lead.low, lead.high)
            if reason or name == self.winner:
                ends = (math.nan if reason else 0.0,) * 3
            yield {
                **{"setting": self.setting.name, "activation": name},
                **dict(zip(["delta", "delta_low", "delta_high"], ends, strict=True)),
                **{"problems": len(own), "reason": reason},
            }

    def forms(self) -> dict[str, StandardForm]:
        """The standard form of each activation that ran in one."""
        forms = {
            name: form_in(rows) for (stage, name), rows in self.rows.items() if stage != AS_TYPED
        }
        return {name: form for name, form in forms.items() if form is not None}
