"""Whether scale alone can win in a classifier: a·gelu(b·z) against GELU, for a and b from ¼ to 4.

Each copy is scored alone, so that no correction for the others widens its interval. It resumes from
.cases, and writes results/validation/rescalings.csv. Run: python scripts/rescalings.py
"""

import itertools
from pathlib import Path

import pandas as pd
from publishing import publish
from torch.nn import functional

import minwidth as mw

ROOT = Path(__file__).parents[1]
SETTINGS, FACTORS = ("residual", "classify"), (0.25, 0.5, 1, 2, 4)


def judged(setting: str, a: float, b: float) -> dict[str, object]:
    copy = mw.Activation(f"gelu_{a}_{b}", lambda z: a * functional.gelu(b * z))
    board = mw.score(copy, setting=setting, out=ROOT / ".cases/rescalings" / setting)
    found = board.loc[copy.name, ["delta", "delta_low", "delta_high", "verdict"]]
    return {"setting": setting, "a": a, "b": b, **found}


if __name__ == "__main__":
    pairs = [pair for pair in itertools.product(FACTORS, FACTORS) if pair != (1, 1)]
    table = pd.DataFrame(judged(setting, *pair) for setting in SETTINGS for pair in pairs)
    publish(table.round(4), "validation/rescalings", index=False)
    print(table.groupby("setting")["verdict"].value_counts())
