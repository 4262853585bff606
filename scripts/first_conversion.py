"""The conversion of `make run`: a small ReLU classifier is trained, and then converted.

Run: python scripts/first_conversion.py ACTIVATION ...
"""

import sys

import torch
from torch import nn

import minwidth as mw

if __name__ == "__main__":
    torch.manual_seed(0)
    x = torch.randn(1200, 2)
    quadrant = 2 * (x[:, 0] > 0) + (x[:, 1] > 0)
    hidden = nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU()
    model = nn.Sequential(*hidden, nn.Linear(32, 4))
    for _ in range(200):
        model.zero_grad()
        nn.functional.cross_entropy(model(x[:400]), quadrant[:400]).backward()
        for parameter in model.parameters():
            parameter.data -= 0.1 * parameter.grad
    table = mw.conversion_table(model, sys.argv[1:], x[400:].split(100))
    print("A trained ReLU classifier: its error after a plain swap, and when converted\n")
    columns = ["status", "swap_error", "error", "gain", "depth", "width"]
    print(table[columns].to_string(float_format="{:.4g}".format, na_rep=""))
