"""Whether the best functions of `residual` also lead in a real language model, and for how long.

The model of plugins/language_model.py learns Python's manual, from Debian's package python3.11-doc.
Each function gets its own rate, from seeds that do not confirm. The best two then train four times
as long. It needs plugins/torch_activations and resumes from .cases. It writes every run to
results/validation/language_model.csv. Run: python scripts/confirmation.py [WORKERS]
"""

import math
import sys
from pathlib import Path

import pandas as pd
from winners import best_of

import minwidth as mw

ROOT = Path(__file__).parents[1]
CASES, MODEL = ROOT / ".cases/language_model", ROOT / "plugins/language_model.py"
MANUAL, TEXT = Path("/usr/share/doc/python3.11/html/_sources"), CASES / "manual.txt"
#: The seed of the scores that choose a rate. Those that confirm have the seed 0.
TUNING_SEED = 100
#: The steps of a run and the seeds that confirm: first by default, and then at four times the cost.
SHORT, LONG = (2000, 6), (8000, 5)
RATES = [0.004, 0.008, 0.016]
KEPT = ["activation", "steps", "stage", "rate", "seed", "loss", "commit", "cpu"]


def write_text() -> None:
    if not (files := sorted(MANUAL.rglob("*.rst.txt"))):
        sys.exit("Python's manual is missing: apt-get install python3.11-doc")
    CASES.mkdir(parents=True, exist_ok=True)
    TEXT.write_bytes(b"".join(file.read_bytes() for file in files))


def runs(name: str, steps: int, rate: float, count: int, seed: int, workers) -> pd.DataFrame:
    out, options = CASES / f"{name} {steps} {rate} {seed}", {"text": str(TEXT), "steps": steps}
    where = {"plugins": MODEL, "out": out, "workers": workers, "progress": True}
    choices = {"options": {**options, "rate": rate}, "problems": count, "seed": seed}
    try:
        mw.score(name, name, setting="language_model", **choices, **where)
    except mw.InputError:  # each function is its own baseline here, and may diverge
        if not set(mw.load_results(out)["status"]) <= {"ok", "diverged"}:
            raise
    return mw.load_results(out).assign(stage="tuning" if seed else "confirming")


def best_rate(tuning: pd.DataFrame) -> float:
    return float(tuning["loss"].fillna(math.inf).groupby(tuning["rate"]).mean().idxmin())


def short_runs(name: str, workers) -> pd.DataFrame:
    """Two seeds at each rate, of a grid that grows to enclose the best, and fresh ones at that."""
    (steps, count), rates = SHORT, set(RATES)
    while True:
        tuning = pd.concat(runs(name, steps, rate, 2, TUNING_SEED, workers) for rate in rates)
        best = best_rate(tuning)
        if {best / 2, best * 2} <= rates:
            return pd.concat([tuning, runs(name, steps, best, count, 0, workers)])
        rates |= {best / 2, best * 2}


def long_runs(rates: dict[str, float], workers) -> pd.DataFrame:
    """A longer run may want a lower rate. If half of its own suits GELU better, all get half."""
    (steps, count), own = LONG, rates["gelu"]
    tuning = pd.concat(
        runs("gelu", steps, rate, 2, TUNING_SEED, workers) for rate in (own, own / 2)
    )
    factor = best_rate(tuning) / own
    confirming = (runs(name, steps, factor * rates[name], count, 0, workers) for name in rates)
    return pd.concat([tuning, *confirming])


if __name__ == "__main__":
    workers = int(sys.argv[1]) if sys.argv[1:] else None
    write_text()
    names = list(dict.fromkeys(["gelu", *best_of("residual"), "swiglu", "relu2"]))
    short = pd.concat(short_runs(name, workers) for name in names)
    confirmed = short.query("stage == 'confirming'")
    board = mw.scoreboard(confirmed[["activation", "seed", "loss"]])
    rates = confirmed.groupby("activation")["rate"].first()
    long = long_runs(rates[["gelu", *board.index.drop("gelu")[:2]]].to_dict(), workers)
    table = pd.concat([short, long]).sort_values(["steps", "stage", "activation", "rate", "seed"])
    path = ROOT / "results/validation/language_model.csv"
    table[KEPT].to_csv(path, index=False, float_format="%.6g")
