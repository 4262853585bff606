"""The time and memory to load and plot 1,000 runs whose curves have 1,000 points each.

A new process does that for a results folder, and another for a CSV log of the same curves. It
writes results/curves.csv. Run: python scripts/curves.py
"""

import io
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from publishing import publish

import minwidth as mw
from minwidth.scoring.curves import stored_curves

NAMES, SEEDS, POINTS = ["gelu", "silu", "relu", "tanh"], 250, 1000


def train(activation, seed):
    activation(torch.ones(1))
    steps = np.arange(1, POINTS + 1)
    losses = 1 + steps**-0.3 + np.random.default_rng([seed, ord(activation.name[0])]).random(POINTS)
    return {"loss": losses[-1], "curve": dict(zip(steps, losses, strict=True))}


def write(folder: Path) -> None:
    mw.score(NAMES, setting=train, problems=SEEDS, out=folder / "runs")
    stored_curves(mw.load_results(folder / "runs")).to_csv(folder / "logs.csv", index=False)


def measured(path: Path) -> dict:
    """The memory is the whole process's peak, which includes torch and pandas."""
    plot, load = mw.plot.curves, pd.read_csv if path.suffix else mw.load_results
    start = time.perf_counter()
    plot(load(path)).savefig(io.BytesIO(), format="png")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {"source": path.name, "seconds": round(seconds, 1), "MB": round(peak / 1e6)}


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write, Path(name)).result()
        table = pd.DataFrame(pool.map(measured, [Path(name, "runs"), Path(name, "logs.csv")]))
    publish(table, "curves", index=False)
    print(table.to_string(index=False))
