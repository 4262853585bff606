"""Copies a·σ(b·z) of a baseline. A lead that one of them matches may come from scale alone."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.shape import values_at
from minwidth.errors import MinwidthError
from minwidth.scoring.board import RESCALES

#: The (a, b) that every study tries.
USUAL = (4, 1), (0.25, 1), (1, 2), (1, 0.5), (1, 4)
#: The inputs on which a copy is matched to the winner, and the values of |b| that it starts from.
_INPUTS, _STEEPNESS = np.linspace(-3, 3, 121), 2 ** np.linspace(-8, 8, 33)
#: The closest copy is tried if it differs from the winner by less than the first share of the
#: winner's size. Under the second, it is the winner itself.
_NEAR, _SAME = 0.2, 1e-3


class Rescaled(nn.Module):
    def __init__(self, inner: nn.Module, a: float, b: float) -> None:
        super().__init__()
        self.inner, self.a, self.b = inner, a, b

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        values: torch.Tensor = self.inner(self.b * z)
        return self.a * values


def rescalings(baseline: Activation, winner: Activation) -> tuple[list[Activation], str | None]:
    """The usual copies and the one closest to the winner, with its name if it is the winner."""
    factors, same = list(USUAL), None
    if (closest := _closest(baseline, winner)) and closest[:2] != (1, 1):
        a, b, distance = closest
        factors.append((a, b))
        same = _name(baseline, a, b) if distance < _SAME else None
    return [_copy(baseline, a, b) for a, b in dict.fromkeys(factors)], same


def _name(baseline: Activation, a: float, b: float) -> str:
    outer, inner = ("" if factor == 1 else f"{factor:g}·" for factor in (a, b))
    return f"{outer}{baseline.name}({inner}z)"


def _copy(baseline: Activation, a: float, b: float) -> Activation:
    return Activation(
        _name(baseline, a, b),
        Rescaled(replace(baseline, gate=False).layer(), a, b),
        None,
        learn=baseline.learn,
        surrogate=baseline.surrogate,
        gate=baseline.gate,
        params={RESCALES: baseline.name},
    )


def _closest(baseline: Activation, winner: Activation) -> tuple[float, float, float] | None:
    """a and b to four digits, and the relative distance that is left. None if none is near."""

    def fitted(b: float) -> tuple[float, float]:
        curve = values_at(baseline, b * _INPUTS)
        a = curve @ wanted / (curve @ curve)
        distance = np.linalg.norm(a * curve - wanted) / np.linalg.norm(wanted)
        # Where several b fit alike, as for ReLU, the tiny second term picks that nearest to 1.
        return float(a), float(np.nan_to_num(distance, nan=np.inf)) + 1e-9 * abs(np.log(abs(b)))

    try:
        with np.errstate(all="ignore"):
            wanted = values_at(winner, _INPUTS)
            start = min([*_STEEPNESS, *-_STEEPNESS], key=lambda b: fitted(b)[1])
            bounds = min(start / 1.5, start * 1.5), max(start / 1.5, start * 1.5)
            b = minimize_scalar(lambda b: fitted(b)[1], bounds=bounds, options={"xatol": 1e-9}).x
            a, distance = fitted(b)
    except MinwidthError:  # it needs a model around it, as a layer with channels may
        return None
    if winner.gate != baseline.gate or not distance < _NEAR:
        return None
    return float(f"{a:.4g}"), float(f"{b:.4g}"), distance
