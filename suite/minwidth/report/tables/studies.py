"""A study's table as text: its cells, and its verdicts in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from minwidth.report.tables import phrases
from minwidth.report.tables.formats import as_text
from minwidth.report.tables.phrases import cell, signed, span

STUDY_COLUMNS = [
    *["setting", "baseline", "activation", "delta", "delta_low", "delta_high", "verdict"],
    *["problems", "capped", "wins", "diverged", "reason", "baseline_digits", "baseline_loss"],
    *["origins_low", "origins_high", "rescaled", "rescaled_delta", "rescaled_low", "rescaled_high"],
    *["as_typed", "as_typed_low", "as_typed_high", "scale", "scale_low", "scale_high"],
    *["rate", "gain", "baseline_rate", "baseline_gain"],
    *["recipe_delta", "recipe_low", "recipe_high", "cost_ratio", "cost_low", "cost_high"],
    *["unit", "precision", "margin", "decimals", "candidates"],
]
#: A table from an earlier release may lack any column after these.
ESSENTIAL = STUDY_COLUMNS[: STUDY_COLUMNS.index("capped") + 1]


def _with_interval(row: Any, column: str, prefix: str) -> str:
    if cell(row, column) is None:
        return ""
    if cell(row, f"{prefix}_low") is None:
        return signed(row, column)
    return (
        f"{signed(row, column)} [{signed(row, f'{prefix}_low')}, {signed(row, f'{prefix}_high')}]"
    )


def _cost(row: Any) -> str:
    """A timing is good for two digits at best."""
    values = (cell(row, name) for name in ("cost_ratio", "cost_low", "cost_high"))
    texts = [f"{v:.0f}" if v >= 10 else f"{v:#.2g}" for v in values if v is not None]
    return "{} [{}, {}]".format(*texts) if len(texts) == 3 else "".join(texts)


def _chosen(row: Any, side: str = "") -> str:
    """The options that the winner chose, or with `side` the baseline. Each has two columns."""
    names = [name for name in row if cell(row, f"baseline_{name}") is not None]
    return ", ".join(f"{name} {row[side + name]}" for name in names)


def _verdict_cells(row: Any) -> dict[str, str]:
    mean = cell(row, "baseline_digits", cell(row, "baseline_loss"))
    runs = phrases.wins_cell(row) or f"{row['problems']:,}"
    return {
        "unit": phrases.unit_of(row),
        "baseline's mean": "" if mean is None else f"{mean:z.{int(cell(row, 'decimals', 2))}f}",
        "lead": phrases.lead_cell(row),
        "verdict": row["verdict"],
        "wins" if phrases.wins_cell(row) else "problems": runs + " (capped)" * bool(row["capped"]),
        "diverged": f"{cell(row, 'diverged') or ''}",
        "time ×": _cost(row),
    }


def _further_cells(row: Any) -> dict[str, str]:
    return {
        "best rescaled": cell(row, "rescaled", ""),
        "lead over that": _with_interval(row, "rescaled_delta", "rescaled"),
        "chose": _chosen(row),
        "baseline chose": _chosen(row, "baseline_"),
        "lead at those": _with_interval(row, "recipe_delta", "recipe"),
        "lead as typed": _with_interval(row, "as_typed", "as_typed"),
    }


def render_study(table: pd.DataFrame, format: str) -> str:
    """The verdicts, and then a second table with the controls and the choices."""
    if format == "csv":
        return as_text(table, format)
    rows: Any = table.to_dict("records")
    parts = []
    for labels, cells_of in (
        (["setting", "activation", "baseline"], _verdict_cells),
        (["setting", "baseline"], _further_cells),
    ):
        cells = pd.DataFrame(map(cells_of, rows)).fillna("")
        filled = cells != ""
        grid = table[labels].reset_index(drop=True).join(cells.loc[:, filled.any()])
        if filled.any(axis=None):
            parts.append(as_text(grid[filled.any(axis=1)], format, len(labels)))
    parts += (f"% {note}" if format == "latex" else note for note in _notes(table))
    return "\n\n".join(parts)


def _notes(table: pd.DataFrame) -> Iterator[str]:
    """Two things are easy to misread: a sure lead that is undecided, and a winner that lost."""
    for row in filter(phrases.is_matched, table.to_dict("records")):
        yield f"In {row['setting']}, the winner is not shown to beat a rescaled {row['baseline']}."
    if "candidates" not in table:
        return
    verbs = {"beat": ["worse", "equivalent"], "was shown to beat": ["undecided"]}
    for verb, verdicts in verbs.items():
        rows = table[table["verdict"].isin(verdicts) & (table["candidates"] > 1)]
        for baseline, settings in rows.groupby("baseline", sort=False)["setting"]:
            yield f"No candidate {verb} {baseline} in {', '.join(settings)}."


def study_sentences(table: pd.DataFrame) -> list[str]:
    """A line for each setting and baseline."""
    return [f"{row['setting']}: {' '.join(_sentences(row))}" for row in table.to_dict("records")]


def _sentences(row: Any) -> Iterator[str]:
    yield from phrases.verdict_sentences(row["activation"], row, row["baseline"])
    if row["capped"]:
        yield f"The cap of {row['problems']:,} problems ended it short of the precision."
    if _chosen(row):
        yield f"It chose {_chosen(row)}, and the baseline {_chosen(row, 'baseline_')}."
    if cell(row, "recipe_delta") is not None:
        yield f"At those alone the lead is {signed(row, 'recipe_delta')} ({span(row, 'recipe')})."
    if cell(row, "as_typed_low") is not None:
        yield f"As typed it is {signed(row, 'as_typed')} ({span(row, 'as_typed')})."
    if _cost(row):
        yield f"An element takes {_cost(row)} times as long."
