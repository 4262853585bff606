"""A study's methods in words: all that a reviewer needs to judge it, or to do it again."""

from collections.abc import Iterator, Sequence
from importlib import metadata

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.standard.standard_form import StandardForm
from minwidth.report.tables import phrases
from minwidth.scoring.cost import SIZE
from minwidth.studies.contest import Contest
from minwidth.studies.procedure import Stage


def methods_of(contests: Sequence[Contest], caveats: Sequence[str], cost_device: str) -> str:
    """Paragraphs on the candidates, on each setting, on the statistics and on the caveats."""
    paragraphs = [
        _entrants(contests),
        *map(_setting, contests),
        _forms(contests),
        _statistics(contests, cost_device),
        [*(f"{text[0].upper()}{text[1:].rstrip('.')}." for text in caveats), phrases.CAVEAT],
    ]
    return "\n\n".join(filter(None, map(" ".join, paragraphs)))


def _with_params(activation: Activation) -> str:
    params = [f"{name} = {value}" for name, value in activation.params.items()]
    if activation.gate:
        params.insert(0, "a gate")
    return f"{activation.name} ({', '.join(params)})" if params else activation.name


def _listed(contest: Contest, noun: str, names: Sequence[str]) -> str:
    described = ", ".join(_with_params(contest.ledger.activations[name]) for name in names)
    return f"The {noun} was {described}." if len(names) == 1 else f"The {noun}s were {described}."


def _entrants(contests: Sequence[Contest]) -> Iterator[str]:
    first = contests[0]
    yield phrases.software(metadata.version("minwidth"), torch.__version__)
    yield "All met the same problems, from the same random draws."
    yield _listed(first, "candidate", first.candidates)
    yield _listed(first, "baseline", first.baselines)
    if len(first.challengers) > 1:
        yield (
            f"In each setting, {len(first.challengers)} candidates first raced by successive "
            f"halving on problems of seed {first.ledger.arena.seed}, and only the winner was "
            "compared with the baselines."
        )


def _setting(contest: Contest) -> Iterator[str]:
    arena, criteria, line = contest.ledger.arenas[Stage.CONFIRM], contest.criteria, contest.lines[0]
    yield (
        f"In the setting {contest.setting.name}, {contest.winner} met {line['problems']:,} "
        f"problems of seed {arena.seed}, after a pilot of the first {criteria.pilot} and with a "
        f"cap of {criteria.cap:,}. {arena.description} {arena.scale.meaning}"
    )
    if not contest.has_verdict:
        yield f"It has no verdict there: {line['reason'].rstrip('.')}."
        return
    reached = max(each["delta_high"] - each["delta"] for each in contest.lines)
    yield (
        f"We aimed at a half-width of {criteria.precision:g} digit and reached "
        f"{reached:.{contest.setting.decimals + 1}f}, which includes {criteria.rounding:g} for "
        f"rounding. The margin of equivalence was {criteria.margin:g}."
    )
    if any("recipe_delta" in each for each in contest.lines):
        recipes = "; ".join(
            f"rate {recipe.rate:g} and gain {recipe.gain:g} for {name}"
            for name, recipe in contest.ledger.recipes.items()
        )
        yield (
            f"We also chose one rate and gain for each activation, on {contest.recipe_problems} "
            f"problems of seed {contest.ledger.arena.seed} ({recipes}), and repeated the "
            "comparison with those alone."
        )
    if any("as_typed" in each for each in contest.lines):
        count = contest.ledger.count(Stage.AS_TYPED, contest.winner)
        yield (
            f"The lead as typed comes from the first {count} problems, with each function as "
            "written and no gain."
        )
    if "origins_low" in line:
        count = contest.ledger.rows(Stage.CONFIRM, contest.winner)["problem_origin"].nunique()
        yield phrases.recordings(count)


def _forms(contests: Sequence[Contest]) -> Iterator[str]:
    forms: dict[str, StandardForm] = {}
    for contest in contests:
        compared = [contest.winner, *contest.rivals]
        forms |= {name: form for name, form in contest.forms().items() if name in compared}
    if forms:
        yield "The standard form of an activation σ is (σ(centre + unit·u) − value) / height."
    for name, form in forms.items():
        yield (
            f"For {name}, centre = {form.centre:.6g}, unit = {form.unit:.6g}, "
            f"value = {form.value:.6g} and height = {form.height:.6g}."
        )


def _statistics(contests: Sequence[Contest], cost_device: str) -> Iterator[str]:
    yield (
        "The number of problems followed Stein's (1945) two-stage rule, and was raised if later "
        "problems scattered more."
    )
    yield phrases.intervals("the baseline", contests[0].criteria.compared)
    yield (
        "A failure that n problems did not show may still have a rate of 3.3/n. So, up to the cap, "
        "we took enough problems that such failures could not move a mean by the half-width aimed "
        "at, and no lead's interval is narrower than they could move it. An activation is better "
        "or worse if its interval excludes 0, and otherwise equivalent if the interval lies within "
        "the margin of 0."
    )
    columns = {name for contest in contests for line in contest.lines for name in line}
    if columns & {"as_typed", "origins_low"}:
        yield (
            "Intervals as typed and over recordings are uncorrected Student's t intervals, and "
            "the latter are never narrower than the lead's own."
        )
    if "cost_ratio" in columns:
        yield (
            f"The cost is the time of a forward and a backward pass over {SIZE:,} float32 "
            f"elements, in eager PyTorch on one thread ({cost_device}), over the baseline's."
        )
        if any(each.gate for each in contests[0].ledger.activations.values()):
            yield "A gate's element is one output, of which a gated layer has two thirds as many."
