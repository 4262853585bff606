"""Why the runs of an activation may be no evidence, however sure their mean looks.

Each reason names its remedy. `rows` are those of one score, as `latest_rows` gives them.
"""

import json
import math
from collections.abc import Iterator

import pandas as pd
from scipy import special

#: The chance that pure noise is taken for a change.
_FALSE_ALARM = 0.001
#: Sums in float32 can differ by this share of their size from their order alone.
ROUNDING_SHARE = 2e-6
#: A change under this share of the scatter of the gaps is lost in any interval.
_NEGLIGIBLE = 0.05


def chance_limit(deviation: float, freedom: int, looks: int = 1) -> float:
    """The most that noise gives in any of several `looks`, by Student's t."""
    return -float(special.stdtrit(freedom, _FALSE_ALARM / (2 * looks))) * deviation


def noise_limit(rows: pd.DataFrame, activation: str) -> float:
    """How far a run of `activation` may move when it is repeated.

    The gap between two activations on one seed holds the noise of two runs, as the change of a
    repeat does. So no noise can be much larger than the scatter of any activation's gaps.
    """
    gaps, rounding = _gaps(rows, activation)
    limits = [chance_limit(own.std(), own.count() - 1, len(gaps)) for own in gaps]
    return max(min(limits, default=math.inf), rounding)


def negligible(rows: pd.DataFrame, activation: str) -> float:
    """A change in a loss that is too small to move a verdict."""
    gaps, rounding = _gaps(rows, activation)
    return max(_NEGLIGIBLE * min((own.std() for own in gaps), default=0), rounding)


def _gaps(rows: pd.DataFrame, activation: str) -> tuple[list["pd.Series[float]"], float]:
    """Each other activation's gaps to this one, and what rounding alone can do to its loss."""
    finite = rows[rows["status"] == "ok"].reset_index().drop_duplicates(["activation", "seed"])
    losses = finite.pivot(index="seed", columns="activation", values="loss")
    if activation not in losses:
        return [], 0.0
    own = losses.pop(activation)
    gaps = [theirs - own for _, theirs in losses.items()]
    return [each for each in gaps if each.count() > 1], ROUNDING_SHARE * float(own.abs().max())


def objections(rows: pd.DataFrame, baseline: str) -> dict[str, str]:
    """A reason for each activation, other than the baseline, that cannot be compared with it."""
    leak, found = _leak(rows, baseline), {}
    theirs = rows[rows["activation"] == baseline]
    for name, own in rows[rows["activation"] != baseline].groupby("activation"):
        if reason := leak or next(_faults_of_pair(own, theirs, baseline), ""):
            found[str(name)] = reason
    return found


def _leak(rows: pd.DataFrame, baseline: str) -> str:
    changes = [json.loads(text).get("loss", 0) for text in rows["repeat_changes"].dropna().unique()]
    if not any(changes) or max(changes) <= noise_limit(rows, baseline):
        return ""
    return (
        f"the loss of a run changed by {max(changes):.2g} when it was repeated at the end, far "
        "more than noise explains, so a run depends on those before it; make the model, the "
        "optimiser and all else that a run changes inside the function"
    )


def _faults_of_pair(own: pd.DataFrame, theirs: pd.DataFrame, baseline: str) -> Iterator[str]:
    shared = own.index.isin(theirs.index)
    if not shared.any():
        yield f"it shares no seed with {baseline}; run both with the same seeds, which pair them"
        return
    seeds = own["torch_seed"].dropna()
    if len(seeds) > 1 and seeds.nunique() == 1:
        yield (
            f"the function seeds torch with {seeds.iloc[0]} in every run, so all are one "
            "experiment; use its argument `seed` there, and in a Trainer's arguments"
        )
    # A function decides for itself when to stop, but a log may be that of a job that was killed.
    if "step" in own and own["method"].isna().all():
        yield from _other_steps(own[shared], theirs.loc[own.index[shared]], baseline)


def _other_steps(own: pd.DataFrame, theirs: pd.DataFrame, baseline: str) -> Iterator[str]:
    """A run that diverged may well have ended early, and counts as diverged."""
    both_finite = (own["status"] == "ok") & (theirs["status"] == "ok")
    steps = (each["step"][both_finite].astype(float).fillna(-1) for each in (own, theirs))
    for ((seed, _), ours), (_, its) in zip(*(each.items() for each in steps), strict=True):
        if ours != its:
            ends = ("an unknown step" if end < 0 else f"step {end:,g}" for end in (ours, its))
            yield (
                f"with seed {seed} it ended at {next(ends)}, and {baseline} at {next(ends)}; "
                "give the losses at one step, or drop the column `step` if both ran to their end"
            )
