"""What goes into a paper: a study's tables, its figure with a caption, and its methods."""

import io
from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from minwidth.report.tables.formats import to_csv
from minwidth.report.tables.studies import render_study
from minwidth.studies.contest import Contest
from minwidth.studies.sweep import jumps

_SWEEP = [
    *["setting", "activation", "delta", "delta_low", "delta_high", "problems", "reason"],
    *["centre", "unit", "value", "height"],
]


def paper_files(table: pd.DataFrame, contests: Sequence[Contest], methods: str) -> dict[str, bytes]:
    """The content of each file, under its name."""
    from minwidth.report.plot.study import StudyFigure  # pyplot is slow to import

    activations = contests[0].activations
    forms = {name: form for contest in contests for name, form in contest.forms().items()}
    jumping = jumps([activations[name] for name in contests[0].candidates], forms)
    sweep = _sweep(contests)
    figure, pdf = StudyFigure(table, sweep, activations, forms, jumping), io.BytesIO()
    figure.drawn().savefig(pdf, format="pdf", metadata={"CreationDate": None})
    texts = {
        "study.csv": to_csv(table),
        "sweep.csv": to_csv(sweep),
        "table.md": render_study(table, "markdown") + "\n",
        "table.tex": render_study(table, "latex") + "\n",
        "methods.txt": methods + "\n",
        "caption.txt": figure.caption() + "\n",
    }
    return {"figure.pdf": pdf.getvalue(), **{name: text.encode() for name, text in texts.items()}}


def _sweep(contests: Sequence[Contest]) -> pd.DataFrame:
    lines = []
    for contest in contests:
        constants = {name: asdict(form) for name, form in contest.forms().items()}
        lines += [line | constants.get(line["activation"], {}) for line in contest.sweep()]
    return pd.DataFrame(lines, columns=_SWEEP)
