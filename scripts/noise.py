"""How much noise on its weights a network stands: Franke at 0.03, with GELU and with ReLU.

Each weight and bias is multiplied by 1 + noise·N(0, 1), in five draws.
It writes results/noise.csv. Run: python scripts/noise.py
"""

import copy

import numpy as np
import pandas as pd
import torch
from publishing import publish

import minwidth as mw


def disturbed(net: mw.Network, noise: float, seed: int) -> float:
    net, generator = copy.deepcopy(net), torch.Generator().manual_seed(seed)
    for tensor in net.parameters():
        tensor *= 1 + noise * torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)
    return mw.measure(net, "franke").error


if __name__ == "__main__":
    nets = {
        "constructed, ReLU": mw.construct("franke", "relu", 0.03),
        "constructed, GELU": mw.construct("franke", "gelu", 0.03),
        "fitted, GELU": mw.fit("franke", "gelu", 0.03),
    }
    table = pd.DataFrame(
        {
            "network": name,
            "depth": net.depth,
            "noise": noise,
            "error": np.median([disturbed(net, noise, seed) for seed in range(5)]),
        }
        for name, net in nets.items()
        for noise in [0, *10.0 ** np.arange(-12, -2)]
    )
    publish(table, "noise", index=False, float_format="%.4g")
