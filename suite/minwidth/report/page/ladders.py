"""A ladder as one section: its verdicts in words, a chart of the lead by rung, and its table."""

from typing import Any

import pandas as pd

from minwidth.report.page.charts import ladder_figure
from minwidth.report.page.grids import Column, Grid, column_of, plain
from minwidth.report.page.scores import deciding_first, top_rung
from minwidth.report.page.section import Section
from minwidth.report.tables import phrases
from minwidth.report.tables.boards import mean_column

_LADDER = (
    "A ladder repeats a comparison with more and more effort, and each of its rungs has runs of "
    "its own. The verdict that counts is that of the highest rung."
)
_COLUMNS = (
    "A lead is over {baseline}, and a positive one is an advantage. A speed-up is how many times "
    "the {effort} {baseline} needs for the same result. Brackets and bars are 95% intervals, "
    "widened so that on average at most 5% of a rung's verdicts better and worse are false. The "
    "trend says whether the gap grows, holds, fades or reverses from the lowest rung to the "
    "highest, and is unclear if these runs cannot tell."
)
#: How many activations get their verdict in words. The table has the rest.
_MOST_TOLD = 5
_SPEEDUPS = {"speedup": "speed-up", "time_speedup": "speed-up in time"}


def ladder_section(
    name: str, title: str, about: list[str], table: pd.DataFrame, baseline: str
) -> Section:
    """`table` is one of `mw.score` with a ladder, and `about` says what was measured."""
    effort, top = phrases.effort_of(table.iloc[0]), top_rung(table)
    rivals = top[top.index != baseline].head(_MOST_TOLD)
    lines = [
        _LADDER,
        *about,
        *(
            " ".join(phrases.verdict_sentences(str(k), row, baseline))
            for k, row in rivals.iterrows()
        ),
        _COLUMNS.format(baseline=baseline, effort=effort),
    ]
    # Each activation's rungs stand together, in the order of the highest.
    table = table.loc[list(dict.fromkeys([*top.index, *table.index]))]
    figure = ladder_figure(table[table.index != baseline], baseline)
    return Section(name, title, lines, [figure], [Grid(_columns(table, baseline))])


def _columns(table: pd.DataFrame, baseline: str) -> list[Column]:
    """The download has the table's further columns too, such as the ends of each interval."""
    rows: Any = table.to_dict("records")
    mean, is_rival = mean_column(rows[0]), table.index != baseline
    leads = pd.Series([phrases.lead_cell(row) for row in rows], table.index).where(is_rival)
    means = [
        f"{row[mean]:z.{int(row['decimals'])}f}" if pd.notna(row[mean]) else None for row in rows
    ]
    shown = [
        column_of("activation", table.index.to_series()),
        *(column_of(name, table[name]) for name in phrases.ladder_options(rows[0])),
        column_of(phrases.with_unit("mean", rows[0]), table[mean], texts=means),
        column_of("lead", table["delta"], texts=plain(leads), higher_is_better=True),
        column_of("verdict", table["verdict"].where(is_rival, "baseline")),
    ]
    for name, title in _SPEEDUPS.items():
        if table[name].notna().any():
            texts = [phrases.ratio_cell(row, name) for row in rows]
            shown.append(column_of(title, table[name], texts=texts, higher_is_better=True))
    shown.append(column_of("trend", table["trend"]))
    # A lead that is held back by a rescaled baseline or a run that diverged has its reason here.
    why = ("no speed-up: " + table["speedup_reason"].astype("string")).fillna("").to_numpy()
    reasons = [
        "; ".join(filter(None, pair)) for pair in zip(table["reason"].fillna(""), why, strict=True)
    ]
    if any(reasons):
        shown.append(column_of("reason", pd.Series(reasons)))
    rest = deciding_first(table).drop(columns=[each.title for each in shown], errors="ignore")
    return [*shown, *(column_of(str(name), cells, shown=False) for name, cells in rest.items())]
