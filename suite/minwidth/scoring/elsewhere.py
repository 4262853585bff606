"""A plain frame of runs that were made elsewhere, as rows of a score."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.scale import LossScale
from minwidth.plugins.setting import FunctionSetting
from minwidth.problem.csv import column_values, read_cells
from minwidth.runner.returned import own_columns
from minwidth.runner.schema import as_table
from minwidth.scoring.curves import RUN, measured_steps
from minwidth.scoring.of_function import SEEDS

_NEEDED = ["activation", "seed", "loss"]
#: The setting of runs that name none.
_ELSEWHERE = "elsewhere"


def named_runs(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a setting, an activation and a seed as text, and numbers for loss and step."""
    runs = _flat(frame)
    if lacking := [name for name in _NEEDED if name not in runs]:
        raise InputError(
            "expected rows from mw.load_results, or a frame with the columns activation, seed and "
            f"loss; this one lacks {' and '.join(lacking)}"
        )
    runs = runs.assign(setting=runs.get("setting", _ELSEWHERE))
    for name in RUN:
        codes, labels = pd.factorize(runs[name])
        if (codes < 0).any():
            raise InputError(f"some run lacks its {name}")
        runs[name] = np.array(list(map(_label, labels)), object)[codes]
    for name in runs.columns.intersection(["loss", "step"]):
        try:
            runs[name] = pd.to_numeric(runs[name]).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name} must hold numbers: {error}") from None
    return runs


def rows_from_elsewhere(
    runs: pd.DataFrame, unit: str, better: Literal["lower", "higher"], margin: float | None
) -> pd.DataFrame:
    """From `named_runs`. Runs with one seed are a pair, and a run counts by its last step.

    A loss that is missing counts as a run that diverged.
    """
    if "step" in runs:
        runs = measured_steps(runs).drop_duplicates(RUN, keep="last")
    names = runs[RUN]
    if (twice := names.duplicated()).any():
        _, activation, seed = names[twice].iloc[0]
        raise InputError(f"{activation} has several runs with the seed {seed}; keep one of them")
    further = runs.drop(columns=[*names, "loss"], errors="ignore").infer_objects()
    further = further.select_dtypes("number").rename(columns=str)
    records: Any = further.to_dict("records") or [{}] * len(runs)
    scale = FunctionSetting(_ELSEWHERE, print, unit=unit, better=better, margin=margin).scale
    shared = {
        "case_id": None,
        "param_columns": "[]",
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


def read_runs(path: str | Path) -> pd.DataFrame:
    """A CSV file of runs, as such a frame. A further column that holds text is left out."""
    cells = read_cells(Path(path).expanduser())
    cells.columns = [n.lower() if n.lower() in (*RUN, "loss", "step") else n for n in cells.columns]
    cells = _flat(cells.loc[:, cells.columns != ""].rename_axis("line")).set_index("line")
    runs = pd.DataFrame(index=cells.index)
    for name in cells.columns.intersection(RUN):
        runs[name] = cells[name].str.normalize("NFC").replace("", None)
    for name in cells.columns.difference(RUN):
        try:
            runs[name] = column_values(f"{path}: column {name!r}", cells[name], "mend that row")
        except InputError:
            if name in ("loss", "step"):
                raise
    if "seed" in runs:  # 1 and 1.0 are one seed
        runs["seed"] = runs["seed"].str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    return runs.reset_index(drop=True)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the named levels of its index as columns, and its rows numbered anew."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    runs = frame.reset_index(levels) if levels else frame
    if (twice := runs.columns.duplicated()).any():
        raise InputError(f"the frame has two columns named {runs.columns[twice][0]}; drop one")
    return runs.reset_index(drop=True)


def _label(value: Any) -> str:
    """A join turns whole numbers into floats, and the seed 1.0 is still the seed 1."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def _status(loss: float) -> str:
    return "diverged" if LossScale.diverged({"loss": loss}) else "ok"
