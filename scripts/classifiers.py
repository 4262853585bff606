"""The time and peak memory of one activation in `classify`, beside a plain torch loop, on one core.

Each scores GELU on the setting's problems, in a process of its own, and its best round counts. It
needs a quiet Unix machine, and writes results/classifiers.csv. Run: python scripts/classifiers.py
"""

import math
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch
from publishing import publish
from torch import nn
from torch.optim.swa_utils import update_bn

import minwidth as mw
from minwidth.problem.arrays import Stream
from minwidth_activations.settings import minwidth_settings

SETTING = next(each for each in minwidth_settings() if each.name == "classify")
ROUNDS, BATCH = 2, 64


def batched(problems: int, steps: int) -> float:
    board = mw.score("gelu", setting=SETTING, problems=problems, budget=steps)
    return board.loc["gelu", "digits"]


def convnet() -> nn.Module:
    width, layers = SETTING.options["width"], []
    for channels in (1, width, width):
        norm = nn.BatchNorm1d(width)
        nn.init.constant_(norm.weight, SETTING.options.get("start_scale", 1))
        layers += [nn.Conv1d(channels, width, 5, 2, 2, bias=False), norm, nn.GELU()]
    return nn.Sequential(nn.Unflatten(1, (1, -1)), *layers, nn.Flatten(), nn.Linear(5 * width, 10))


def digits_of_a_loop(problem: int, steps: int) -> float:
    target = mw.targets()[f"patterns-0-{problem}"]
    x, y = map(torch.tensor, target.examples(2**14, Stream.FIT, problem))
    fresh, wanted = map(torch.tensor, target.examples(2**12, Stream.REPORT, problem))
    x, fresh = ((each - x.mean(dim=0)) / x.std(dim=0) for each in (x, fresh))
    torch.manual_seed(problem)
    network, batches = convnet(), list(zip(x.split(BATCH), y.split(BATCH), strict=True))
    optimiser = torch.optim.Adam(
        network.parameters(), SETTING.options["learning_rates"], fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps):
        inputs, classes = batches[step % len(batches)]
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(inputs), classes).backward()
        optimiser.step()
        schedule.step()
    update_bn([x[: 2**11]], network)
    with torch.no_grad():
        return -math.log10(nn.functional.cross_entropy(network.eval()(fresh), wanted) / np.log(10))


def plain_loop(problems: int, steps: int) -> float:
    torch.set_flush_denormal(True)  # as the setting does, or GELU's tail would slow the loop
    return float(np.mean([digits_of_a_loop(problem, steps) for problem in range(problems)]))


def timed(trainer) -> dict[str, float]:
    torch.set_num_threads(1)
    trainer(2, 2)  # imports and other first uses are not timed
    start = time.process_time()
    digits = trainer(SETTING.problems, SETTING.options["budget"])
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": round(seconds, 1), "peak MB": round(peak), "digits": round(digits, 3)}


if __name__ == "__main__":
    trainers = {"classify": batched, "a loop over nn.Sequential": plain_loop}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rounds = pd.DataFrame(
            {"trainer": name, **pool.submit(timed, trainer).result()}
            for _ in range(ROUNDS)
            for name, trainer in trainers.items()
        )
    table = rounds.groupby("trainer", sort=False).min()
    publish(table, "classifiers")
    print(table)
