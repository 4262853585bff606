"""A setting made ready: the jobs that put activations through its runs, in a fixed order.

Scores and studies know a setting only as an `Arena`. There are two kinds. In one a run is a call of
a training function, and in the other a method's network for one problem.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.columns import Row
from minwidth.plugins.scale import Scale
from minwidth.plugins.setting import Setting
from minwidth.runner.execution import Runner
from minwidth.runner.job import Job, Work, activation_columns
from minwidth.runner.schema import FIRST_SETTING

#: Each seed of a score has this many seeds for its runs, so that no two scores share one.
SEEDS_OF_A_SCORE = 100_000
#: A study's problems have seeds from this one on, clear of the published scores and all tuning.
FIRST_SEED = 1000


@dataclass(frozen=True, eq=False)
class Arena(ABC):
    """`overrides` replace the setting's options, and `families` or `targets` its problems."""

    catalogue: Catalogue
    setting: Setting
    seed: int = 0
    overrides: Mapping[str, Any] = field(default_factory=dict)
    standardise: bool | None = None
    families: Any = None
    targets: Any = None

    @abstractmethod
    def batches(self, activation: Activation, count: int) -> Iterator[tuple[Work, list[Row]]]:
        """The first `count` runs, grouped as they are done together, and the columns of each.

        Run k is the same whatever the total, so a longer score reuses a shorter one's rows.
        """

    @abstractmethod
    def device_on(self, runner: Runner) -> str:
        """The device of its jobs, or an error if it cannot use the runner's."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What a run is, in words for a paper."""

    @property
    def takes_gates(self) -> bool:
        return True

    @property
    def has_recipes(self) -> bool:
        """Whether each run chooses among recipes, of which a study can fix one."""
        return False

    def best_recipe(self, rows: pd.DataFrame) -> tuple[Row, Row]:
        """As `Method.best_recipe`."""
        return {}, {}

    def grid_ends(self, rows: pd.DataFrame) -> list[str]:
        """As `Method.grid_ends`."""
        return []

    @property
    def usual_count(self) -> int:
        return self.setting.problems

    @property
    def scale(self) -> Scale:
        return self.setting.scale

    @property
    def in_standard_form(self) -> bool:
        given = self.setting.options.get("standardise", self.setting.standardise)
        return bool(given if self.standardise is None else self.standardise)

    @property
    def given_options(self) -> Row:
        as_typed = {} if self.in_standard_form else self.setting.as_typed
        given = {**self.setting.options, **as_typed, **self.overrides}
        given.pop("standardise", None)
        return given

    def identity(self, problem_set: str, **more: str) -> Row:
        """What sets the rows of this score apart from those of any other."""
        found: Row = {"problem_set": problem_set, "problem_seed": self.seed}
        if self.setting.name != FIRST_SETTING:
            found["setting"] = self.setting.name
        if self.setting.version > 1:
            found["version"] = self.setting.version
        found |= more
        return found if self.in_standard_form else {**found, "standardise": False}

    @cached_property
    def labels(self) -> Row:
        """The columns in which each row carries the setting's words and scale."""
        return {
            "setting": self.setting.name,
            "setting_text": self.description,
            "setting_scale": json.dumps(asdict(self.scale)),
            "headline": self.scale.column,
            "headline_better": self.scale.better,
        }

    def jobs(
        self, activation: Activation, count: int, device: str = "cpu", essential: bool = False
    ) -> list[Job]:
        labels = activation_columns(activation, self.catalogue) | self.labels
        return [
            Job(activation, work, tuple(row | labels for row in rows), device, essential)
            for work, rows in self.batches(activation, count)
        ]


def in_turns(lists: Sequence[list[Job]]) -> list[Job]:
    """The first job of each list, then the second, so that a stopped score leaves whole pairs."""
    longest = max(map(len, lists))
    return [jobs[k] for k in range(longest) for jobs in lists if k < len(jobs)]
