"""A grid of text as a booktabs table, with real mathematics."""

import re
from functools import cache

import pandas as pd

#: pylatexenc leaves these as they are, though LaTeX would not print them so.
_UNSAFE_ASCII = {
    "|": r"\textbar{}",  # it would print as a dash
    "[": "{[}",  # after a line's end, it would start an argument
    "*": "{*}",  # after a line's end, it would be swallowed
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


def escaped(text: str) -> str:
    """Text that pdflatex prints with no package. Any other character shows its code point."""
    return "".join(map(_escaped_character, text))


@cache
def _escaped_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex  # only LaTeX output waits for it

    if character in _UNSAFE_ASCII:
        return _UNSAFE_ASCII[character]
    if character.isspace():
        return " "
    if not _PRINTABLE.fullmatch(character):
        return f"(U+{ord(character):04X})"
    return str(unicode_to_latex(character))


def _cell(text: str, bold: bool) -> str:
    if not (found := _VALUE.fullmatch(text)):
        return rf"\textbf{{{escaped(text)}}}" if bold else escaped(text)
    formula = re.sub(r"\^(\d+)", r"^{\1}", re.sub(r"(?<=\d),(?=\d)", "{,}", found[1]))
    formula = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", formula)
    formula = formula.replace("inf", r"\infty").replace(" [", r"\ [").replace("=", "{=}")
    return (rf"{{\boldmath${formula}$}}" if bold else f"${formula}$") + escaped(found[2] or "")


def _header(name: str) -> str:
    lines = r" \\ ".join(map(escaped, name.splitlines()))
    return rf"\shortstack[r]{{{lines}}}" if "\n" in name else lines


def to_latex(grid: pd.DataFrame, labels: int, bold: pd.DataFrame | None = None) -> str:
    """The first `labels` columns are names. `bold` marks cells among the others."""
    alignment = "l" * labels + "r" * (grid.shape[1] - labels)
    lines = [r"\begin{tabular}{@{}" + alignment + "@{}}", r"\toprule"]
    lines += [" & ".join(map(_header, grid.columns)) + r" \\", r"\midrule"]
    for k, row in enumerate(grid.to_numpy().tolist()):
        marks = [False] * len(row) if bold is None else bold.iloc[k]
        cells = [*map(escaped, row[:labels]), *map(_cell, row[labels:], marks)]
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
