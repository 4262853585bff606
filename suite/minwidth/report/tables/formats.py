"""A grid of text as a terminal table, CSV, Markdown or LaTeX. Users' names stay text in each."""

import math
import re
import shutil
from functools import cache
from typing import Any

import pandas as pd
from tabulate import tabulate

from minwidth.errors import InputError, unknown_name

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
#: With what pylatexenc makes of these, LaTeX would not print them well.
_OWN_MACROS = {
    "|": r"\textbar{}",  # it would print as a dash
    "[": "{[}",  # after a line's end, it would start an argument
    "*": "{*}",  # after a line's end, it would be swallowed
    "†": r"\ensuremath{\dagger}",  # as text it may come in a bitmap font, which publishers reject
    "·": r"\ensuremath{\cdot}",  # and so may this
}
#: The characters whose macros from pylatexenc need no package: most Latin and Greek letters,
#: raised and lowered digits, dashes, quotation marks and common signs of mathematics.
_PRINTABLE = re.compile(
    "(?![¸«»ÐðÞþĄąĐđĘęĦħĮįĸŉŊŋŦŧŲų])"
    "[ -~\xa0-žΑ-ΡΣ-Ωα-ωϑϕϖϱϵ⁰ⁱ⁴-₎‐–—‘’“”†‡•…′ℓ←-↔∂∇∈∏∑−∓∗∘√∝∞∫∼≈≠≡≤≥⊕⊗⊙⋅]"
)
_NUMBER = r"[-+]?(?:inf|\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+|\^\d+)?)"
#: A value, perhaps with its interval, and then perhaps a word.
_VALUE = re.compile(rf"({_NUMBER}=?(?: \[{_NUMBER}, {_NUMBER}\])?|\[{_NUMBER}, {_NUMBER}\])( \w+)?")


def number(value: Any) -> str:
    """A value as text: whole numbers and thousands in full, and others to three digits."""
    if pd.isna(value):
        return ""
    if isinstance(value, str | bool):
        return str(value)
    if math.isfinite(value) and value == round(value) and abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.3g}"


def gain(value: float) -> str:
    """A value as text, with a power of two written as 2^k."""
    mantissa, _ = math.frexp(value)
    if value > 1 and mantissa == 0.5:
        return f"2^{math.log2(value):.0f}"
    return number(value)


def require_columns(table: pd.DataFrame, names: list[str], kind: str) -> None:
    if missing := [name for name in names if name not in list(table.columns)]:
        raise InputError(
            f"this table of {kind} lacks the column{'s' if len(missing) > 1 else ''} "
            f"{', '.join(missing)}; filter its rows, or stack tables with pd.concat"
        )


def to_csv(grid: pd.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    return (
        grid.astype(object)
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
    )


def _tabulated(grid: pd.DataFrame, style: str, labels: int) -> str:
    align = ["left"] * labels + ["right"] * (grid.shape[1] - labels)
    cells, headers = grid.to_numpy().tolist(), list(grid.columns)
    return tabulate(cells, headers, style, disable_numparse=True, colalign=align if cells else None)


def _terminal(grid: pd.DataFrame, labels: int) -> str:
    """Split into blocks that fit the window, each with the label columns."""
    room = shutil.get_terminal_size((120, 24)).columns
    blocks = [list(range(labels))]
    for column in range(labels, grid.shape[1]):
        wider = _tabulated(grid.iloc[:, [*blocks[-1], column]], "simple", labels)
        if len(blocks[-1]) > labels and max(map(len, wider.splitlines())) > room:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return "\n\n".join(_tabulated(grid.iloc[:, block], "simple", labels) for block in blocks)


def literal(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is harmless."""
    return re.sub(r"([\\`*|<>\[$&~]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text.replace("\n", " "))


def escaped(text: str) -> str:
    """Text that pdflatex prints with no package. Any other character shows its code point."""
    return "".join(map(_escaped_character, text))


@cache
def _escaped_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex  # only LaTeX output waits for it

    if character in _OWN_MACROS:
        return _OWN_MACROS[character]
    if character.isspace():
        return " "
    if not _PRINTABLE.fullmatch(character):
        return f"(U+{ord(character):04X})"
    return str(unicode_to_latex(character))


def _latex_cell(text: str, bold: bool) -> str:
    if not (found := _VALUE.fullmatch(text)):
        return rf"\textbf{{{escaped(text)}}}" if bold else escaped(text)
    formula = re.sub(r"\^(\d+)", r"^{\1}", re.sub(r"(?<=\d),(?=\d)", "{,}", found[1]))
    formula = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", formula)
    formula = formula.replace("inf", r"\infty").replace(" [", r"\ [").replace("=", "{=}")
    return (rf"{{\boldmath${formula}$}}" if bold else f"${formula}$") + escaped(found[2] or "")


def _latex_header(name: str) -> str:
    lines = r" \\ ".join(map(escaped, name.splitlines()))
    return rf"\shortstack[r]{{{lines}}}" if "\n" in name else lines


def _latex(grid: pd.DataFrame, labels: int, bold: pd.DataFrame | None) -> str:
    """A booktabs table, with real mathematics."""
    alignment = "l" * labels + "r" * (grid.shape[1] - labels)
    lines = [r"\begin{tabular}{@{}" + alignment + "@{}}", r"\toprule"]
    lines += [" & ".join(map(_latex_header, grid.columns)) + r" \\", r"\midrule"]
    for k, row in enumerate(grid.to_numpy().tolist()):
        marks = [False] * len(row) if bold is None else bold.iloc[k]
        cells = [*map(escaped, row[:labels]), *map(_latex_cell, row[labels:], marks)]
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def as_text(
    grid: pd.DataFrame,
    format: str = "terminal",
    labels: int = 1,
    fold: bool = True,
    bold: pd.DataFrame | None = None,
) -> str:
    """Write `grid`, whose first `labels` columns name its rows. `fold` fits it to a terminal.

    `bold` marks cells among the other columns, for LaTeX.
    """
    if format == "csv":
        return to_csv(grid).rstrip("\n")
    cells = grid.astype(object).map(number)
    if format == "terminal":
        return _terminal(cells, labels) if fold else _tabulated(cells, "simple", labels)
    if format == "markdown":
        return _tabulated(cells.map(literal).rename(columns=literal), "pipe", labels)
    if format == "latex":
        return _latex(cells, labels, bold)
    raise unknown_name("format", format, ["terminal", "markdown", "latex", "csv"])
