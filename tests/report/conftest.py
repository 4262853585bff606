"""Scores of a user's own training functions, whose results are planted."""

import math

import pytest
import torch

import minwidth as mw

#: Each activation's loss beside gelu's. `abs` would be the best, but one of its runs diverges.
LOSSES = {"gelu": 0, "silu": -0.25, "relu": 0.5, "abs": -0.5}


def loss(activation, seed):
    activation(torch.ones(2))
    if activation.name == "abs" and seed == 0:
        return math.nan
    return 2 + seed / 10 + LOSSES[activation.name] * (1 + (-1) ** seed / 100)


def hits(activation, seed):
    return 100 - 10 * loss(activation, seed)


@pytest.fixture(scope="session")
def own_scores(tmp_path_factory):
    """The folder, and the table over its two settings."""
    settings = [
        mw.Setting("mine", loss, unit="nats", decimals=2),
        mw.Setting("hits", hits, unit="points", better="higher", decimals=1),
    ]
    folder = tmp_path_factory.mktemp("own")
    return folder, mw.score(list(LOSSES), setting=settings, out=folder)
