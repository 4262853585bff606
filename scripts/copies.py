"""Whether a·σ(b·z + c) + d ties with σ: in a score of each setting, and as a study's sweep.

a and b have sizes from 0.01 to 100, and c and d lie within ±5. It resumes from .cases, and writes
to results/validation. Run: python scripts/copies.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from publishing import publish

import minwidth as mw

ROOT = Path(__file__).parents[1]
CASES = ROOT / ".cases"
#: Only these promise that a copy ties.
IN_STANDARD_FORM = ["narrow", "wide", "signals"]


def copy_of(sigma: mw.Activation, name: str, rng: np.random.Generator) -> mw.Activation:
    a, b = (10 ** rng.uniform(-2, 2, 2) * rng.choice([-1, 1], 2)).tolist()
    c, d = rng.uniform(-5, 5, 2).tolist()
    params = {"a": a, "b": b, "c": c, "d": d}
    return mw.Activation(name, lambda z: a * sigma(b * z + c) + d, params=params)


def pairs() -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for name in ("gelu", "sin", "tanh", "relu"):
        copy = copy_of(mw.activations()[name], f"copy of {name}", rng)
        for setting in IN_STANDARD_FORM:
            board = mw.score(copy, name, setting=setting, out=CASES / "leaderboard" / setting)
            found = board.loc[copy.name, ["delta", "delta_se", "verdict"]]
            rows.append({"setting": setting, "activation": name, **copy.params, **found})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    publish(pairs(), "validation/copies", index=False, float_format="%.4g")
    rng = np.random.default_rng(1)
    sweep = [copy_of(mw.activations()["gelu"], f"copy {k}", rng) for k in range(20)]
    table = mw.study(sweep, settings=IN_STANDARD_FORM, out=CASES / "copies")
    publish(table, "validation/study_of_copies", index=False, float_format="%.4g")
