"""Picking rows by conditions typed on a command line."""

from collections.abc import Iterable

import pandas as pd

from minwidth.errors import InputError, unknown_name


def select(table: pd.DataFrame, conditions: Iterable[str]) -> pd.DataFrame:
    """The rows that meet every COLUMN=VALUE. Several values for one column are alternatives."""
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"expected COLUMN=VALUE, not {condition!r}")
        if column.strip() not in table:
            raise unknown_name("column", column, table.columns)
        wanted.setdefault(column.strip(), []).append(value.strip())
    for column, values in wanted.items():
        cells = table[column]
        if cells.dtype.kind in "if":
            kept = cells.isin(pd.to_numeric(pd.Series(values), errors="coerce").dropna())
        else:
            kept = cells.astype(str).isin(values)
        if not kept.any():
            raise unknown_name(f"value of {column}", values[0], map(str, cells.dropna().unique()))
        table = table[kept]
    return table
