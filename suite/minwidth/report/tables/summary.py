"""What a finished run prints: each method's main metric, and every case that is not ok."""

import pandas as pd

from minwidth.report.tables.comparison import options_of, task_columns
from minwidth.report.tables.headlines import headlines
from minwidth.report.tables.rendering import render

_MOST_REASONS = 30
#: With more tasks than this, a ranking across them is printed in place of a column for each.
MOST_TASKS = 20


def is_sweep(rows: pd.DataFrame) -> bool:
    """Whether the rows have options, and more tasks than a table has room to show as columns."""
    return not options_of(rows).empty and len(task_columns(rows).drop_duplicates()) > MOST_TASKS


def summary(table: pd.DataFrame) -> str:
    """The tables to read first."""
    parts = []
    for each in headlines(table):
        if is_sweep(each.rows):
            parts += [f"{each.method}: {each.metric}, ranked across all tasks"]
            parts += [render(each.rows, each.metric, ranking=True)]
            parts += [f"For the values: minwidth compare --metric {each.metric} --where target=..."]
        else:
            for metric in each.shown:
                parts += [f"{each.method}: {metric.replace('_', ' ')}", render(each.rows, metric)]
        parts += [each.caveat] if each.caveat else []
    counts = ", ".join(
        f"{count} {status}" for status, count in table["status"].value_counts().items()
    )
    total = f"{len(table)} {'row' if len(table) == 1 else 'rows'}: {counts}"
    return "\n\n".join([*parts, "\n".join([total, *_reasons(table)])])


def problems(table: pd.DataFrame) -> pd.DataFrame:
    """A line for each distinct reason, with the targets that it concerns."""
    rows = table[table["status"] != "ok"]
    grouped = rows.groupby(["status", "activation", "method", "reason"], sort=False)["target"]
    return grouped.agg(targets=lambda names: ", ".join(names.unique()), rows="size").reset_index()


def has_fixed_depth(table: pd.DataFrame) -> "pd.Series[bool]":
    """For each row, whether its depth was given as an option."""
    return options_of(table).reindex(columns=["depth"])["depth"].notna()


def _reasons(table: pd.DataFrame) -> list[str]:
    """A line for each reason why cases were not ok, with the misses last.

    A network of a given depth was not asked to meet the tolerance, so its miss is left out.
    """
    expected = has_fixed_depth(table) & (table["status"] == "missed")
    found = problems(table[~expected]).sort_values(
        "status", key=lambda status: status == "missed", kind="stable"
    )
    lines = [
        f"  {line.status}: {line.activation} on {line.targets}: {line.reason}"
        for line in found.head(_MOST_REASONS).itertuples()
    ]
    if len(found) > _MOST_REASONS:
        lines.append(f"  and {len(found) - _MOST_REASONS} more, in the column `reason`")
    return lines
