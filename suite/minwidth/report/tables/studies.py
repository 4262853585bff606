"""A study's table as text: its cells, and its verdicts in words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from minwidth.report.tables import phrases
from minwidth.report.tables.boards import render_means
from minwidth.report.tables.formats import as_text, escaped, literal, number, require_columns
from minwidth.report.tables.phrases import cell, signed, verdict_sentences

STUDY_COLUMNS = [
    *["setting", "baseline", "activation", "delta", "delta_low", "delta_high", "verdict"],
    *["problems", "capped", "wins", "diverged", "may_fail", "reason"],
    *["digits", "loss", "low", "high", "baseline_digits", "baseline_loss"],
    *["origins_low", "origins_high", "rescaled", "rescaled_delta", "rescaled_low", "rescaled_high"],
    *["as_typed", "as_typed_low", "as_typed_high", "scale", "scale_low", "scale_high"],
    *["rate", "gain", "baseline_rate", "baseline_gain"],
    *["recipe_delta", "recipe_low", "recipe_high", "cost_ratio", "cost_low", "cost_high"],
    *["unit", "precision", "margin", "decimals", "candidates"],
]
#: A table from an earlier release may lack any column after these.
STUDY_TABLE = STUDY_COLUMNS[: STUDY_COLUMNS.index("capped") + 1]
_CAPPED = "†"
#: What the columns of a recipe are called in words.
_RECIPE = {"rate": "learning rate", "gain": "first-layer factor"}
_MEANS = "Each activation's mean with its 95% interval, on the problems that confirmed the winner."
_VERDICTS = "Each setting's winner against a baseline, on problems that took no part in its choice."
_DETAILS = (
    "Further figures of the study, with 95% intervals in brackets. A time is that of the "
    "activation's own forward and backward pass."
)
_FLOAT = r"""\begin{table*}
\centering\footnotesize\setlength{\tabcolsep}{3pt}
\caption{%s}
\label{tab:%s}\smallskip
%s
\end{table*}
"""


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


def verdict_grid(table: pd.DataFrame) -> pd.DataFrame:
    """A line for each setting and baseline. Its first three columns name it."""
    rows: Any = table.to_dict("records")
    units = {phrases.unit_of(row) for row in rows}
    lead = phrases.with_unit("lead", rows[0]) if len(units) == 1 else "lead"
    lines = []
    for row in rows:
        pair = (cell(row, "accuracy"), cell(row, "baseline_accuracy"))
        runs = phrases.wins_cell(row) or f"? of {row['problems']:,}"
        lines.append(
            {
                "setting": row["setting"] + phrases.at_rung(row),
                "winner": row["activation"],
                "baseline": row["baseline"],
                f"{lead}\n[95% interval]": phrases.lead_cell(row),
                "unit": phrases.unit_of(row) if len(units) > 1 else "",
                "verdict": row["verdict"],
                "problems\nwon": runs + _CAPPED * bool(row["capped"]),
                "runs that\ndiverged": f"{cell(row, 'diverged') or ''}",
                "accuracy of\nwinner, baseline": "" if None in pair else _pair(*pair),
            }
        )
    grid = pd.DataFrame(lines)
    return grid.loc[:, (grid != "").any()]


def _pair(own: Any, theirs: Any) -> str:
    """Both have the same decimals, and enough of them to show a small difference."""
    if isinstance(own, float) and isinstance(theirs, float) and 0.1 <= abs(theirs) < 1:
        return f"{own:.3f}, {theirs:.3f}"
    return f"{number(own) or 'none'}, {number(theirs) or 'none'}"


def _details(row: Any) -> Iterator[tuple[str, str]]:
    """What else the study found, each as its name and its text, which may be empty."""
    if (mean := cell(row, "baseline_digits", cell(row, "baseline_loss"))) is not None:
        places = int(cell(row, "decimals", 2))
        if (own := cell(row, "digits", cell(row, "loss"))) is not None:
            yield phrases.with_unit("the winner's mean", row), f"{own:z.{places}f}"
        yield phrases.with_unit("the baseline's mean", row), f"{mean:z.{places}f}"
    if phrases.ladder_options(row):
        yield "the lead along the ladder", cell(row, "trend", "")
        yield f"speed-up in {phrases.effort_of(row)}", phrases.ratio_cell(row, "speedup")
        yield "speed-up in time", phrases.ratio_cell(row, "time_speedup")
    copy = f"the rescaled baseline {cell(row, 'rescaled')}"
    yield f"lead over {copy}", _with_interval(row, "rescaled_delta", "rescaled")
    yield "lead with both functions as typed", _with_interval(row, "as_typed", "as_typed")
    yield "lead with one recipe for all problems", _with_interval(row, "recipe_delta", "recipe")
    words = _RECIPE if cell(row, "recipe_delta") is not None else {}
    for name in row:
        pair = cell(row, name), cell(row, f"baseline_{name}")
        is_shown = name in ("digits", "loss") or (name == "accuracy" and None not in pair)
        if f"baseline_{name}" in row and pair != (None, None) and not is_shown:
            yield f"{words.get(name, name)} of winner, baseline", _pair(*pair)
    yield "winner's time over the baseline's", _cost(row)


def detail_grid(table: pd.DataFrame) -> pd.DataFrame:
    """A line for each further figure, under the same three names."""
    lines = [
        [row["setting"], row["activation"], row["baseline"], what, value]
        for row in table.to_dict("records")
        for what, value in _details(row)
        if value
    ]
    return pd.DataFrame(lines, columns=["setting", "winner", "baseline", "figure", "value"])


def _parts(table: pd.DataFrame, format: str) -> list[str]:
    grids = verdict_grid(table), detail_grid(table).drop(columns="winner")
    return [as_text(grid, format, labels=3) for grid in grids if len(grid)]


def render_study(table: pd.DataFrame, format: str) -> str:
    """The verdicts, and then a second table with the controls and the choices."""
    if format == "csv" or table.empty:
        return as_text(table, format)
    require_columns(table, STUDY_TABLE, "a study")
    notes = (f"% {note}" if format == "latex" else note for note in notes_on(table))
    return "\n\n".join([*_parts(table, format), *notes])


def with_captions(table: pd.DataFrame, means: pd.DataFrame, format: str) -> str:
    """The three tables as they go into a paper. In LaTeX each is a float with a label."""
    first = [_VERDICTS, phrases.LEADS, *notes_on(table)]
    if "digits" in set(table["unit"]):
        first.insert(1, "Digits are -log10 of a relative error.")
    captions = {"study-means": _MEANS, "study": " ".join(first), "study-details": _DETAILS}
    blocks, parts = [], [render_means(means, format), *_parts(table, format)]
    for (label, caption), part in zip(captions.items(), parts, strict=False):
        if format == "latex":
            blocks.append(_FLOAT % (escaped(caption), label, part))
        else:
            blocks.append(f"{literal(caption)}\n\n{part}\n")
    return "\n".join(blocks)


def notes_on(table: pd.DataFrame) -> Iterator[str]:
    """What is easy to misread: a cap, rare failures, a matched lead, and a winner that lost."""
    if table["capped"].any():
        yield (
            f"{_CAPPED} The cap on problems ended the study before it had reached its precision, "
            "or before it had ruled out rare failures."
        )
    for row in table.to_dict("records"):
        if failures := phrases.unseen_failures(row):
            yield f"In {row['setting']}, against {row['baseline']}, {failures}."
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
    """The verdict of each setting and baseline."""
    return [
        " ".join(
            [f"{row['setting']}:", *verdict_sentences(row["activation"], row, row["baseline"])]
        )
        for row in table.to_dict("records")
    ]
