"""How writing, running and loading scale. On a quiet machine: python scripts/scale.py"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import minwidth as mw
from minwidth.network.threads import one_thread
from minwidth.paper.construction.blueprint.strips import gap_share
from minwidth.paper.construction.planning.choice import FIRST_BUDGET, choose_layout
from minwidth.paper.construction.substitution import substitute
from minwidth.problem.task import Task
from minwidth.runner.results.cases import from_json, to_json
from minwidth.runner.results.store import Store


def seconds(run: Callable[[], object], repeats: int = 3) -> float:
    """The least time of a few."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(run: Callable[[], object]) -> float:
    """The peak of what Python and numpy allocate."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def writing(name: str, tolerance: float) -> dict[str, Any]:
    """Plan and write a GELU network at one level, less the time spent in the target."""
    target, spent, owns = mw.targets()[name], [], []

    def timed(x: Any) -> Any:
        start = time.perf_counter()
        values = target.f(x)
        spent.append(time.perf_counter() - start)
        return values

    task = Task(replace(target, f=timed), tolerance)
    layout, share = choose_layout(task), gap_share(tolerance, task.p, task.epsilon)

    def write() -> mw.Network:
        blueprint = layout.build(FIRST_BUDGET * tolerance, share)
        chains = partial(mw.Rescale(), 50)
        stack = substitute(blueprint, chains, chains, task.dtype)
        return mw.Network(stack, mw.activations()["gelu"])

    for _ in range(3):
        spent.clear()
        owns.append(seconds(write, repeats=1) - sum(spent))
    net, x = write(), torch.rand(40_960, 2, dtype=torch.float64)
    row = {"target": name, "depth": net.depth, "write, s": min(owns), "write, MB": megabytes(write)}
    for count in (4096, 40_960) if name == "franke" else ():
        row[f"run {count}, s"] = seconds(partial(net, x[:count]), repeats=2)
        row[f"run {count}, MB"] = megabytes(partial(net, x[:count]))
    return row


def loading_seconds(count: int = 10_000) -> float:
    """The worst case: a file for every row, and the table besides."""
    with tempfile.TemporaryDirectory() as folder:
        mw.run("relu", "runge", out=folder)
        (row,) = from_json(next(Path(folder).glob("cases/*.json")).read_bytes())
        for k in range(count - 1):
            Path(folder, f"cases/{k}.json").write_bytes(to_json([row | {"case_id": str(k)}]))
        Store(folder).consolidate()
        return seconds(lambda: mw.load_results(folder))


if __name__ == "__main__":
    tasks = [
        ("franke", 6.3e-4),
        ("franke", 1.35e-4),
        ("complex_square", 6e-3),
        ("complex_square", 1.9e-3),
    ]
    with one_thread():
        print(pd.DataFrame([writing(*task) for task in tasks]).round(2).to_string(index=False))
        print(f"10,000 rows load in {loading_seconds():.2f} s")
