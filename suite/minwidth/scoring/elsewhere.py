"""A plain frame of runs that were made elsewhere, as rows of a score."""

import json
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.scale import LossScale
from minwidth.plugins.setting import FunctionSetting
from minwidth.runner.returned import own_columns
from minwidth.runner.schema import as_table
from minwidth.scoring.of_function import SEEDS

_NEEDED = ["activation", "seed", "loss"]
#: The setting of runs that name none.
_ELSEWHERE = "elsewhere"


def rows_from_elsewhere(
    frame: pd.DataFrame, unit: str, better: Literal["lower", "higher"], margin: float | None
) -> pd.DataFrame:
    """Runs with one seed are a pair. A loss that is missing counts as a run that diverged."""
    runs = _flat(frame)
    if lacking := [name for name in _NEEDED if name not in runs]:
        raise InputError(
            "expected rows from mw.load_results, or a frame with the columns activation, seed and "
            f"loss; this one lacks {' and '.join(lacking)}"
        )
    names = runs.assign(setting=runs.get("setting", _ELSEWHERE))[["setting", "activation", "seed"]]
    if names.isna().any(axis=None):
        raise InputError(f"some run lacks its {names.isna().any().idxmax()}")
    names = names.astype(object).map(_label)
    if (twice := names.duplicated()).any():
        _, activation, seed = names[twice].iloc[0]
        raise InputError(f"{activation} has several runs with the seed {seed}; keep one of them")
    for name in runs.columns.intersection(["loss", "step"]):
        try:
            runs[name] = pd.to_numeric(runs[name]).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name} must hold numbers: {error}") from None

    further = runs.drop(columns=[*names, "loss"], errors="ignore").infer_objects()
    further = further.select_dtypes("number").rename(columns=str)
    records: Any = further.to_dict("records") or [{}] * len(runs)
    scale = FunctionSetting(_ELSEWHERE, print, unit=unit, better=better, margin=margin).scale
    shared = {
        "case_id": None,
        "params": "[]",
        "reason": "its loss is not finite",
        "problem_set": SEEDS,
        "setting_text": "The runs were made elsewhere.",
        "setting_scale": json.dumps(asdict(scale)),
    }
    # A seed may be any label, so it goes into `target`, which tells problems apart too.
    labels: Any = names.rename(columns={"seed": "target"}).to_dict("records")
    return as_table(
        {**own_columns(own), **shared, **label, "loss": loss, "status": _status(loss)}
        for own, label, loss in zip(records, labels, runs["loss"], strict=True)
    )


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the named levels of its index as columns, and its rows numbered anew."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    runs = frame.reset_index(levels) if levels else frame
    if (twice := runs.columns.duplicated()).any():
        raise InputError(f"the frame has two columns named {runs.columns[twice][0]}; drop one")
    return runs.reset_index(drop=True)


def _label(value: Any) -> str:
    """A join turns whole numbers into floats, and the seed 1.0 is still the seed 1."""
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value)


def _status(loss: float) -> str:
    return "diverged" if LossScale.diverged({"loss": loss}) else "ok"
