"""What a reader of a study must be told. Each caveat is a warning, and goes into the methods."""

from collections.abc import Iterator, Sequence

from minwidth.scoring.contestants import shift_caveats
from minwidth.studies.contest import AS_TYPED, CHOOSE, CONFIRM, RECIPE, Contest
from minwidth.studies.recipe import clipped_grids
from minwidth.studies.sweep import ends_reached, jumps


def caveats(contests: Sequence[Contest]) -> list[str]:
    """One that holds in several settings is given once."""
    kinds = _lost_runs, _grid_ends, _sweep_ends, _forms
    return list(
        dict.fromkeys(text for kind in kinds for contest in contests for text in kind(contest))
    )


def _lost_runs(contest: Contest) -> Iterator[str]:
    for name in contest.challengers:
        if reason := contest.reason(CHOOSE, name):
            yield f"{name!r} dropped out of a race: {reason}"
    for stage in (RECIPE, AS_TYPED):
        for name in contest.compared:
            if reason := contest.reason(stage, name):
                yield f"{name!r} has no result {stage} in {contest.setting.name}: {reason}"


def _grid_ends(contest: Contest) -> Iterator[str]:
    setting = contest.setting
    for name in contest.compared:
        for stage, place in {CONFIRM: setting.name, AS_TYPED: f"{setting.name}, as typed"}.items():
            if (stage, name) not in contest.rows:
                continue
            ends = clipped_grids(contest.rows[stage, name])
            for option, values in setting.tune.items() if stage == CONFIRM else ():
                chosen = contest.tuned[name][option]
                is_ordered = len(values) > 1 and all(isinstance(v, int | float) for v in values)
                if is_ordered and chosen in (min(values), max(values)):
                    ends.append(f"{option} = {chosen:g}")
            if ends:
                yield (
                    f"{name!r} sits at an end of the grid in {place}, and may do better beyond "
                    f"it: it chose {' and '.join(ends)}"
                )


def _sweep_ends(contest: Contest) -> Iterator[str]:
    candidates = [contest.activations[name] for name in contest.candidates]
    if contest.compared:
        for end in ends_reached(contest.activations[contest.winner], candidates):
            yield f"the winner {contest.winner!r} has {end}, so a better one may lie beyond"


def _forms(contest: Contest) -> Iterator[str]:
    forms = contest.forms()
    for one, other in jumps([contest.activations[name] for name in contest.candidates], forms):
        yield (
            f"the standard form jumps between the neighbours {one!r} and {other!r} (centres "
            f"{forms[one].centre:.3g} and {forms[other].centre:.3g}, units {forms[one].unit:.3g} "
            f"and {forms[other].unit:.3g}), so a gap between them may come from the form alone"
        )
    for name in contest.compared:
        yield from shift_caveats(contest.rows[CONFIRM, name])
