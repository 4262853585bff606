"""Which stored rows make up one score, and their merits as problems by activations."""

import json
import math
from dataclasses import replace

import pandas as pd

from minwidth.errors import InputError
from minwidth.plugins.scale import Scale, scale_from
from minwidth.runner.schema import (
    COLUMNS,
    FIRST_SETTING,
    NO_EVIDENCE,
    conformed,
    distinct,
    require_plausible,
)
from minwidth.scoring.leads import Runs

#: The columns that tell one problem from another.
PROBLEM = ["target", "seed"]
#: The columns that put a problem into its stratum.
STRATUM = ["problem_family", "d_in", "d_out"]
#: Two rows count in one score only if these columns and their options are equal.
_SHARED = ["setting", "method", "dtype", "method_digest"]


def scored_rows(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a result table that belong to some score, each with its setting."""
    rows = conformed(table.reset_index(drop=True))
    return rows[rows["problem_set"].notna()].fillna({"setting": FIRST_SETTING})


def score_rows(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each score in a result table, by what they share, as JSON."""
    rows = distinct(scored_rows(table))
    # In one order, the same rows always give the same table.
    rows = rows.sort_values(["setting", "seed", "target", "activation"], ignore_index=True)
    try:
        require_plausible(rows)
    except ValueError as error:
        raise InputError(f"this table is damaged: {error}") from None
    shared = rows[[*_SHARED, "options"]].astype(object)
    shared = shared.where(shared.notna(), None)
    marks = pd.Series(list(shared.itertuples(index=False, name=None)), rows.index, dtype=object)
    labels = marks.map({mark: _label(*mark) for mark in set(marks)}.get)
    return {str(key): own for key, own in rows.groupby(labels, sort=False)}


def _label(*values: str | float | None) -> str:
    options = json.loads(str(values[-1] or "{}"))
    options.pop("problem_family", None)
    return json.dumps(options | dict(zip(_SHARED, values, strict=False)), sort_keys=True)


def scale_of(rows: pd.DataFrame) -> Scale:
    """As the newest row has it. Rows of earlier releases say less, and are all in digits."""
    texts = rows.sort_values("time", na_position="first", kind="stable")["setting_scale"].dropna()
    try:
        scale = scale_from(json.loads(texts.iloc[-1])) if len(texts) else Scale()
    except ValueError:
        raise InputError(f"this table is damaged: it has the scale {texts.iloc[-1]!r}") from None
    if scale.margin is None and not scale.of_own_runs:
        margin = 10.0 ** (1 - (scale.decimals or 2))
        return replace(scale, margin=margin, precision=margin / 2)
    return scale


def latest_rows(rows: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    """One row for each activation and problem, indexed by the problem, and with its `merit`."""
    for kind in ("target", "activation"):
        versions = rows.groupby(kind)[f"{kind}_digest"].nunique()
        if mixed := list(versions.index[versions > 1]):
            raise _never_pooled(f"the rows of {mixed[0]!r} come from different code or machines")
    files: dict[str, str] = {}  # rows up to 37925ca record their data files
    for text in rows["files_read"].dropna().unique():
        for name, content in json.loads(text).items():
            if files.setdefault(name, content) != content:
                raise _never_pooled(f"these rows read different versions of {name}")
    rows = rows.fillna({"seed": 0}).assign(merit=_merits(rows, scale)).reset_index(drop=True)
    _require_one_loss(rows)
    # Of several rows for one problem, the newest that has a result counts.
    order = pd.DataFrame({"has_result": rows["merit"].notna(), "time": rows["time"]})
    ordered = rows.loc[order.sort_values(["has_result", "time"], na_position="first").index]
    kept = ordered.drop_duplicates(["activation", *PROBLEM], keep="last").sort_index()
    return kept.set_index(PROBLEM)


def _require_one_loss(rows: pd.DataFrame) -> None:
    """If a function repeats exactly, two folders with two losses for one run had other data."""
    noises = [json.loads(text) for text in rows["repeat_changes"].dropna().unique()]
    if noises and not any("loss" in noise for noise in noises):
        losses = rows.groupby(["activation", "seed"])["loss"].nunique()
        for name, seed in losses.index[losses > 1]:
            raise _never_pooled(f"the runs of {name} with seed {seed} differ in data or machine")


def _never_pooled(cause: str) -> InputError:
    return InputError(f"{cause}, and are never pooled; score them again into one folder")


def _merits(rows: pd.DataFrame, scale: Scale) -> "pd.Series[float]":
    diverged = scale.diverged(rows) & ~rows["status"].isin(NO_EVIDENCE)
    return (scale.sign * rows[scale.column]).mask(diverged, -math.inf)


def option_columns(rows: pd.DataFrame) -> set[str]:
    names = {name for text in rows["options"].dropna().unique() for name in json.loads(text)}
    return {*names, *(f"own_{name}" for name in names), "loss_option"}


def param_columns(rows: pd.DataFrame, scale: Scale, baseline: str) -> list[str]:
    """The columns that hold the activations' `params`."""
    names = [name for text in rows["param_columns"].dropna().unique() for name in json.loads(text)]
    # Rows up to 37925ca name none. Theirs are the unknown columns with one value an activation.
    older = rows[rows["param_columns"].isna()]
    known = {*COLUMNS, *option_columns(rows), *scale.beside, "merit"}
    if scale.of_own_runs:  # a number that the baseline has too is one that the function returned
        theirs = older[older["activation"] == baseline].select_dtypes(["number", "boolean"])
        known |= set(theirs.dropna(axis=1, how="all").columns)
    values = older.groupby("activation")[[name for name in rows if name not in known]].nunique()
    names += [str(name) for name, counts in values.items() if counts.max() == 1]
    return [name for name in dict.fromkeys(names) if name in rows]


def runs_of(rows: pd.DataFrame, scale: Scale) -> Runs:
    """From `latest_rows`, with the problems in the order in which they first appear there."""
    problems = rows[~rows.index.duplicated()]
    merits = rows.pivot(columns="activation", values="merit").reindex(problems.index)
    origins = problems["problem_origin"]
    return Runs(
        scale,
        {str(name): column.to_numpy(float) for name, column in merits.items()},
        problems.groupby(STRATUM, dropna=False).ngroup().to_numpy(),
        problems["overlap"].fillna(0).to_numpy(float),
        origins.to_numpy(str) if origins.notna().all() else None,
    )
