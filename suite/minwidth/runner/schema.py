"""The columns of a result table, also for old rows. Adding one needs no new format version."""

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from minwidth.methods.builtin import minwidth_methods
from minwidth.plugins.columns import CASE, COLUMN_TYPES, MEASURED, RECORD, Row, digits_of
from minwidth.problem.fingerprint import digest

FORMAT_VERSION = 1
#: A rerun tries rows with these statuses again: their cause may lie outside the case.
UNFINISHED = ("failed", "timeout")
#: Rows with these statuses say nothing of how good their activation is.
NO_EVIDENCE = (*UNFINISHED, "unsupported")
#: The setting of a score's rows that name none, as the first releases had no other. Its name is no
#: part of a row's `options` or `case_id` either, whichever setting is the default.
FIRST_SETTING = "narrow"
#: How far `digits` may be from what `error` gives. Published tables round both columns.
_DIGITS_SLACK = 0.01

_OWN = {name: kind for method in minwidth_methods() for name, kind in method.columns.items()}
#: Every table has these. A plugin's method adds its own after them.
COLUMNS: Mapping[str, str] = {
    **{name: COLUMN_TYPES[kind] for name, kind in {**CASE, **MEASURED, **_OWN, **RECORD}.items()},
    "loss": "float64",
    "time": "datetime64[us, UTC]",
}
_INFERRED = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "boolean": "boolean",
    "empty": "float64",
}
_dtype = cache(pd.api.types.pandas_dtype)

#: Releases up to 32b3320 gave a method the digest of its code. These are the digests of the
#: leaderboards that they published, and today's for the same arithmetic and options.
_DIGESTS: dict[str, str] = {
    "2db28cbefe7f7b95": "61e1ac694455f984",  # narrow
    "1a02125f6f389730": "aefa663e39818f52",  # wide
    "393c6ab8885d95d5": "8782e8f265234aff",  # signals
}


def as_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Rows as a table. What a row leaves out is missing."""
    return conformed(pd.DataFrame(list(rows), dtype=object))


def as_rows(table: pd.DataFrame) -> list[Row]:
    """The inverse of `as_table`, with values that JSON can hold."""
    times: Any = [
        None if pd.isna(t) else t.isoformat(timespec="microseconds") for t in table["time"]
    ]
    records = table.assign(time=times).dropna(axis=1, how="all").to_dict("records")
    return [{str(k): value for k, value in row.items() if pd.notna(value)} for row in records]


def conformed(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every known column, typed, and then those that it has besides."""
    table = migrated(table)
    columns: dict[Any, Any] = {name: column.array for name, column in table.items()}
    kinds = dict(COLUMNS)
    for name in columns:
        if name not in COLUMNS and table[name].dtype == object:
            kinds[name] = _INFERRED.get(pd.api.types.infer_dtype(table[name].dropna()), "string")
    typed = {}
    for name in dict.fromkeys([*COLUMNS, *columns]):
        if name not in columns:
            typed[name] = _missing(kinds[name], len(table))
        elif name in kinds:
            typed[name] = columns[name].astype(_dtype(kinds[name]), copy=False)
        else:
            typed[name] = columns[name]
    return pd.DataFrame(typed, index=table.index)


@lru_cache(maxsize=32)
def _missing(kind: str, length: int) -> Any:
    """A column with no values. Most of a table's columns are such, and casting each is slow."""
    return pd.Series([None] * length, dtype=object).astype(_dtype(kind)).array


def joined(tables: Iterable[pd.DataFrame | None]) -> pd.DataFrame:
    """The rows of all, with the columns of any."""
    given = [table for table in tables if table is not None]
    return conformed(pd.concat(given, ignore_index=True)) if given else as_table([])


def distinct(table: pd.DataFrame) -> pd.DataFrame:
    """Each case once for each key under which it was run, and for each loss that it gave."""
    names = ["case_id", "activation", "target", "method", "tolerance", "p", "dtype", "seed", "loss"]
    table = without_lost(table).reset_index(drop=True)
    marks = table[names].assign(key=table["key"].fillna(table["time"].astype("string")))
    oldest_first = table["time"].sort_values(kind="stable").index
    repeated = marks.loc[oldest_first].duplicated(keep="last").sort_index()
    return table[~(repeated & table["case_id"].notna())].reset_index(drop=True)


def without_lost(table: pd.DataFrame) -> pd.DataFrame:
    """Drop each failed or timed-out row whose case also has a finished row."""
    unfinished, cases = table["status"].isin(UNFINISHED), table["case_id"]
    return table[~(unfinished & cases.isin(cases[~unfinished].dropna()))]


def require_plausible(table: pd.DataFrame) -> None:
    """Raise ValueError for a conformed table with values that no run writes."""
    for text in table["options"].dropna().unique():
        try:
            valid = isinstance(json.loads(text), dict)
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"the options {text[:60]!r} are no JSON object")
    digits, error = table["digits"], table["error"]
    if (error < 0).any():
        raise ValueError(f"it has the error {error.min():g}")
    expected = digits_of(error.to_numpy())
    expected = np.where(np.isnan(expected), digits_of(10.0 ** -digits.clip(-9, 9)), expected)
    if (odd := (digits - expected).abs() > _DIGITS_SLACK).any():
        raise ValueError(
            f"it has {digits[odd].iloc[0]:g} digits for the error {error[odd].iloc[0]:g}"
        )
    scored = table["problem_set"].notna() & table["status"].isin(["ok", "missed"])
    scored &= table["loss"].isna()
    if (scored & digits.isna() & (error.notna() | (table["status"] == "ok"))).any():
        raise ValueError("rows of a score lack their digits")


def migrated(table: pd.DataFrame) -> pd.DataFrame:
    if "method" in table and (old := table["method"].isin(["score"])).any():
        table = table.assign(method=table["method"].mask(old, "fitted"))
        if "tolerance" in table:  # with today's id, a rerun replaces the row
            ids = [_case_id(row) for row in table[old].to_dict("records")]
            table.loc[old, "case_id"] = ids
    if "method_digest" in table and table["method_digest"].isin(_DIGESTS).any():
        table = table.assign(method_digest=table["method_digest"].replace(_DIGESTS))
    if "loss" in table and table["loss"].dtype != float:
        # The column once held the option `loss` of the method `trained`, which is text.
        is_text = table["loss"].map(lambda value: isinstance(value, str)).astype(bool)
        if is_text.any():
            numbers = pd.to_numeric(table["loss"].mask(is_text)).astype(float)
            table = table.assign(loss=numbers, loss_option=table["loss"].where(is_text))
    return table


def _case_id(row: Any) -> str:
    case = {
        name: row[name] for name in ("activation", "target", "method", "tolerance", "p", "dtype")
    }
    return digest(case, {**json.loads(row["options"]), "seed": row["seed"]})
