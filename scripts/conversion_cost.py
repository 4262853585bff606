"""What `mw.convert` costs, against its aims: 15 forward passes, and memory for two models.

`passes` counts calls of the model, and `time` is in forward passes of the original over the same
inputs. `models` is the original plus all the memory that converting adds, in units of its weights.
Run it on a quiet Linux machine: python scripts/conversion_cost.py
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import psutil
import torch
from conversions import MODELS

import minwidth as mw

ACTIVATIONS, BATCHES = ["gelu", "elu", "leaky_relu", "abs"], 8


def cost(name, activation):
    torch.set_num_threads(1)
    model, batches = MODELS[name](name)
    convert, found, batches = mw.convert, mw.activations()[activation], batches[:BATCHES]
    with torch.no_grad():
        for _ in range(2):  # the first pass reads the weights from disk
            start = time.process_time()
            for batch in batches:
                model(**batch)
            forward = time.process_time() - start
    calls = []
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    before, start = psutil.Process().memory_info().rss, time.process_time()
    convert(model, found, batches)
    seconds = time.process_time() - start
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    weights = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
    figures = {"passes": len(calls) / BATCHES, "time": seconds / forward}
    return {"model": name, "activation": activation, **figures, "models": 1 + added / weights}


if __name__ == "__main__":
    # A process has one peak of memory, so each case gets a process of its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        cases = [pool.submit(cost, name, each) for name in MODELS for each in ACTIVATIONS]
        print(pd.DataFrame(case.result() for case in cases).round(2).to_string(index=False))
