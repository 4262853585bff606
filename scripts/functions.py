"""Which installed activations are one function, up to scale and shift.

Install plugins/torch_activations first. It writes results/leaderboard/functions.csv.
Run: python scripts/functions.py
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from publishing import publish
from scipy.optimize import least_squares

import minwidth as mw
from minwidth.activation.definition.shape import values_at
from minwidth.activation.standard.standard_form import standard_form

#: Two functions are one if a change of scale and shift brings their standard forms this close, on
#: these points. It is tried only for forms that are within the second to begin with.
_SAME, _NEAR, _POINTS = 1e-5, 0.25, np.sinh(np.linspace(-3, 3, 97)) + 0.01


@dataclass
class Function:
    activation: mw.Activation

    def __post_init__(self) -> None:
        self.form = standard_form(self.activation)
        self.values = self.form.of(self.activation, _POINTS)

    def change_to(self, other: "Function") -> np.ndarray | None:
        """The b and c that bring the standard forms together, if there are any."""
        if np.allclose(self.values, other.values, _SAME, _SAME, equal_nan=True):
            return np.array([1, 0])
        if not np.allclose(self.values, other.values, _NEAR, _NEAR) or np.isinf(self.values).any():
            return None

        def misfit(change: np.ndarray) -> np.ndarray:
            a, b, c, d = change
            own = a * self.form.of(self.activation, b * _POINTS + c) + d
            return (own - other.values) / (1 + np.abs(other.values))

        found = least_squares(misfit, [1, 1, 0, 0], max_nfev=30)
        return found.x[1:3] if np.abs(found.fun).max() < _SAME else None

    def is_copy_of(self, other: "Function") -> bool:
        """Forms can lie far out, as at a clamp on exp, so the two must agree near 0 as well."""
        if (change := self.change_to(other)) is None:
            return False
        there = change[0] * (_POINTS - other.form.centre) / other.form.unit + change[1]
        own = values_at(self.activation, self.form.centre + self.form.unit * there)
        theirs = values_at(other.activation, _POINTS)
        both = np.isfinite(own) & np.isfinite(theirs)
        own, theirs = own[both] / (np.abs(own[both]).max() or 1), theirs[both]
        weights = 1 / (1 + np.abs(theirs))
        line = np.polyval(np.polyfit(own, theirs, 1, w=weights), own)
        return np.abs(weights * (line - theirs)).max() < 100 * _SAME


def functions(activations: dict[str, mw.Activation]) -> dict[str, str]:
    """For each activation, the first that is the same function up to scale and shift."""
    firsts, found = {}, {}
    for name, activation in activations.items():
        found[name] = name
        with suppress(mw.MinwidthError), np.errstate(all="ignore"):
            own = Function(activation)
            copies = (k for k in firsts if own.is_copy_of(firsts[k]) and firsts[k].is_copy_of(own))
            found[name] = next(copies, name)
            firsts.setdefault(found[name], own)
    return found


if __name__ == "__main__":
    table = pd.Series(functions(mw.activations()), name="function").rename_axis("activation")
    publish(table.to_frame(), "leaderboard/functions")
