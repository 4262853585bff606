"""A study's table as text: its cells, and its verdicts in words."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from minwidth.plugins.setting import DECIMALS
from minwidth.report.tables import phrases
from minwidth.report.tables.boards import delta_cell, delta_words
from minwidth.report.tables.formats import as_text
from minwidth.scoring.board import NO_VERDICT

#: Every table of a study has these. One from an earlier release lacks some of the others.
_ESSENTIAL = [
    *["setting", "baseline", "activation", "delta", "delta_low", "delta_high", "verdict"],
    *["problems", "capped"],
]
STUDY_COLUMNS = [
    *_ESSENTIAL,
    *["as_typed", "scale", "scale_low", "scale_high", "reason", "as_typed_low", "as_typed_high"],
    *["baseline_digits", "cost_ratio", "origins_low", "origins_high"],
    *[
        "rate",
        "gain",
        "baseline_rate",
        "baseline_gain",
        "recipe_delta",
        "recipe_low",
        "recipe_high",
    ],
    *["precision", "margin", "decimals"],
]


def is_study(table: object) -> bool:
    return isinstance(table, pd.DataFrame) and set(_ESSENTIAL) <= set(table)


def _rows(table: pd.DataFrame) -> list[Any]:
    """With every column. An older table has one margin for all its settings, in `attrs`."""
    whole = table.reindex(columns=STUDY_COLUMNS)
    whole = whole.fillna({"margin": table.attrs.get("margin", 0.0), "decimals": DECIMALS})
    return list(whole.astype({"decimals": int}).to_dict("records"))


def _signed(row: Any, column: str) -> str:
    return f"{row[column]:+z.{row['decimals']}f}"


def _interval(row: Any, prefix: str) -> str:
    if pd.isna(row[f"{prefix}_low"]):
        return ""
    return f"[{_signed(row, f'{prefix}_low')}, {_signed(row, f'{prefix}_high')}]"


def _ratio(value: float) -> str:
    """A timing is good for two digits at best."""
    return f"{value:.0f}" if value >= 10 else f"{value:#.2g}"


#: For each heading: the column without which its cell is empty, and the cell's text.
Cells = dict[str, tuple[str, Callable[[Any], str]]]
_VERDICT_CELLS: Cells = {
    "baseline digits": (
        "baseline_digits",
        lambda row: f"{row['baseline_digits']:.{row['decimals']}f}",
    ),
    "Δ digits": ("delta", lambda row: delta_cell(row, row["margin"], row["decimals"])),
    "verdict": ("verdict", lambda row: row["verdict"]),
    "problems": (
        "problems",
        lambda row: f"{row['problems']:,} capped" if row["capped"] else f"{row['problems']:,}",
    ),
    "cost ×": ("cost_ratio", lambda row: _ratio(row["cost_ratio"])),
}
_FURTHER_CELLS: Cells = {
    "rate, gain": ("rate", "{rate:g}, {gain:g}".format_map),
    "baseline's": ("rate", "{baseline_rate:g}, {baseline_gain:g}".format_map),
    "Δ at those": (
        "rate",
        lambda row: f"{_signed(row, 'recipe_delta')} {_interval(row, 'recipe')}",
    ),
    "Δ as typed": (
        "as_typed",
        lambda row: f"{_signed(row, 'as_typed')} {_interval(row, 'as_typed')}".rstrip(),
    ),
    "Δ over recordings": ("origins_low", lambda row: _interval(row, "origins")),
}


def _grid(rows: list[Any], labels: list[str], cells: Cells) -> pd.DataFrame:
    """It leaves out the rows and the headings that have no cell."""
    lines = []
    for row in rows:
        own = {name: text(row) for name, (needs, text) in cells.items() if pd.notna(row[needs])}
        if own:
            lines.append({**{name: row[name] for name in labels}, **own})
    headings = [name for name in cells if any(name in line for line in lines)]
    return pd.DataFrame(lines, columns=[*labels, *headings])


def render_study(table: pd.DataFrame, format: str) -> str:
    """The verdicts, and then a second table with the recipes and the further intervals."""
    if format == "csv":
        return as_text(table, format)
    rows = _rows(table)
    parts = [as_text(_grid(rows, ["setting", "activation", "baseline"], _VERDICT_CELLS), format, 3)]
    if len(further := _grid(rows, ["setting", "baseline"], _FURTHER_CELLS)):
        parts.append(as_text(further, format, labels=2))
    for note in _unbeaten(table):
        parts.append(f"% {note}" if format == "latex" else note)
    return "\n\n".join(parts)


def _unbeaten(table: pd.DataFrame) -> Iterator[str]:
    """The winner of a race is only the best of the candidates, which is easy to misread."""
    if table.attrs.get("candidates", 1) == 1:
        return
    verbs = {"beat": ["worse", "equivalent"], "was shown to beat": ["undecided"]}
    for verb, verdicts in verbs.items():
        rows = table[table["verdict"].isin(verdicts)]
        for baseline, settings in rows.groupby("baseline", sort=False)["setting"]:
            yield f"No candidate {verb} {baseline} in {', '.join(settings)}."


def study_sentences(table: pd.DataFrame) -> list[str]:
    """A line for each setting and baseline."""
    return [f"{row['setting']}: {' '.join(_sentences(row))}" for row in _rows(table)]


def _sentences(row: Any) -> Iterator[str]:
    def span(prefix: str) -> str:
        return phrases.span(row, prefix, row["decimals"])

    if row["verdict"] == NO_VERDICT:
        yield phrases.without_verdict(row["activation"], row)
        return
    yield _verdict(row)
    if pd.notna(row["origins_low"]):
        yield f"For other recordings like these, the interval is {span('origins')}."
    if pd.notna(row["rate"]):
        yield (
            "At rate {rate:g} and gain {gain:g} alone, against {baseline_rate:g} and "
            "{baseline_gain:g},".format_map(row)
        )
        yield f"the gap is {_signed(row, 'recipe_delta')} ({span('recipe')})."
    if pd.notna(row["as_typed_low"]):
        yield (
            f"As typed the gap is {_signed(row, 'as_typed')} ({span('as_typed')}), so scale alone "
            f"moves it by {_signed(row, 'scale')} ({span('scale')})."
        )
    if pd.notna(row["cost_ratio"]):
        yield f"An element takes {_ratio(row['cost_ratio'])} times as long."


def _verdict(row: Any) -> str:
    margin = row["margin"]
    text = phrases.claim(row["activation"], row, row["baseline"])
    if max(-row["delta_low"], row["delta_high"]) <= margin:
        text += f", {'to' if row['verdict'] == 'equivalent' else 'but'} within {margin:g} digit"
    text += f" ({delta_words(row, margin, row['decimals'])}, on {row['problems']:,} problems"
    return text + (", which is the cap)." if row["capped"] else ").")
