"""The sentences that a score and a study share, so that both say one thing in the same words."""

from typing import Any

CAVEAT = "Digits hold at this size and budget, and do not predict the accuracy of large networks."
#: How each verdict reads between an activation's name and its baseline's.
_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "tie": "ties with",
    "equivalent": "is equivalent to",
    "undecided": "is undecided against",
}


def without_verdict(name: str, row: Any) -> str:
    return f"{name} has no verdict: {row['reason']}"


def claim(name: str, row: Any, baseline: str) -> str:
    return f"{name} {_RELATIONS[row['verdict']]} {baseline}"


def span(row: Any, prefix: str, decimals: int) -> str:
    """The interval whose ends are in the columns `prefix`_low and `prefix`_high."""
    low, high = (f"{row[f'{prefix}_{end}']:+z.{decimals}f}" for end in ("low", "high"))
    return f"{low} to {high}"


def software(minwidth_version: str, torch_version: str) -> str:
    return f"We scored activations with minwidth {minwidth_version} on PyTorch {torch_version}."


def intervals(baseline: str, compared: int, correction: str = "Bonferroni") -> str:
    """How the interval of a lead was made."""
    comparisons = "1 comparison" if compared == 1 else f"{compared} comparisons"
    return (
        f"Intervals are 95% Student's t intervals, paired with {baseline} over the problems, "
        "stratified by family and shape where those are large enough, and corrected for "
        f"{comparisons} ({correction})."
    )


def recordings(count: int) -> str:
    """What the intervals speak of, where the problems are cut from a few recordings."""
    return (
        f"The intervals speak of the {count} recordings that the problems are cut from. One over "
        "recordings takes each recording's mean as a single value."
    )
