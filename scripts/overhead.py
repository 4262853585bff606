"""What the core adds to a user's training, and how long the language model's default run takes.

It needs a quiet Linux machine, and writes results/overhead.csv. Run: python scripts/overhead.py
"""

import resource
import runpy
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil
import torch
from publishing import publish

import minwidth as mw

ROOT = Path(__file__).parents[1]


def train(activation, seed):
    """It does next to nothing, but leaves a model of 16 MB in a cycle of references."""
    model = torch.nn.Sequential(activation.layer())
    model.ballast, model.cycle = torch.ones(2**22), [model]
    return {"loss": model(torch.randn(1)), "resident": psutil.Process().memory_info().rss / 2**20}


def scored(runs: int) -> tuple[float, float, float]:
    """The seconds of a score of so many runs, and its MB in the last run and at the peak."""
    score = mw.score  # names load on first use, and that is no part of a score
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        score("relu", setting=train, problems=runs // 2, out=folder)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return seconds, mw.load_results(folder).sort_values("time")["resident"].iloc[-1], peak


def language_model(compiled: bool) -> list[float]:
    """The seconds of two runs. Only the first pays for compiling."""
    torch.set_num_threads(1)
    run, times = runpy.run_path(str(ROOT / "plugins/language_model.py"))["train"], []
    for seed in range(1 + compiled):
        start = time.perf_counter()
        run(mw.activations()["gelu"], seed, compiled=compiled)
        times.append(time.perf_counter() - start)
    return times


def in_a_new_process(work, argument):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, argument).result()


if __name__ == "__main__":
    few, many = (in_a_new_process(scored, runs) for runs in (10, 1000))
    (eager,), (first, second) = (in_a_new_process(language_model, each) for each in (False, True))
    figures = {
        "the first score of a process, with 10 empty runs, s": few[0],
        "each further run, s": (many[0] - few[0]) / 990,
        "memory in the 10th run, MB": few[1],
        "memory in the 1,000th run, MB": many[1],
        "peak memory with the table of 10 runs, MB": few[2],
        "peak memory with the table of 1,000 runs, MB": many[2],
        "the language model's default run, s": eager,
        "the same under torch.compile, with compiling, s": first,
        "a second run under torch.compile, s": second,
    }
    table = pd.Series(figures, name="value").rename_axis("what")
    publish(table.to_frame(), "overhead", float_format="%.3g")
    print(table)
