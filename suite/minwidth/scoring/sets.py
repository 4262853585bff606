"""The families that a score draws its problems from, the name of that set, and its order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from minwidth.arguments import as_list
from minwidth.errors import InputError
from minwidth.plugins.catalogue import Catalogue
from minwidth.problem.family import ProblemFamily
from minwidth.problem.target import Target
from minwidth.runner.plan import require_distinct_names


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
