"""The least error that a language model's conversion reaches at each `max_width`.

It writes results/conversion_widths.csv and its picture, and resumes from .cases.
Run: python scripts/conversion_widths.py
"""

from functools import partial

import pandas as pd
import torch
from conversion_sums import ACTIVATIONS, MODELS, TOLERANCE
from conversions import ROOT, finish, resumed

import minwidth as mw

MODEL, WIDTHS = "HuggingFaceTB/SmolLM2-135M-Instruct", [1, 2, 4, 8, 16, 32, 64]
#: No sum meets this, so each takes all the copies that help.
OUT_OF_REACH = 1e-9


def rows_at(width, model, batches, old):
    table = mw.conversion_table(model, ACTIVATIONS, batches, OUT_OF_REACH, old, max_width=width)
    return table.assign(max_width=width)


def draw(rows):
    """A full marker meets the tolerance of the published table."""
    status = (rows["error"] <= TOLERANCE).map({True: "ok", False: "missed"})
    figure = mw.plot.conversions(rows.assign(status=status))
    figure.savefig(ROOT / "docs/images/conversion.png", dpi=170)


if __name__ == "__main__":
    torch.set_num_threads(1)
    load, old = MODELS[MODEL]
    model, batches, _ = load(MODEL)
    rows = pd.concat(
        resumed("conversion_widths", str(width), partial(rows_at, width, model, batches[:4], old))
        for width in WIDTHS
    )
    finish("conversion_widths", rows.assign(model=MODEL))
    draw(rows)
