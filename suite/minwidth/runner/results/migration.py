"""Rows of earlier releases, as today's code would have written them. No file is changed."""

import json
from typing import Any

import pandas as pd

from minwidth.problem.fingerprint import digest

#: Releases up to 32b3320 gave a method the digest of its code. These are the digests of the
#: leaderboards that they published, and today's for the same arithmetic and options.
_DIGESTS: dict[str, str] = {
    "2db28cbefe7f7b95": "61e1ac694455f984",  # narrow
    "1a02125f6f389730": "aefa663e39818f52",  # wide
    "393c6ab8885d95d5": "8782e8f265234aff",  # signals
}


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
