"""Which stored rows make up one score, and their digits as problems by activations."""

import json

import pandas as pd

from minwidth.errors import InputError
from minwidth.runner.results.schema import conformed, distinct, require_plausible

#: The columns that tell one problem from another.
PROBLEM = ["target", "seed"]
#: The columns that put a problem into its stratum.
STRATUM = ["problem_family", "d_in", "d_out"]
#: Two rows count in one score only if these columns and their options are equal.
_SHARED = ["method", "dtype", "p", "method_digest"]


def score_rows(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each score in a result table, by what they share, as JSON."""
    rows = distinct(conformed(table.reset_index(drop=True)))
    rows = rows[rows["problem_set"].notna()]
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


def latest_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each activation and problem, indexed by the problem."""
    for kind in ("target", "activation"):
        versions = rows.groupby(kind)[f"{kind}_digest"].nunique()
        if mixed := list(versions.index[versions > 1]):
            raise InputError(
                f"the rows of {mixed[0]!r} come from different code or machines, and are never "
                "pooled; score them again into one folder"
            )
    rows = rows.fillna({"seed": 0})
    # Where a problem has both, a row with digits counts and a row without them does not.
    ordered = rows.sort_values("digits", key=pd.Series.notna, kind="stable")
    kept = ordered.drop_duplicates(["activation", *PROBLEM], keep="last").sort_index()
    return kept.set_index(PROBLEM)


def digits_by_problem(rows: pd.DataFrame) -> pd.DataFrame:
    """Problems by activations, from `latest_rows`. It is NaN where no fit ran to its end."""
    digits = rows.pivot(columns="activation", values="digits")
    return digits.reindex(index=rows.index.unique(), columns=rows["activation"].unique())
