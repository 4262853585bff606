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
import torch

import minwidth as mw

ROOT = Path(__file__).parents[1]


def train(activation, seed):
    """It does next to nothing, but leaves a model of 16 MB in a cycle of references."""
    model = torch.nn.Sequential(activation.layer())
    model.ballast, model.cycle = torch.ones(2**22), [model]
    return model(torch.randn(1))


def scored(runs: int) -> tuple[float, float]:
    """The seconds of a score of so many runs, with a folder, and the process's peak in MB."""
    score = mw.score  # names load on first use, and that is no part of a score
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        score("relu", setting=train, problems=runs // 2, out=folder)
        seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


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
    (few_s, few_mb), (many_s, many_mb) = (in_a_new_process(scored, runs) for runs in (10, 1000))
    (eager,), (first, second) = (in_a_new_process(language_model, each) for each in (False, True))
    figures = {
        "the first score of a process, with 10 empty runs, s": few_s,
        "each further run, s": (many_s - few_s) / 990,
        "peak memory with 10 runs, MB": few_mb,
        "peak memory with 1,000 runs, MB": many_mb,
        "the language model's default run, s": eager,
        "the same under torch.compile, with compiling, s": first,
        "a second run under torch.compile, s": second,
    }
    table = pd.Series(figures, name="value").rename_axis("what")
    table.to_csv(ROOT / "results/overhead.csv", float_format="%.3g")
    print(table)
