"""Random bumps, ridges and steps of every width, against their errors in closed form.

The network is x[0], and the target adds one feature to it, so the error is the feature's norm.
It writes results/features.csv. Run: python scripts/features.py
"""

import itertools
import math

import numpy as np
import pandas as pd
import torch
from publishing import publish
from scipy.special import erf

import minwidth as mw

KINDS = [("bump", 1), ("bump", 2), ("step", 1), ("step", 2), ("ridge", 2), ("slanting ridge", 2)]


def feature(kind: str, d_in: int, width: float, seed: int) -> tuple[mw.Target, float]:
    """A target whose feature is about as large as the rest of it, and the true error of x[0]."""
    rng = np.random.default_rng([seed, d_in, round(-math.log10(width))])
    centre, slant = rng.uniform(0.4, 0.6, d_in), rng.uniform(0.05, 0.1) * (kind == "slanting ridge")
    axes = d_in if kind == "bump" else 1

    def shape(x):
        offsets = (x - centre)[:, -axes:] - slant * (x[:, :1] - 0.5)
        if kind == "step":
            return np.abs(offsets[:, 0]) < width / 2
        return np.exp(-((offsets / width) ** 2).sum(axis=1))

    def moment(power: int) -> float:
        if kind == "step":
            return width
        scale, at = width / math.sqrt(power), centre[-axes:]
        return np.prod(scale * math.sqrt(math.pi) / 2 * (erf(at / scale) + erf((1 - at) / scale)))

    height = rng.uniform(0.1, 0.5) / math.sqrt(moment(2))
    mass, energy = height * moment(1), height**2 * moment(2)
    lever = centre[0] - 0.5 if axes == d_in else 0
    variance = 1 / 12 + 2 * mass * lever + energy - mass**2
    target = mw.Target(kind, lambda x: x[:, 0] + height * shape(x), d_in, 1)
    return target, math.sqrt(energy / variance)


class FirstInput(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, :1]


def measured(kind: str, d_in: int, width: float, seed: int) -> dict[str, object]:
    target, truth = feature(kind, d_in, width, seed)
    found = mw.measure(FirstInput(), target, seed=seed)
    case = {"kind": kind, "d_in": d_in, "width": width, "seed": seed, "truth": truth}
    return {**case, "error": found.error, "error_se": found.error_se}


if __name__ == "__main__":
    cases = itertools.product(KINDS, 10.0 ** -np.arange(1, 7), range(20, 50))
    table = pd.DataFrame(measured(*kind, width, seed) for kind, width, seed in cases)
    publish(table, "features", index=False, float_format="%.7g")
