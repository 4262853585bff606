"""The rate and the start's scale that suit GELU in each classifier, on problems that no score uses.

The settings take the best pair for every activation. It resumes from .cases, and writes GELU's
digits at each pair to results/validation/recipes.csv. Run: python scripts/recipes.py
"""

import itertools
from dataclasses import replace
from pathlib import Path

import pandas as pd
from publishing import publish

import minwidth as mw
from minwidth_activations.settings import minwidth_settings

ROOT, SEED = Path(__file__).parents[1], 100
#: Each setting's number of problems, its rates and its scales.
GRIDS = {
    "classify": (20, [0.005, 0.01, 0.02, 0.04], [0.5, 1.0, 2.0]),
    "residual": (30, [0.0032, 0.005, 0.008], [1.0, 1.6, 2.5, 4.0]),
}


def tried(setting: mw.Setting) -> pd.DataFrame:
    (problems, rates, scales), rows = GRIDS[setting.name], []
    for rate, scale in itertools.product(rates, scales):
        options = {**setting.options, "learning_rates": rate, "start_scale": scale}
        out = ROOT / ".cases/recipes" / f"{setting.name}-{rate}-{scale}"
        board = mw.score(
            "gelu", setting=replace(setting, options=options), problems=problems, seed=SEED, out=out
        )
        rows.append([setting.name, rate, scale, board.loc["gelu", "digits"]])
    table = pd.DataFrame(rows, columns=["setting", "rate", "start_scale", "digits"])
    return table.assign(best=table["digits"] == table["digits"].max())


if __name__ == "__main__":
    settings = {each.name: each for each in minwidth_settings()}
    table = pd.concat(tried(settings[name]) for name in GRIDS)
    publish(table.round(4), "validation/recipes", index=False)
    print(table[table["best"]])
