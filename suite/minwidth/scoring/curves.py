"""Learning curves: those in stored rows, and those in a log with a line for each step of a run."""

import json

import numpy as np
import pandas as pd

from minwidth.errors import InputError
from minwidth.problem.arrays import Array

#: The columns that tell one run of a log from another.
RUN = ["setting", "activation", "seed"]


def measured_steps(log: pd.DataFrame) -> pd.DataFrame:
    """A line for each run and step, in the order of the steps.

    A logger leaves the loss blank on its lines for other figures. So a blank counts as diverged
    only at a step where some run has a loss, and where its own run has no other line.
    """
    is_one_line_a_run = not log.duplicated(RUN).any()
    if is_one_line_a_run:
        return log
    if log["step"].isna().any():
        raise InputError("some runs have several lines, so every line needs its step")
    is_measured = log["loss"].notna().groupby([log["setting"], log["step"]]).transform("any")
    log = log[is_measured.astype(bool)].drop_duplicates([*RUN, "step", "loss"])
    is_shared = log.duplicated([*RUN, "step"], keep=False)
    log = log[~(is_shared & log["loss"].isna())]
    if (twice := log.duplicated([*RUN, "step"])).any():
        _, activation, seed, step = log.loc[twice, [*RUN, "step"]].iloc[0]
        raise InputError(
            f"{activation} has several losses with the seed {seed} at step {step:,.12g}; keep one "
            "run of each seed, and the later part of a run that was resumed"
        )
    return log.sort_values("step", kind="stable")


def stored_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """The column `curve` of stored rows as such a log."""
    texts = rows.reindex(columns=[*RUN, "curve"]).dropna()
    texts = texts[texts["curve"].astype(str).str.startswith('{"')]
    if texts.empty:
        raise InputError(
            "these rows have no curve; let the training function return one, as in "
            '{"loss": 1.2, "curve": {100: 2.0, 200: 1.2}}'
        )
    points = [_points(text) for text in texts["curve"]]
    log = texts[RUN].astype("category").iloc[np.repeat(range(len(texts)), list(map(len, points)))]
    steps, losses = np.concatenate(points).T
    return log.reset_index(drop=True).assign(step=steps, loss=losses)


def _points(text: str) -> Array:
    curve = json.loads(text)
    return np.array([list(map(float, curve)), list(curve.values())], float).T
