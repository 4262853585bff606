"""A plain frame of runs that were made elsewhere, as rows of a score."""

import json
import math
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.setting import Setting
from minwidth.runner.schema import as_table
from minwidth.runner.training import own_columns
from minwidth.scoring.of_function import SEEDS

_NEEDED = ["activation", "seed", "loss"]
#: The setting of runs that name none.
_ELSEWHERE = "elsewhere"


def rows_from_elsewhere(
    frame: pd.DataFrame, unit: str, better: Literal["lower", "higher"], margin: float | None
) -> pd.DataFrame:
    """Runs with one seed are a pair. A loss that is missing counts as a run that diverged."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if lacking := [name for name in _NEEDED if name not in frame]:
        raise InputError(
            "expected rows from mw.load_results, or a frame with the columns activation, seed and "
            f"loss; this one lacks {' and '.join(lacking)}"
        )
    runs = frame.reset_index(drop=True).assign(setting=frame.get("setting", _ELSEWHERE))
    names = runs[["setting", "activation", "seed"]]
    if names.isna().any(axis=None):
        raise InputError(f"some run lacks its {names.isna().any().idxmax()}")
    if (twice := names.duplicated()).any():
        _, activation, seed = names[twice].iloc[0]
        raise InputError(f"{activation} has several runs with the seed {seed}; keep one of them")
    try:
        losses = runs["loss"].astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the column loss must hold numbers: {error}") from None

    further = runs.drop(columns=[*names, "loss"]).select_dtypes("number").rename(columns=str)
    records: Any = further.to_dict("records") or [{}] * len(runs)
    scale = Setting(_ELSEWHERE, print, unit=unit, better=better, margin=margin).scale
    shared = {
        "case_id": None,
        "reason": "its loss is not finite",
        "problem_set": SEEDS,
        "setting_text": "The runs were made elsewhere.",
        "setting_scale": json.dumps(asdict(scale)),
    }
    # A seed may be any label, so it goes into `target`, which tells problems apart too.
    labels: Any = names.astype(str).rename(columns={"seed": "target"}).to_dict("records")
    return as_table(
        {**own_columns(own), **shared, **label, "loss": loss, "status": _status(loss)}
        for own, label, loss in zip(records, labels, losses, strict=True)
    )


def _status(loss: float) -> str:
    return "ok" if math.isfinite(loss) else "diverged"
