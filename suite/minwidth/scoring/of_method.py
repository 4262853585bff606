"""The arena of a method: a run is its network for one problem, which the core measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list
from minwidth.errors import InputError, Unsupported
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Case, Method
from minwidth.plugins.scale import Scale
from minwidth.plugins.setting import MethodSetting
from minwidth.problem.data import OVERLAP, DataTarget
from minwidth.problem.family import ProblemFamily, as_classes
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.runner.assessment import Building, Scoring, case_columns
from minwidth.runner.execution import Runner
from minwidth.runner.plan import require_distinct_names
from minwidth.scoring.arena import SEEDS_OF_A_SCORE, Arena

#: The seeds over which each of a user's own targets is repeated, unless told.
_REPEATS = 15
#: A job takes half of its setting's usual problems, within this range. That is few enough to keep
#: several workers busy, and enough for models that train together to share their overhead.
_AT_ONCE = 5, 25
#: A row holds a seed of 63 bits.
_LARGEST_SEED = 2**63 // SEEDS_OF_A_SCORE - 1
#: The options that every method names in its rows.
SIZES = ("depth", "width", "budget")
#: How the last sentences of a description start, each of which gives a source of its problems.
PROBLEMS_WERE = "The problems were "
_ERROR_ON_A_CROP = "the relative L2 error over the whole crop, of which no sample is held out"


@dataclass(frozen=True)
class ProblemSet:
    """Families, or a user's own targets, which take turns.

    In a `mixed` set each family starts at another shape, so that the first turn already meets
    several shapes. Otherwise all families meet a shape together.
    """

    name: str
    sources: Sequence[ProblemFamily | Target]
    mixed: bool = False

    def at(self, position: int) -> tuple[int, int]:
        """Which source gives the problem at this position, and the problem's number within it."""
        turn, place = divmod(position, len(self.sources))
        source = self.sources[place]
        if not self.mixed or isinstance(source, Target):
            return place, turn
        shapes = len(source.shapes)
        return place, turn - turn % shapes + (turn + place) % shapes


def problem_set(catalogue: Catalogue, wanted: Any) -> ProblemSet:
    """From families, their names and the names of sets. Part of a set does not get its name."""
    sets, shelf, families = _registered_sets(catalogue), catalogue.families, []
    names = [each for each in as_list(wanted) if isinstance(each, str) and each not in shelf.items]
    for each in as_list(wanted):
        families += sets[each] if each in names and each in sets else [shelf.find(each)]
    if not (families := list(dict.fromkeys(families))):
        raise InputError("a score needs at least one family of problems")
    require_distinct_names(families, "families of problems")
    for family in families:
        _require_no_false_claim(family, sets)
    for name in [*names, *_sets_of(families[0])]:
        if families == sets.get(name, [each for each in families if name in _sets_of(each)]):
            return ProblemSet(name, families, mixed=name == families[0].mixed_set)
    return ProblemSet("+".join(family.name for family in families), families, mixed=True)


def _sets_of(family: ProblemFamily) -> list[str]:
    return [name for name in (family.mixed_set, family.problem_set) if name]


def _require_no_false_claim(family: ProblemFamily, sets: dict[str, list[ProblemFamily]]) -> None:
    for claimed in _sets_of(family) or [family.name]:
        if family.name not in (each.name for each in sets.get(claimed, [family])):
            raise InputError(
                f"the family {family.name!r} is no part of the set {claimed!r}, which another "
                "plugin defines; give it a problem_set of its own"
            )


def _registered_sets(catalogue: Catalogue) -> dict[str, list[ProblemFamily]]:
    """A set belongs to the distribution or file that registers its first family."""
    sets: dict[str, list[ProblemFamily]] = {}
    owners: dict[str, str] = {}
    for name, family in catalogue.families.items.items():
        source = catalogue.families.sources[name]
        for claimed in _sets_of(family):
            if owners.setdefault(claimed, source.name) == source.name:
                sets.setdefault(claimed, []).append(family)
    return sets


@dataclass(frozen=True)
class _Problem:
    """A task with the seed of its fit, the method's options, and further columns for its row."""

    task: Task
    seed: int
    options: Row
    labels: Row


class MethodArena(Arena):
    setting: MethodSetting

    @cached_property
    def method(self) -> Method:
        return self.catalogue.methods.find(self.setting.method)

    @property
    def takes_gates(self) -> bool:
        return self.method.takes_gates

    @property
    def has_recipes(self) -> bool:
        return self.method.count_recipes(self._problems(1)[0].options) > 1

    def best_recipe(self, rows: pd.DataFrame) -> tuple[Row, Row]:
        return self.method.best_recipe(rows)

    def grid_ends(self, rows: pd.DataFrame) -> list[str]:
        return self.method.grid_ends(rows)

    @property
    def usual_count(self) -> int:
        return super().usual_count if self.targets is None else _REPEATS * len(self._set.sources)

    @property
    def scale(self) -> Scale:
        """The setting's own. Crops of recordings have no fresh points, and it says so."""
        if self.setting.measure is None and self._problems(1)[0].labels.get("problem_origin"):
            return replace(self.setting.scale, of=_ERROR_ON_A_CROP)
        return self.setting.scale

    def device_on(self, runner: Runner) -> str:
        runner.require_devices("float64")
        return runner.device if self.method.uses_device else "cpu"

    @property
    def description(self) -> str:
        """The setting's own words, and then what the core adds: the form and the problems."""
        form = "Each activation was first brought to a standard scale and shift."
        parts = [
            self.setting.described(
                self._problems(1)[0].options, "Networks came from the method {}."
            )
        ]
        parts.append(form if self.in_standard_form else "Each activation was used as typed.")
        sources = dict.fromkeys(each.source for each in self._set.sources if self.targets is None)
        return " ".join([*parts, *(f"{PROBLEMS_WERE}{text}." for text in sources if text)])

    def batches(self, activation: Activation, count: int) -> Iterator[tuple[Building, list[Row]]]:
        problems, (least, most) = self._problems(count), _AT_ONCE
        size = min(max(self.setting.problems // 2, least), most)
        scoring = Scoring(self.in_standard_form, self.setting.measure)
        # A method need not show its other options in a row, and an override must set rows apart.
        others = {k: value for k, value in self.overrides.items() if k not in SIZES}
        measure = {"measure": self.setting.measure.name} if self.setting.measure else {}
        shared = self.identity(self._set.name, **measure) | others
        for part in (problems[k : k + size] for k in range(0, count, size)):
            cases = tuple(Case(activation, each.task, each.seed, each.options) for each in part)
            rows = [
                case_columns(self.method, case, shared, each.labels["problem_family"]) | each.labels
                for case, each in zip(cases, part, strict=True)
            ]
            yield Building(self.method, cases, scoring), rows

    @cached_property
    def _options(self) -> Any:
        given = self.given_options
        if "standardise" in dict(self.method.checked_options({})):
            given["standardise"] = self.in_standard_form
        return self.method.checked_options(given, f"setting {self.setting.name!r}: ")

    @cached_property
    def _set(self) -> ProblemSet:
        if self.targets is None:
            wanted = self.setting.families if self.families is None else self.families
            return problem_set(self.catalogue, wanted)
        if self.families is not None:
            raise InputError("give families or targets, not both")
        own = list(dict.fromkeys(map(self.catalogue.target, as_list(self.targets))))
        if not own:
            raise InputError("targets is empty")
        require_distinct_names(own, "targets")
        if self.seed > _LARGEST_SEED:
            raise InputError(f"with targets, seed must be at most {_LARGEST_SEED}, not {self.seed}")
        return ProblemSet("+".join(target.name for target in own), list(map(self._suited, own)))

    def _suited(self, target: Target) -> Target:
        """The target as the setting's measure reads it: as classes, or as numbers."""
        try:
            if self.setting.measure and self.setting.measure.classes:
                return as_classes(target)
            target.require_numbers()
        except Unsupported as error:
            raise InputError(f"setting {self.setting.name!r}: {error}") from None
        return target

    @cached_property
    def _drawn(self) -> list[_Problem]:
        return []

    def _problems(self, count: int) -> list[_Problem]:
        """The first so many. Each is drawn once, for all activations."""
        self._drawn.extend(map(self._problem, range(len(self._drawn), count)))
        return self._drawn[:count]

    def _problem(self, position: int) -> _Problem:
        place, number = self._set.at(position)
        source = self._set.sources[place]
        labels: Row = {"problem_family": source.name}
        if isinstance(source, Target):
            target, seed = source, self.seed * SEEDS_OF_A_SCORE + number
            labels["overlap"] = OVERLAP if isinstance(target, DataTarget) else 0.0
        else:
            # The fit's seed belongs to the problem and not to its position, so that two orders
            # of one set give the same rows.
            target = self._suited(source.problem(self.seed, number))
            seed = number * len(self._set.sources) + place
            labels["problem_origin"] = target.source or None
        task = Task(target, tolerance=1.0, dtype=self.setting.dtype)
        cases = [
            case for batch in self.method.batches(task, self._options, [seed]) for case in batch
        ]
        if len(cases) != 1:
            raise InputError(
                f"setting {self.setting.name!r} makes {len(cases)} cases of each problem; "
                "give each of its method's options one value"
            )
        return _Problem(task, seed, cases[0][1], labels)
