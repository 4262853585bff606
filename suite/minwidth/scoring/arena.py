"""A setting made ready: its problems in order, and the jobs that put activations through them."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list
from minwidth.errors import InputError, Unsupported
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Case, Method
from minwidth.plugins.setting import DEFAULT_SETTING, Scale, Setting
from minwidth.problem.data import OVERLAP, DataTarget
from minwidth.problem.sampled import as_classes
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.runner.job import Job
from minwidth.runner.keys import method_digest
from minwidth.runner.plan import plugin_of, require_distinct_names
from minwidth.runner.scored import Scoring
from minwidth.scoring.sets import ProblemSet, problem_set

#: The most problems of one score.
MOST_PROBLEMS = 100_000
#: The seeds over which each of a user's own targets is repeated, unless told.
_REPEATS = 15
#: A job takes half of its setting's usual problems, within this range. That is few enough to keep
#: several workers busy, and enough for models that train together to share their overhead.
_AT_ONCE = 5, 25
#: Each seed of a score gives a user's targets `MOST_PROBLEMS` seeds, and a row holds 63 bits.
_LARGEST_SEED = 2**63 // MOST_PROBLEMS - 1
_ERROR_ON_A_CROP = "the relative L2 error over the whole crop, of which no sample is held out"


@dataclass(frozen=True)
class _Problem:
    """A task with the seed of its fit, the method's options, and further columns for its row."""

    task: Task
    seed: int
    options: Row
    labels: Row


@dataclass(frozen=True, eq=False)
class Arena:
    """`overrides` replace the setting's options, and `families` or `targets` its problems."""

    catalogue: Catalogue
    setting: Setting
    seed: int = 0
    overrides: Mapping[str, Any] = field(default_factory=dict)
    standardise: bool | None = None
    families: Any = None
    targets: Any = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.families is not None and self.targets is not None:
            raise InputError("give families or targets, not both")

    @cached_property
    def method(self) -> Method:
        return self.catalogue.methods.find(self.setting.method)

    @property
    def in_standard_form(self) -> bool:
        given = self.setting.options.get("standardise", self.setting.standardise)
        return bool(given if self.standardise is None else self.standardise)

    @property
    def usual_count(self) -> int:
        return self.setting.problems if self.targets is None else _REPEATS * len(self._set.sources)

    @property
    def scale(self) -> Scale:
        """The setting's own. Crops of recordings have no fresh points, and it says so."""
        if self.setting.measure is None and self._problem(0).labels.get("problem_origin"):
            return replace(self.setting.scale, of=_ERROR_ON_A_CROP)
        return self.setting.scale

    @property
    def takes_gates(self) -> bool:
        return self.method.takes_gates

    def require_takes(self, activations: Iterable[Activation]) -> None:
        """Refuse a gate that this setting cannot take, and name the settings that can."""
        gates = [each.name for each in activations if each.gate]
        if gates and not self.takes_gates:
            known = self.catalogue.settings.items.values()
            able = [each.name for each in known if Arena(self.catalogue, each).takes_gates]
            raise InputError(
                f"{gates[0]!r} is a gate, which the setting {self.setting.name!r} cannot take; "
                f"these can: {', '.join(able)}"
            )

    @cached_property
    def description(self) -> str:
        """The setting's own words, and then what the core adds: the form and the problems."""
        form = "Each activation was first brought to a standard scale and shift."
        parts = [self.setting.described(self._problem(0).options)]
        parts.append(form if self.in_standard_form else "Each activation was used as typed.")
        sources = dict.fromkeys(each.source for each in self._set.sources if self.targets is None)
        return " ".join([*parts, *(f"The problems were {text}." for text in sources if text)])

    @cached_property
    def labels(self) -> Row:
        """The columns in which each row carries the setting's words and scale."""
        return {
            "setting": self.setting.name,
            "setting_text": self.description,
            "setting_scale": json.dumps(asdict(self.scale)),
        }

    def jobs(self, activations: Sequence[Activation], positions: range) -> Iterator[Job]:
        """Problem k is the same whatever the total, so a longer run reuses a shorter one's rows."""
        self.require_takes(activations)
        problems = list(map(self._problem, positions))
        device = self.device if self.method.uses_device else "cpu"
        least, most = _AT_ONCE
        size = min(max(self.setting.problems // 2, least), most)
        target_digests: dict[Target, str] = {}
        for activation in activations:
            plugin = plugin_of(activation, self.catalogue)
            for part in (problems[k : k + size] for k in range(0, len(problems), size)):
                cases = tuple(Case(activation, p.task, p.seed, p.options, device) for p in part)
                labels = tuple(self.labels | each.labels for each in part)
                scoring = Scoring(self._shared, labels, self.setting.measure, target_digests)
                yield Job(self.method, self._digest, cases, plugin, scoring)

    @cached_property
    def _digest(self) -> str:
        return method_digest(self.method, self.setting.measure)

    @cached_property
    def _shared(self) -> Row:
        shared: Row = {"problem_set": self._set.name, "problem_seed": self.seed}
        if self.setting.name != DEFAULT_SETTING:
            shared["setting"] = self.setting.name
        if self.setting.measure:
            shared["measure"] = self.setting.measure.name
        return shared if self.in_standard_form else {**shared, "standardise": False}

    @cached_property
    def _options(self) -> Any:
        as_typed = {} if self.in_standard_form else self.setting.as_typed
        given = {**self.setting.options, **as_typed, **self.overrides}
        given.pop("standardise", None)
        if "standardise" in dict(self.method.checked_options({})):
            given["standardise"] = self.in_standard_form
        return self.method.checked_options(given, f"setting {self.setting.name!r}: ")

    @cached_property
    def _set(self) -> ProblemSet:
        if self.targets is None:
            wanted = self.setting.families if self.families is None else self.families
            return problem_set(self.catalogue, wanted)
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

    def _problem(self, position: int) -> _Problem:
        place, number = self._set.at(position)
        source = self._set.sources[place]
        labels: Row = {"problem_family": source.name}
        if isinstance(source, Target):
            target, seed = source, self.seed * MOST_PROBLEMS + number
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
