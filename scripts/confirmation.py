"""Whether the best functions of `residual` also lead in a real language model, and for how long.

The model of plugins/language_model.py learns Python's manual, from Debian's package python3.11-doc.
Each function gets its own rate, from seeds that do not confirm. The best two then train four times
as long. It needs plugins/torch_activations and resumes from .cases. It writes every run to
results/validation/language_model.csv. Run: python scripts/confirmation.py [WORKERS]
"""

import sys
from pathlib import Path

import pandas as pd
from torch.nn.functional import gelu

import minwidth as mw

ROOT = Path(__file__).parents[1]
CASES, MODEL = ROOT / ".cases/language_model", ROOT / "plugins/language_model.py"
MANUAL, TEXT = Path("/usr/share/doc/python3.11/html/_sources"), CASES / "manual.txt"
#: The seed of the scores that choose a rate. Those that confirm have the seed 0.
TUNING_SEED = 100
#: The steps of a run and the seeds that confirm: first by default, and then at four times the cost.
SHORT, LONG = (2000, 6), (8000, 5)
RATES = [0.004, 0.008, 0.016]
#: Two rescaled GELUs that won in the classifiers before their recipes were tuned.
CONTROLS = [
    mw.Activation("gelu(2z)", lambda z: gelu(2 * z)),
    mw.Activation("4 gelu(z)", lambda z: 4 * gelu(z)),
]
KEPT = ["activation", "steps", "stage", "rate", "seed", "loss", "commit", "cpu"]


def write_text() -> None:
    if not (files := sorted(MANUAL.rglob("*.rst.txt"))):
        sys.exit("Python's manual is missing: apt-get install python3.11-doc")
    CASES.mkdir(parents=True, exist_ok=True)
    TEXT.write_bytes(b"".join(file.read_bytes() for file in files))


def runs(activation, steps: int, rate: float, count: int, seed: int, workers) -> pd.DataFrame:
    name = getattr(activation, "name", activation)
    out = CASES / f"{name} {steps} {rate} {seed}"
    options = {"text": str(TEXT), "steps": steps, "rate": rate}
    where = {"plugins": MODEL, "out": out, "workers": workers, "progress": True}
    try:
        mw.score(
            activation,
            activation,
            setting="language_model",
            options=options,
            problems=count,
            seed=seed,
            **where,
        )
    except mw.InputError:  # each function is its own baseline here, and may diverge
        if not set(mw.load_results(out)["status"]) <= {"ok", "diverged"}:
            raise
    return mw.load_results(out).assign(stage="tuning" if seed else "confirming")


def tuned_runs(activation, size: tuple[int, int], rates: list[float], workers) -> pd.DataFrame:
    """Two seeds at each rate, and fresh ones at the best. A grid of three grows to enclose it."""
    steps, count = size
    tried, waiting = {}, list(rates)
    while waiting:
        rate = waiting.pop()
        tried[rate] = runs(activation, steps, rate, 2, TUNING_SEED, workers)
        best = min(tried, key=lambda each: tried[each]["loss"].fillna(float("inf")).mean())
        if not waiting and len(rates) > 2:
            waiting = [each for each in (best / 2, best * 2) if each not in tried]
    return pd.concat([*tried.values(), runs(activation, steps, best, count, 0, workers)])


def best_of_residual(count: int = 5) -> list[str]:
    """The highest of the leaderboard that are functions, and no gates."""
    board = mw.scoreboard(mw.load_results(ROOT / "results/leaderboard/residual"))
    return [name for name in board.index if name in mw.activations()][:count]


if __name__ == "__main__":
    workers = int(sys.argv[1]) if sys.argv[1:] else None
    write_text()
    names = list(dict.fromkeys(["gelu", *best_of_residual(), "swiglu", "relu2"]))
    short = pd.concat(tuned_runs(each, SHORT, RATES, workers) for each in [*names, *CONTROLS])
    confirmed = short.query("stage == 'confirming' and activation in @names")
    board = mw.scoreboard(confirmed[["activation", "seed", "loss"]])
    rates = confirmed.groupby("activation")["rate"].first()
    # A longer run wants the same rate or a lower one.
    longer = [
        tuned_runs(name, LONG, [rates[name], rates[name] / 2], workers)
        for name in ["gelu", *board.index.drop("gelu")[:2]]
    ]
    table = pd.concat([short, *longer]).sort_values(
        ["steps", "stage", "activation", "rate", "seed"]
    )
    path = ROOT / "results/validation/language_model.csv"
    table[KEPT].to_csv(path, index=False, float_format="%.6g")
