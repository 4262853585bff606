"""A lead as text, and the sentences that a score and a study share.

A `row` is one of either table, as a mapping. It carries its own unit, margin and decimals.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from minwidth.arguments import as_list
from minwidth.plugins.ladder import rung_words
from minwidth.plugins.scale import Scale
from minwidth.scoring.ladder import REVERSES, UNCLEAR
from minwidth.scoring.leads import BETTER, EQUIVALENT, NO_VERDICT, UNDECIDED, WORSE
from minwidth.scoring.verdicts import UNBEATEN

LEADS = "A positive lead is always an advantage, so for a loss it means a lower one."
#: How each verdict reads between an activation's name and its baseline's.
_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "undecided": "is undecided against",
}
#: A lead's ends get up to this many more decimals than its setting prints.
_MORE_DECIMALS = 4


def cell(row: Any, column: str, default: Any = None) -> Any:
    """The value of a column, which a filtered table or one of an earlier release may lack."""
    return row[column] if pd.notna(row.get(column)) else default


def unit_of(row: Any) -> str:
    """Tables of earlier releases name no unit, and are all in digits."""
    return str(cell(row, "unit", "")) if "unit" in row else "digits"


def with_unit(text: str, row: Any) -> str:
    return f"{text}, in {unit_of(row)}" if unit_of(row) else text


def lead_heading(board: pd.DataFrame) -> str:
    """The baseline is the row without a verdict. A filtered table may have lost it."""
    baselines = set(board.index.get_level_values(-1)[board["verdict"].isna()])
    return f"lead over {baselines.pop()}" if len(baselines) == 1 else "lead"


def row_label(name: object, row: Any) -> str:
    """For a chart, whose marks cannot show the runs that are left out of them."""
    label = ": ".join(map(str, as_list(name))) + at_rung(row)
    if pd.isna(row["delta"]):
        return f"{label} (no result)"
    return f"{label} ({row['diverged']:,.0f} diverged)" if cell(row, "diverged") else label


def ladder_options(row: Any) -> list[str]:
    """The columns with the options of the row's rung. The first is the effort."""
    return str(row["ladder"]).split(", ") if cell(row, "ladder") else []


def effort_of(row: Any) -> str:
    return ladder_options(row)[0]


def at_rung(row: Any) -> str:
    rung = {name: row[name] for name in ladder_options(row) if name in row}
    return f" at {rung_words(rung)}" if rung else ""


def ratio_cell(row: Any, column: str) -> str:
    """A speed-up with its interval."""
    if cell(row, column) is None:
        return ""
    values = (row[column + end] for end in ("", "_low", "_high"))
    return "{} [{}, {}]".format(*(f"{v:.2f}" if v < 100 else f"{v:.2g}" for v in values))


def signed(row: Any, column: str) -> str:
    return f"{row[column]:+z.{int(cell(row, 'decimals', 2))}f}"


def span(row: Any, prefix: str) -> str:
    """The interval whose ends are in the columns `prefix`_low and `prefix`_high."""
    return f"{signed(row, f'{prefix}_low')} to {signed(row, f'{prefix}_high')}"


def _deciding_ends(row: Any) -> tuple[float, float]:
    """The interval that the verdict follows: the one over recordings, where there is one."""
    prefix = "delta" if cell(row, "origins_low") is None else "origins"
    return row[f"{prefix}_low"], row[f"{prefix}_high"]


def as_decided(table: pd.DataFrame) -> pd.DataFrame:
    """The table with those intervals as `delta_low` and `delta_high`, for a chart."""
    ends = [_deciding_ends(row) for row in table.to_dict("records")]
    return table.assign(delta_low=[low for low, _ in ends], delta_high=[high for _, high in ends])


def _lead_parts(row: Any) -> list[str]:
    """The ends get more decimals where they would round onto 0 or the margin."""
    ends, marks = _deciding_ends(row), (0, cell(row, "margin", 0))
    usual = int(cell(row, "decimals", 2))
    places = usual
    while places < usual + _MORE_DECIMALS and any(
        0 < abs(abs(end) - mark) <= 10**-places / 2 for end in ends for mark in marks
    ):
        places += 1
    return [signed(row, "delta"), *(f"{end:+z.{places}f}" for end in ends)]


def lead_cell(row: Any) -> str:
    return "" if pd.isna(row["delta"]) else "{} [{}, {}]".format(*_lead_parts(row))


def interval_cell(row: Any) -> str:
    """Just the interval that the verdict follows."""
    return "[{}, {}]".format(*_lead_parts(row)[1:])


def lead_words(row: Any) -> str:
    value, low, high = _lead_parts(row)
    over = "" if cell(row, "origins_low") is None else " over recordings"
    return f"{value} {unit_of(row)}".rstrip() + f", 95% interval{over} {low} to {high}"


def wins_cell(row: Any) -> str:
    return "" if cell(row, "wins") is None else f"{row['wins']:,.0f} of {row['problems']:,}"


def verdict_sentences(name: str, row: Any, baseline: str) -> Iterator[str]:
    """The verdict with its lead and its wins, and then what qualifies it."""
    reason = str(cell(row, "reason", "")).rstrip(".")
    if row["verdict"] == NO_VERDICT:
        yield f"{name} has no verdict: {reason}."
        return
    claim = f"{name} {_RELATIONS[row['verdict']]} {baseline}"
    if row["verdict"] == EQUIVALENT and (margin := cell(row, "margin")):
        claim += f", to within {margin:g}"
    wins = f"; it won {wins_cell(row)}" if wins_cell(row) else ""
    yield f"{claim}{at_rung(row)} ({lead_words(row)}{wins})."
    if ladder_options(row):
        yield from ladder_sentences(row, baseline)
    if failures := unseen_failures(row):
        yield f"But {failures}."
    if cell(row, "rescaled_delta") is not None:
        yield (
            f"Against the rescaled baseline {row['rescaled']}, its lead is "
            f"{signed(row, 'rescaled_delta')} ({span(row, 'rescaled')})."
        )
    if diverged := cell(row, "diverged"):
        yield f"{diverged:,.0f} of its runs diverged."
    if is_matched(row):
        yield f"It is not better, as {reason}."
    elif reason:
        yield f"The cause: {reason}."


def ladder_sentences(row: Any, baseline: str) -> Iterator[str]:
    """The trend and the speed-up of a row on the highest rung."""
    if row["trend"] == UNCLEAR:
        yield "These runs cannot tell whether the gap grows, holds or fades."
    else:
        # A gap that fades to nothing may have been on either side.
        gap = {BETTER: "its lead", WORSE: "its deficit"}.get(row["verdict"], "the gap")
        gap = "the lead" if row["trend"] == REVERSES else gap
        yield f"Along the ladder, {gap} {row['trend']}."
    if cell(row, "speedup") is None:
        yield f"It has no speed-up, as {row['speedup_reason']}."
        return
    time = ratio_cell(row, "time_speedup")
    yield (
        f"For the same result, {baseline} needs {ratio_cell(row, 'speedup')} times the "
        f"{effort_of(row)}" + (f", and {time} times the time." if time else ".")
    )


def ladder(rungs: Sequence[Any]) -> str:
    """How a ladder was run and read, for a paper's methods."""
    return (
        f"The ladder had the rungs {'; '.join(map(rung_words, rungs))}, each with runs of its own "
        "on the same problems. A speed-up is the ratio of the efforts, or times, at which two mean "
        "results are equal. Between rungs a mean was taken to follow a power of the effort, "
        "nothing was extrapolated, and the interval is the delta method's."
    )


def unseen_failures(row: Any) -> str:
    """What a study's verdict leaves open, or "" if it claims nothing or allows for failures."""
    if cell(row, "may_fail") is None or row["verdict"] in (UNDECIDED, NO_VERDICT):
        return ""
    return (
        f"{row['problems']:,} problems cannot rule out that up to {100 * row['may_fail']:.2g}% of "
        "runs fail, and the verdict does not allow for that"
    )


def is_matched(row: Any) -> bool:
    """Whether a rescaled baseline is all that keeps the verdict from being better."""
    return str(row.get("reason")).startswith(UNBEATEN)


def software(minwidth_version: str, torch_version: str) -> str:
    return f"We scored activations with minwidth {minwidth_version} on PyTorch {torch_version}."


def intervals(baseline: str, compared: str | None) -> str:
    """How a lead's interval was made. `compared` names the comparisons, if there are several."""
    text = (
        f"Intervals are 95% Student's t intervals, paired with {baseline} over the problems, and "
        "stratified where those are of several kinds. "
    )
    if compared:
        text += (
            f"They are widened to keep the false discovery rate among {compared} at 5% (Benjamini "
            "and Yekutieli, 2005). "
        )
    return f"{text}An activation is better or worse if its interval excludes 0."


def allowances(scale: Scale) -> str:
    """A setting's own numbers, which `allowances_explained` gives their meaning."""
    numbers = {
        "precision": scale.precision,
        "margin": scale.margin,
        "allowance for rounding": scale.rounding,
    }
    given = [f"the {name} was {value:g}" for name, value in numbers.items() if value]
    text = " and ".join(filter(None, [", ".join(given[:-1]), *given[-1:]]))
    return text and f"{text.capitalize()}."


def allowances_explained(scales: Sequence[Scale]) -> str:
    parts = []
    if any(scale.margin for scale in scales):
        parts.append("An interval that holds 0 and lies within the margin means equivalent.")
    if any(scale.rounding for scale in scales):
        parts.append("Each interval is widened by the allowance for rounding.")
    if any(scale.precision for scale in scales):
        parts.append("The precision is the half-width that a study aims at.")
    if any(scale.precision and scale.worst is not None for scale in scales):
        parts.append(
            "Up to that half-width, an interval also covers failures at a rate of 3.3/n, which n "
            "problems may not show."
        )
    return " ".join(parts)


def recordings(count: int) -> str:
    """What the intervals speak of, where the problems are cut from a few recordings."""
    return (
        f"The problems are cut from {count} recordings, so a lead's interval takes each "
        "recording's mean as a single value."
    )


def first_sentence(text: str) -> str:
    """The first sentence, without its full stop."""
    return text.partition(". ")[0].rstrip(".")
