"""A study's methods and caveats in words: what a reviewer needs to judge it, or to repeat it."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any

import torch

from minwidth.activation.standard.standard_form import StandardForm
from minwidth.report.tables import phrases
from minwidth.scoring.contestants import shift_caveats
from minwidth.scoring.cost import SIZE
from minwidth.studies.contest import AS_TYPED, CHOOSE, CONFIRM, RECIPE, Contest
from minwidth.studies.procedure import SPARE
from minwidth.studies.sweep import ends_reached, jumps


def methods_of(contests: Sequence[Contest], caveats: Sequence[str], cost_device: str) -> str:
    """Paragraphs on the candidates, on each setting, on the statistics and on the caveats."""
    closing = [f"{text[0].upper()}{text[1:].rstrip('.')}." for text in caveats]
    closing += dict.fromkeys(contest.sizes.scale.caveat for contest in contests)
    paragraphs = [
        _entrants(contests[0]),
        *_each_said_once(contests),
        _forms(contests),
        _statistics(contests, cost_device),
        closing,
    ]
    return "\n\n".join(filter(None, (" ".join(filter(None, each)) for each in paragraphs)))


def _values(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in options.items())


def _listed(contest: Contest, noun: str, names: Sequence[str]) -> str:
    described = []
    for each in (contest.activations[name] for name in names):
        details = ", ".join(filter(None, ["a gate" * each.gate, _values(each.params)]))
        described.append(f"{each.name} ({details})" if details else each.name)
    return f"The {noun}{' was' if len(names) == 1 else 's were'} {', '.join(described)}."


def _entrants(first: Contest) -> Iterator[str]:
    yield phrases.software(metadata.version("minwidth"), torch.__version__)
    yield _listed(first, "candidate", first.candidates)
    yield _listed(first, "baseline", first.baselines)
    yield (
        f"All met the same random draws. Every choice was made on problems of seed "
        f"{first.arena.seed}, and the leads were then measured on those of seed "
        f"{first.arena.seed + 1}."
    )
    if len(first.challengers) > 1:
        yield (
            f"In each setting, {len(first.challengers)} candidates first raced by successive "
            "halving, and only the winner was compared with the baselines."
        )


def _each_said_once(contests: Sequence[Contest]) -> Iterator[list[str]]:
    """A paragraph for each group of settings that share sentences, and one for each setting."""
    settings_of: dict[str, list[str]] = {}
    for contest in contests:
        for sentence in re.split(r"(?<=\.) (?=[A-Z])", " ".join(_setting(contest))):
            settings_of.setdefault(sentence, []).append(contest.setting.name)
    paragraphs: dict[tuple[str, ...], list[str]] = {}
    for sentence, names in settings_of.items():
        paragraphs.setdefault(tuple(dict.fromkeys(names)), []).append(sentence)
    for group in sorted(paragraphs, key=len, reverse=True):
        *others, last = group
        heading = f"Settings {', '.join(others)} and {last}." if others else f"Setting {last}."
        yield [heading, *paragraphs[group]]


def _setting(contest: Contest) -> Iterator[str]:
    sizes, line, scale = contest.sizes, contest.lines[0], contest.sizes.scale
    rows = contest.rows[CONFIRM, contest.winner]
    yield f"{rows['setting_text'].iloc[0]} {scale.meaning}"
    if scale.of_own_runs:
        yield f"The function got the seeds {rows['seed'].min()} to {rows['seed'].max()}."
    if contest.lower:
        yield phrases.ladder([rung.arena.overrides for rung in contest.rungs])
        yield "The winner and the rescaled baselines were chosen on the lowest rung."
    for rung in contest.rungs if contest.setting.tune else []:
        names = [rung.winner, *rung.rivals, *rung.copies]
        chosen = (f"{name} chose {_values(rung.tuned[name])}" for name in names)
        yield (
            f"{rung.stage('Each activation')} tried {_values(rung.setting.tune)} on "
            f"{rung.tuning_problems} problems, and kept its best: {'; '.join(chosen)}."
        )
    if contest.tried_copies:
        yield (
            f"To control for scale, we tried {', '.join(contest.tried_copies)} on "
            f"{contest.tuning_problems} problems, and counted a lead as better only if it also "
            f"held against {' and '.join(contest.copies)}."
        )
    if not contest.compared:
        yield f"It has no verdict there: {line['reason'].rstrip('.')}."
        return
    reached = max(each["delta_high"] - each["delta"] for each in contest.lines)
    cap = f"cap {sizes.cap:,}" + ", or as many as rule out rare failures" * sizes.runs_are_cheap
    limits = f" (pilot {sizes.pilot}, {cap})" if scale.precision else ""
    yield (
        f"We confirmed {contest.winner} on {len(rows):,} problems{limits}, and reached a "
        f"half-width of {reached:.{line['decimals'] + 1}f}."
    )
    if failures := phrases.unseen_failures(line):
        yield f"Those {failures}."
    if numbers := phrases.allowances(scale):
        yield numbers
    if "recipe_delta" in line:
        yield (
            "We also chose one recipe (a learning rate and a first-layer factor) for each "
            "activation, and repeated the comparison with that alone."
        )
    if "as_typed" in line:
        count = len(contest.rows[AS_TYPED, contest.winner])
        yield (
            f"The lead as typed comes from the first {count} problems, with each function as "
            "written and no first-layer factor, and its interval is not corrected."
        )
    if rows["problem_origin"].nunique() > 1:
        yield phrases.recordings(rows["problem_origin"].nunique())


def _forms(contests: Sequence[Contest]) -> Iterator[str]:
    forms: dict[str, StandardForm] = {}
    for contest in contests:
        forms |= {name: form for name, form in contest.forms().items() if name in contest.compared}
    if forms:
        yield "The standard form of an activation σ is (σ(centre + unit·u) − value) / height."
    for name, form in forms.items():
        yield f"For {name}, {form}."


def _statistics(contests: Sequence[Contest], cost_device: str) -> Iterator[str]:
    if any(contest.sizes.scale.precision for contest in contests):
        yield (
            "The number of problems followed from the scatter so far, after Stein (1945) and with "
            f"{SPARE} to spare, and never from the lead."
        )
    several = any(len(contest.rivals) + len(contest.copies) > 1 for contest in contests)
    yield phrases.intervals("the baseline", "each setting's comparisons" if several else None)
    yield phrases.allowances_explained([contest.sizes.scale for contest in contests])
    if any(line["cost_ratio"] > 0 for each in contests if each.compared for line in each.lines):
        yield (
            f"The cost is the time of a forward and a backward pass over {SIZE:,} float32 "
            f"elements, in eager PyTorch on one thread ({cost_device}), over the baseline's."
        )
        if any(each.gate for each in contests[0].activations.values()):
            yield "A gate's element is one output, of which a gated layer has two thirds as many."


def caveats(contests: Sequence[Contest]) -> list[str]:
    """One that holds in several settings is given once."""
    kinds = _lost_runs, _grid_ends, _sweep_ends, _form_caveats
    return list(
        dict.fromkeys(text for kind in kinds for contest in contests for text in kind(contest))
    )


def _lost_runs(contest: Contest) -> Iterator[str]:
    for name in contest.challengers:
        if reason := contest.rungs[0].reason(CHOOSE, name):
            yield f"{name!r} dropped out of a race: {reason}"
    for stage in (RECIPE, AS_TYPED):
        for name in contest.compared:
            if reason := contest.reason(stage, name):
                yield f"{name!r} has no result {stage} in {contest.setting.name}: {reason}"


def _grid_ends(contest: Contest) -> Iterator[str]:
    setting = contest.setting
    for rung, name in itertools.product(contest.rungs, contest.compared):
        where = rung.stage(setting.name)
        for stage, place in {CONFIRM: where, AS_TYPED: f"{where}, as typed"}.items():
            if (stage, name) not in rung.rows:
                continue
            ends = rung.arena.grid_ends(rung.rows[stage, name])
            for option, values in setting.tune.items() if stage == CONFIRM else ():
                chosen = rung.tuned[name][option]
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


def _form_caveats(contest: Contest) -> Iterator[str]:
    forms = contest.rungs[0].forms()
    for one, other in jumps([contest.activations[name] for name in contest.candidates], forms):
        yield (
            f"the standard form jumps between the neighbours {one!r} and {other!r} (centres "
            f"{forms[one].centre:.3g} and {forms[other].centre:.3g}, units {forms[one].unit:.3g} "
            f"and {forms[other].unit:.3g}), so a gap between them may come from the form alone"
        )
    for name in contest.compared:
        yield from shift_caveats(contest.rows[CONFIRM, name])
