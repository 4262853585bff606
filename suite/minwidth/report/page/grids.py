"""The page's tables as plain data. table.js draws them."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from minwidth.report.tables.comparison import Comparison
from minwidth.report.tables.rendering import cell_grid, column_labels

#: The columns whose cells are sentences or lists.
_PROSE = {"reason", "targets"}


@dataclass(frozen=True)
class Column:
    """One column of a table. Each list has an entry for each row, and None for a blank cell."""

    title: str
    #: What is sorted, filtered and downloaded.
    values: list[Any]
    #: "text" is filtered by ticking whole values, and "prose" by searching within them.
    kind: Literal["number", "text", "prose", "curve"]
    #: A column that is not shown is still in the download.
    shown: bool = True
    #: Whether the first click on the heading puts the highest value first.
    higher_is_better: bool = False
    #: What the cells say, if not just their values.
    texts: list[str | None] | None = None
    #: A word for each number, such as its verdict, by which the column can be filtered too.
    tags: list[str | None] | None = None
    #: The cells' backgrounds, from 0 for blue to 1 for orange.
    shades: list[float | None] | None = None


@dataclass(frozen=True)
class Grid:
    """A table whose first column is the activation. `label` names it in a section's menu.

    A reader's bounds on numbers carry over only between grids with the same `unit`.
    """

    columns: list[Column]
    label: str = ""
    note: str = ""
    unit: str = ""


def plain(cells: Iterable[Any]) -> list[Any]:
    """The cells as JSON can hold them: it has no NaN, infinity or date."""
    return [_plain(cell) for cell in pd.Series(cells).astype(object).tolist()]


def _plain(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, pd.Timestamp) or cell in (math.inf, -math.inf):
        return str(cell)
    return cell


def column_of(title: str, cells: "pd.Series[Any]", **details: Any) -> Column:
    """`details` are further fields of the `Column`."""
    dtype = cells.infer_objects().dtype
    if pd.api.types.is_any_real_numeric_dtype(dtype):
        return Column(title, plain(cells), "number", **details)
    return Column(title, plain(cells), "prose" if title in _PROSE else "text", **details)


def columns_of(
    table: pd.DataFrame, shown: Sequence[str] | None = None, higher_is_better: Collection[str] = ()
) -> list[Column]:
    """Every column of the table: the activation, then those that are shown, then the rest."""
    shown = list(table.columns) if shown is None else shown
    return [
        column_of(name, table[name], shown=name in shown, higher_is_better=name in higher_is_better)
        for name in dict.fromkeys(["activation", *shown, *table.columns])
    ]


def heat_grid(rows: pd.DataFrame, metric: str) -> Grid:
    """Activations by tasks. The tasks that most activations met come first."""
    comparison = Comparison(rows, metric)
    values, statuses, texts = comparison.values(), comparison.statuses(), cell_grid(comparison)
    met = values.where(statuses == "ok")
    shades = _shades(met, comparison.sign)
    tasks = [" ".join(label) for label in column_labels(values.columns, comparison.table)]
    shown, downloaded = columns_of(values.index.to_frame(index=False)), []
    for k in np.argsort(-met.count().to_numpy(), kind="stable"):
        status = plain(statuses.iloc[:, k])
        shown.append(
            column_of(
                tasks[k],
                values.iloc[:, k].astype(float),
                higher_is_better=bool(comparison.sign < 0),
                texts=plain(texts.iloc[:, k]),
                tags=status,
                shades=plain(shades.iloc[:, k]),
            )
        )
        downloaded.append(Column(f"{tasks[k]} status", status, "text", shown=False))
    return Grid([*shown, *downloaded], label=metric.replace("_", " "), unit=metric)


def _shades(values: pd.DataFrame, sign: float) -> pd.DataFrame:
    """0 for the best of a task, and 1 for the cell that is the largest factor behind its best.

    Gains compare only within a kind of emulation. The kind is then the first level of the index,
    and each kind has its own best.
    """
    with np.errstate(all="ignore"):
        logs = sign * values.where(values > 0).apply(np.log)
    best = logs.groupby(level=0).transform("min") if logs.index.nlevels > 1 else logs.min()
    behind = (logs - best).to_numpy(float)
    # Differences of less than a factor of 2 never get the full orange.
    return pd.DataFrame(behind / np.nanmax(behind, initial=math.log(2))).round(2)
