"""A table of conversions as a section, with the data that each model's figures rest on."""

from collections.abc import Iterator

import pandas as pd

from minwidth.report.page.beside import Conversions
from minwidth.report.page.grids import Grid, columns_of
from minwidth.report.page.section import Section

_WHAT = (
    "A trained model got another activation, with no training. Each place of the old one became a "
    "chain of single neurons, or a sum of copies of the new one."
)
_OVER = "exceeds"
#: The columns that the table shows, of those that have a value, with any words that they need.
_SHOWN = {
    "activation": "",
    "model": "",
    "old": "the activation that was replaced",
    "status": "ok if the stated error is within the tolerance",
    "tolerance": "the error that was allowed",
    "error": "the stated error, which is that of the worst output, relative to its spread",
    "fresh_error": "the same error on inputs that the conversion never saw",
    "fresh": "whether fresh_error is within the tolerance",
    "width": "the copies in a sum",
    "same_top": "the share of top predictions that stayed",
    "swap_error": "the error with the plain activation in the old one's place",
    "swap_same_top": "the share that stayed then",
    "depth": "the neurons in a chain",
    "level": "how closely a chain follows ReLU, where higher is closer",
    "gain": "the largest weight",
    "headroom": "how many times the largest value that it saw a place can take and stay right",
    "original_loss": "the model's own loss",
    "loss": "the loss after the conversion",
    "swap_loss": "the loss after the plain swap",
    "forward_ratio": "the time of a pass, over the original's",
    "left": "the other activations that are still in the model",
    "reason": "",
}


def conversion_section(name: str, title: str, conversions: Conversions) -> Section:
    table = conversions.table
    if "fresh_error" in table and "tolerance" in table:
        judged = (table["fresh_error"] > table["tolerance"]).map({True: _OVER, False: "within"})
        table = table.assign(
            fresh=judged.where(table[["fresh_error", "tolerance"]].notna().all(axis=1))
        )
    shown = [column for column in _SHOWN if column in table and table[column].notna().any()]
    lines = [f"{_WHAT} From {conversions.file}.", *_data(table), _fresh(table)]
    grid = Grid(columns_of(table, shown, higher_is_better=["same_top", "swap_same_top"]))
    terms = {column: _SHOWN[column] for column in shown if _SHOWN[column]}
    return Section(name, title, lines, grids=[grid], terms=terms)


def _data(table: pd.DataFrame) -> Iterator[str]:
    """An error holds only for inputs like those that it was measured on."""
    about = table.reindex(columns=["model", "data"]).astype(object).fillna({"model": "the model"})
    if about["data"].isna().all():
        yield "The file does not name the data that these errors rest on."
        return
    for model, data in about.drop_duplicates().itertuples(index=False):
        said = "the file does not name it" if pd.isna(data) else data.rstrip(".")
        yield f"Data for {model}: {said}."


def _fresh(table: pd.DataFrame) -> str:
    if "fresh_error" not in table or not (count := table["fresh_error"].count()):
        return ""
    higher = (table["fresh_error"] > table["error"]).sum()
    text = f"On fresh inputs, {higher} of the {count} conversions have more error than was stated"
    if "fresh" not in table:
        return f"{text}. The file does not name the tolerance, which some may then exceed."
    return f"{text}, and {(table['fresh'] == _OVER).sum()} exceed the tolerance."
