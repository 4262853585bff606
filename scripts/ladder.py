"""Whether a lead lasts in a language model, from 500 to 8,000 steps.

The model of plugins/language_model.py learns Python's standard library. On each rung each function
gets its own rate, from seeds that do not confirm. A study would tune in the same way, but confirms
only its winner. It needs plugins/torch_activations and resumes from .cases. It writes every run to
results/validation/ladder.csv. Run: python scripts/ladder.py [WORKERS]
"""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import torch
from publishing import publish
from torch.nn import functional

import minwidth as mw
from minwidth.plugins.catalogue import Catalogue

ROOT = Path(__file__).parents[1]
CASES = ROOT / ".cases/ladder"
TRAIN = Catalogue().setting(f"{ROOT}/plugins/language_model.py:SETTING").method
RUNGS = [500, 2000, 8000]
#: The seed of the scores that choose a rate, and their runs. Those that confirm have the seed 0.
TUNING_SEED, TUNING_RUNS, CONFIRMING_RUNS = 100, 2, 4
FIRST_RATE = 0.016
KEPT = ["activation", "steps", "stage", "rate", "seed", "loss", "commit", "cpu"]
#: What the report says of the runs.
ABOUT = {
    "setting": "language_model",
    "unit": "nats",
    "data": "a small GPT over bytes, trained on Python's standard library",
}


def train(activation: mw.Activation, seed: int, steps: int, rate: float) -> float:
    # Subnormal numbers in an activation's tails would slow a CPU by a third.
    torch.set_flush_denormal(True)
    return TRAIN(activation, seed, steps=steps, rate=rate)["loss"]


def winner_of_residual() -> mw.Activation:
    """It is Huber's function up to 5. The published code's masks make a run four times as long."""
    name = pd.read_csv(ROOT / "results/study/study.csv", index_col=0)["activation"]["residual"]
    quick = mw.Activation(
        "bounded_bifiring",
        lambda z: functional.huber_loss(z, torch.zeros_like(z), reduction="none").clamp(max=5),
    )
    z = torch.linspace(-8, 8, 1001)
    torch.testing.assert_close(quick(z), mw.activations()[name](z), msg=f"{name} has won instead")
    return quick


def runs(activation, steps: int, rate: float, count: int, seed: int, pool) -> pd.DataFrame:
    out = CASES / f"{getattr(activation, 'name', activation)} {steps} {rate} {seed}"
    choices = {"options": {"steps": steps, "rate": rate}, "problems": count, "seed": seed}
    try:
        # Each call would repeat one of its few runs, and so add a third to the time.
        where = {"out": out, "executor": pool, "repeats": False, "progress": True}
        mw.score(activation, activation, setting=train, **choices, **where)
    except mw.InputError:  # each function is its own baseline here, and may diverge
        if not set(mw.load_results(out)["status"]) <= {"ok", "diverged"}:
            raise
    return mw.load_results(out).assign(stage="tuning" if seed else "confirming")


def tuned(activation, steps: int, start: float, pool) -> tuple[float, pd.DataFrame]:
    """The best rate and the runs that chose it. The grid doubles, and grows to enclose the best.

    A longer run wants no higher rate, so above the lowest rung the grid only grows downwards.
    """
    highest = math.inf if steps == RUNGS[0] else start
    tried: dict[float, pd.DataFrame] = {}
    wanted = [start / 2, start]
    while wanted:
        for rate in wanted:
            tried[rate] = runs(activation, steps, rate, TUNING_RUNS, TUNING_SEED, pool)
        best = min(tried, key=lambda rate: tried[rate]["loss"].fillna(math.inf).mean())
        wanted = [rate for rate in (best / 2, best * 2) if rate not in tried and rate <= highest]
    return best, pd.concat(tried.values())


if __name__ == "__main__":
    workers = int(sys.argv[1]) if sys.argv[1:] else 1
    # One pool serves all the scores, as a new worker takes as long to start as a short run.
    pool = ProcessPoolExecutor(workers, get_context("spawn"), torch.set_num_threads, (1,))
    wave = mw.Activation("z_cos_z", lambda z: z * z.cos())
    rates, parts = (
        dict.fromkeys(["gelu", "swiglu", "relu2", wave, winner_of_residual()], FIRST_RATE),
        [],
    )
    for steps in RUNGS:
        for each in rates:
            rates[each], tuning = tuned(each, steps, rates[each], pool)
            parts += [tuning, runs(each, steps, rates[each], CONFIRMING_RUNS, 0, pool)]
    table = pd.concat(parts).sort_values(["steps", "stage", "activation", "rate", "seed"])
    publish(table[KEPT].assign(**ABOUT), "validation/ladder", index=False, float_format="%.6g")
