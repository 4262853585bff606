"""What a fit keeps in float32, and under noise on its weights.

Standard problems of a seed that no published score or tuning uses, at depth 6 and 1,000 steps.
Errors come from plain torch modules on 4,096 uniform points. Noise multiplies each weight and
bias by 1 + noise·N(0, 1). It writes results/sturdiness.csv. Run: python scripts/sturdiness.py
"""

import copy

import numpy as np
import pandas as pd
import torch
from publishing import publish

import minwidth as mw
from minwidth_activations.problems import minwidth_problems

PROBLEMS, SEED, ACTIVATIONS = 100, 11, ("gelu", "tanh", "sin")


def digits(model: torch.nn.Module, target: mw.Target, noise: float = 0.0) -> float:
    model, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for tensor in model.parameters():
        tensor *= 1 + noise * torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)
    x = np.random.default_rng(0).random((4096, target.d_in))
    y, found = target(x), model(torch.tensor(x).to(tensor.dtype)).numpy()
    error = np.linalg.norm(found - y) / np.linalg.norm(y - y.mean(axis=0))
    return float(np.clip(-np.log10(error), 0, 6)) if np.isfinite(error) else 0.0


def fitted(target: mw.Target, name: str, seed: int, dtype: str) -> torch.nn.Module:
    try:
        return mw.fit(target, name, dtype=dtype, depth=6, budget=1000, seed=seed).to_sequential()
    except mw.ToleranceMissed as miss:
        return miss.network.to_sequential()


def row(name: str, number: int, seed: int = SEED) -> dict:
    families = minwidth_problems()
    target = families[number % len(families)].problem(seed, number // len(families))
    double, single = (fitted(target, name, number, dtype) for dtype in ("float64", "float32"))
    return {
        "activation": name,
        "problem": target.name,
        "float64": digits(double, target),
        "float32": digits(single, target),
        "noise 1e-5": digits(double, target, 1e-5),
        "noise 1e-3": digits(double, target, 1e-3),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = pd.DataFrame(row(name, k) for name in ACTIVATIONS for k in range(PROBLEMS))
    publish(table.round(3), "sturdiness", index=False)
    print(table.groupby("activation").mean(numeric_only=True).round(2))
