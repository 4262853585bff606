"""Pictures that explain. Each function returns a matplotlib figure, which a notebook shows."""

from minwidth.report.plot.emulations import conversions, emulation
from minwidth.report.plot.networks import approximation, crossing
from minwidth.report.plot.results import comparison, scores, threshold
from minwidth.report.plot.states import peeling
from minwidth.report.plot.training import curves

__all__ = [
    "approximation",
    "comparison",
    "conversions",
    "crossing",
    "curves",
    "emulation",
    "peeling",
    "scores",
    "threshold",
]
