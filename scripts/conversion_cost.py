"""What it costs to convert two language models to ReLU at 0.01, and to run the copies.

`passes` counts the model's runs over all the inputs. A `memory` is the most that a pass without
gradients allocates, in MB. A ratio is the copy's time for 128 tokens over the original's.
It writes results/conversion_cost.csv. Run it on a quiet machine: python scripts/conversion_cost.py
"""

import statistics
import time
from itertools import accumulate
from unittest import mock

import pandas as pd
import torch
from conversion_sums import LANGUAGE_MODELS, TOLERANCE
from publishing import publish

import minwidth as mw
from minwidth.paper.conversion import layers

ROUNDS = 9


def conversion_of(model, batches, old):
    """The copy, and what it took to make it."""
    runs, fits, fitted = [], [], layers.fitted

    def timed_fit(*arguments):
        start = time.process_time()
        terms = fitted(*arguments)
        fits.append(time.process_time() - start)
        return terms

    counting = model.register_forward_pre_hook(lambda *_: runs.append(1))
    with counting, mock.patch.object(layers, "fitted", timed_fit):
        start = time.process_time()
        converted = mw.convert(model, "relu", batches, TOLERANCE, old)
        seconds = time.process_time() - start
    converted._forward_pre_hooks.clear()  # it has a copy of the hook
    figures = {"width": converted.conversion.width, "passes": len(runs) / len(batches)}
    return converted, {**figures, "fit_s": sum(fits), "convert_s": seconds}


def of_width(width, model, batches, old):
    short = [{**batch, "input_ids": batch["input_ids"][:, :32]} for batch in batches[:2]]
    try:
        return mw.convert(model, "relu", short, 1e-9, old, max_width=width)
    except mw.ToleranceMissed as missed:
        return missed.network


@torch.no_grad()
def memory(model, batch):
    """The logits are left out, since they would dwarf all else."""
    with torch.profiler.profile(profile_memory=True) as profile:
        model.base_model(**batch)
    events = sorted(profile.events(), key=lambda event: event.time_range.start)
    return max(accumulate(event.self_cpu_memory_usage for event in events)) / 1e6


@torch.no_grad()
def ratio(converted, model, batch):
    """The median of rounds in which the two take turns, after one that compiles them."""

    def seconds(each):
        start = time.process_time()
        each(**batch)
        return time.process_time() - start

    return statistics.median([seconds(converted) / seconds(model) for _ in range(1 + ROUNDS)][1:])


def cost(name):
    load, old = LANGUAGE_MODELS[name]
    model, batches, (fresh, *_) = load(name)
    converted, row = conversion_of(model, batches, old)
    row["original_memory"] = memory(model, fresh)
    for width in (2, 32):
        row[f"memory_at_{width}"] = memory(of_width(width, model, batches, old), fresh)
    row["eager_ratio"] = ratio(converted, model, fresh)
    torch.compiler.reset()
    compiled = (torch.compile(each, fullgraph=True) for each in (converted, model))
    return {"model": name, **row, "compiled_ratio": ratio(*compiled, fresh)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = pd.DataFrame(map(cost, LANGUAGE_MODELS))
    publish(table, "conversion_cost", index=False, float_format="%.3g")
    print(table.round(2).to_string(index=False))
