"""From a study to plain torch: the winner's standard form and recipe give its lead again.

Run: python recipe.py
"""

import numpy as np
import torch
from torch import nn

import minwidth as mw


def digits(activation, rate, factor, target):
    torch.manual_seed(0)
    sigma = mw.standard_form(activation)
    layers = nn.Linear(target.d_in, 32), nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(32, 1)
    model = nn.Sequential(layers[0], sigma, layers[1], sigma, layers[2], sigma, layers[3])
    layers[0].weight.data *= factor
    layers[0].bias.data *= factor

    # Evenly spread inputs fill [-1, 1], and the outputs have variance 1. Half only report.
    points = torch.quasirandom.SobolEngine(target.d_in, scramble=True, seed=0).draw(4096)
    x, y = 2 * points - 1, torch.tensor(target(points.numpy())).float()
    y = (y - y.mean()) / y.std()
    optimiser = torch.optim.Adam(model.parameters(), rate)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 400)
    for batch in torch.arange(400 * 64).remainder(2048).split(64):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(x[batch]), y[batch]).backward()
        optimiser.step()
        decay.step()
    return -(model(x[2048:]) - y[2048:]).square().mean().sqrt().log10().item()


sweep = [
    mw.Activation(f"snake_{a}", lambda z, a=a: a * z + z.sin(), params={"a": a}) for a in (0, 2)
]
table = mw.study(sweep, "gelu", "signals", max_problems=3, out="paper")
row = table.iloc[0]
winner = next(each for each in sweep if each.name == row["activation"])
names = mw.load_results("paper").query("problem_seed == 1001")["target"].unique()
lead = np.mean(
    [
        digits(winner, row["rate"], row["gain"], target)
        - digits("gelu", row["baseline_rate"], row["baseline_gain"], target)
        for target in (mw.targets()[name] for name in names)
    ]
)
print(f"plain torch: {lead:+.2f}, the study: {row['recipe_delta']:+.2f}")  # the draws differ
