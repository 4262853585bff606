"""Every kind of table goes through pdflatex, with names that LaTeX would not take as they are."""

import shutil
import subprocess

import pandas as pd
import pytest

import minwidth as mw
from minwidth.report.tables.formats import escaped
from minwidth.report.tables.listing import listing
from minwidth.report.tables.studies import with_captions
from support import ROOT

AWKWARD = {"relu": "[λ-φ₁]² 50% $a_b^c$", "sin": "*中ж\\{&#~|<ą😀"}


def test_greek_and_lowered_digits_become_mathematics_and_the_rest_a_code_point():
    assert escaped("λφ₁") == r"\ensuremath{\lambda}\ensuremath{\varphi}\ensuremath{_1}"
    assert escaped("中ж") == "(U+4E2D)(U+0436)"


def every_kind_of_table(results):
    def renamed(rows):
        return rows.assign(activation=rows["activation"].replace(AWKWARD))

    scored = mw.load_results(ROOT / "results/leaderboard/signals")
    board = mw.scoreboard(renamed(scored[scored["activation"].isin(["gelu", *AWKWARD])]))
    study = renamed(pd.read_csv(ROOT / "tests/frozen/study-32b3320/study.csv"))
    costs = mw.cost(list(AWKWARD), size=64, rounds=1).rename(index=AWKWARD)
    further = study.assign(
        baseline_digits=1.0, cost_ratio=2.0, rate=1e-5, gain=4.0, recipe_delta=0.1
    )
    further = further.assign(baseline_rate=0.1, baseline_gain=1.0, recipe_low=0.0, recipe_high=0.2)
    further = further.assign(candidates=2, reason="it is not shown to beat 4·gelu(z)")
    joined = pd.concat({"λ": board, "two": board}, names=["setting"])
    for table in (board, joined, study, further.assign(verdict="worse"), costs, renamed(results)):
        yield mw.render(table, format="latex")
    yield with_captions(further.assign(unit="digits", verdict="worse"), "latex")
    yield mw.render(renamed(results), "error", "gelu", format="latex")
    yield mw.render(renamed(results), format="latex", ranking=True)
    for kind in ("targets", "methods", "settings", "suites"):
        yield listing(kind, [], "latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_kind_of_table_and_every_character_compiles_with_booktabs_alone(table, write):
    lines = (map(chr, range(first, first + 16)) for first in range(0, 0x2400, 16))
    body = "\n\n".join([*every_kind_of_table(table), *(escaped("".join(k)) for k in lines)])
    assert [line for line in body.splitlines() if not line.isascii() and line[0] != "%"] == []
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    file = write("tables.tex", f"{preamble}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", file.name]
    done = subprocess.run(command, cwd=file.parent, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in file.with_suffix(".log").read_bytes()
