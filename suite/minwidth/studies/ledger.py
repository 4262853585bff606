"""The fits of a study in one setting: which jobs a request still needs, and the rows so far."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.runner.job import Job
from minwidth.scoring.arena import Arena
from minwidth.scoring.pools import STRATUM
from minwidth.studies.procedure import Request, Stage
from minwidth.studies.recipe import FixedRecipe


@dataclass
class Ledger:
    """`arena` draws the problems that choose, and the next seed those of the other stages."""

    arena: Arena
    activations: Mapping[str, Activation]
    #: What each activation trains at in the stage RECIPE.
    recipes: dict[str, FixedRecipe] = field(default_factory=dict)
    #: For each stage and activation, its rows in the order of the problems.
    _rows: dict[tuple[Stage, str], pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def arenas(self) -> dict[Stage, Arena]:
        fresh = replace(self.arena, seed=self.arena.seed + 1)
        as_typed = replace(fresh, standardise=False)
        return {Stage.CHOOSE: self.arena, Stage.CONFIRM: fresh, Stage.AS_TYPED: as_typed}

    def missing_jobs(self, request: Request) -> Iterator[Job]:
        """Activations that lack the same problems go together, so that those are drawn once."""
        groups: dict[tuple[Arena, int], list[Activation]] = {}
        for name in request.names:
            if (done := self.count(request.stage, name)) < request.count:
                arena = self._arena_for(request.stage, name)
                groups.setdefault((arena, done), []).append(self.activations[name])
        for (arena, done), activations in groups.items():
            yield from arena.jobs(activations, range(done, request.count))

    def _arena_for(self, stage: Stage, name: str) -> Arena:
        if stage == Stage.RECIPE:
            return self.recipes[name].applied_to(self.arenas[Stage.CONFIRM])
        return self.arenas[stage]

    def record(self, stage: Stage, rows: pd.DataFrame) -> None:
        """`rows` are those of `missing_jobs`, in the jobs' order."""
        for name, own in rows.groupby("activation", sort=False):
            earlier = self._rows.get((stage, str(name)))
            self._rows[stage, str(name)] = pd.concat([earlier, own], ignore_index=True)

    def count(self, stage: Stage, name: str) -> int:
        return len(self._rows.get((stage, name), ()))

    def rows(self, stage: Stage, name: str) -> pd.DataFrame:
        return self._rows[stage, name]

    def digits(self, request: Request) -> pd.DataFrame:
        """The answer to a request whose jobs have been recorded."""
        rows = {name: self.rows(request.stage, name)[: request.count] for name in request.names}
        strata = rows[request.names[0]].groupby(STRATUM).ngroup().to_numpy()
        return pd.DataFrame({k: own["digits"].to_numpy(float) for k, own in rows.items()}, strata)

    def reason(self, stage: Stage, name: str) -> str:
        """Why the first of its fits that did not run did not, or "" if all ran."""
        rows = self.rows(stage, name)
        lost = rows.loc[rows["digits"].isna(), "reason"]
        return str(lost.iloc[0]) if len(lost) else ""
