"""The least and the most runs of each stage of a study, if none is stored and none fails."""

from collections.abc import Iterator

from minwidth.plugins.columns import MOST_DIGITS
from minwidth.studies.contest import AS_TYPED, AS_TYPED_PROBLEMS, CONFIRM, RECIPE, Contest
from minwidth.studies.procedure import race_runs
from minwidth.studies.rescaling import USUAL


def stages(contest: Contest) -> Iterator[tuple[str, int, int]]:
    """Each stage's name, with the rung that it runs on, and its runs."""
    sizes, rungs, rivals = contest.sizes, contest.rungs, len(contest.baselines)
    lowest, entrants = rungs[0], len({*contest.baselines, *contest.challengers})
    tuning = len(contest.grid) * contest.tuning_problems
    is_tuned, is_controlled = bool(contest.setting.tune), not contest.arena.in_standard_form
    if set(contest.challengers) <= set(contest.baselines):
        rivals -= 1  # the winner is one of them
    # Each rival has one rescaled copy that confirms, and another if that is the winner itself.
    copies = (rivals, 2 * rivals) if is_controlled else (0, 0)
    # A failure costs at most all digits. Only in a bundled setting does that lead past the cap.
    problems = sizes.pilot, max(sizes.cap, sizes.needed_for_failures(MOST_DIGITS))

    if is_tuned:
        yield lowest.stage("tuning"), entrants * tuning, entrants * tuning
    if len(contest.challengers) > 1:
        done = contest.tuning_problems if is_tuned else 0
        yield (
            lowest.stage("racing"),
            *race_runs(contest.challengers, contest.baselines[0], sizes, done),
        )
    if is_controlled:
        tried = len(USUAL), len(USUAL) + 1  # one more may be close to the winner
        yield lowest.stage("controlling for scale"), *_times(tried, rivals * tuning)
    for rung in rungs:
        own = copies if rung is contest else (0, 0)
        least, most = (1 + rivals + count for count in own)
        if is_tuned and rung is not lowest:
            yield rung.stage("tuning"), least * tuning, most * tuning
        yield rung.stage(CONFIRM), least * problems[0], most * problems[1]
    if contest.arena.has_recipes:
        most = (1 + rivals) * (contest.recipe_problems + problems[1])
        yield contest.stage(RECIPE), (1 + rivals) * problems[0], most
    if contest.setting.scale_matters and contest.arena.in_standard_form:
        least, most = (min(count, AS_TYPED_PROBLEMS) for count in problems)
        yield contest.stage(AS_TYPED), *_times((least, most), 1 + rivals)
    yield from contest.repeats.stages()


def _times(counts: tuple[int, int], factor: int) -> tuple[int, int]:
    return counts[0] * factor, counts[1] * factor
