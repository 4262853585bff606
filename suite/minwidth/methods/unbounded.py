"""Method `unbounded`: the ReLU network of width max(d_in + 1, d_out) that is 0 outside the box."""

import time

from minwidth.activation.emulation.traits import is_relu
from minwidth.errors import Unsupported
from minwidth.methods.constructed import BLUEPRINT_COLUMNS, blueprint_columns
from minwidth.network.measurement.error import ErrorMeter, Measurement
from minwidth.network.measurement.modules import Model
from minwidth.paper.construction.design import Design
from minwidth.paper.theory.unbounded import on_cube, unbounded_design
from minwidth.plugins.method import Built, Case, Method

#: The error is taken over the cube that reaches this many times as far as the box.
_REACH = 100


class _CubeMeter(ErrorMeter):
    """It adds what the network gives outside the box, where the target is 0."""

    def __init__(self, design: Design, seed: int) -> None:
        super().__init__(design.task.target, design.task.dtype, design.origin, seed=seed)
        self._design = design

    def measure(self, model: Model, scout: Model | None = None) -> Measurement:
        radius = _REACH * float(abs(self.target.box).max())
        return on_cube(self._design, super().measure(model, scout), radius)


def _build(case: Case) -> Built:
    """Writes down a ReLU network that is the target on its box, and 0 outside it."""
    if not is_relu(case.activation):
        raise Unsupported("an emulation holds on a bounded interval only; this method needs ReLU")
    start = time.perf_counter()
    design = unbounded_design(case.task)
    columns = blueprint_columns(design, time.perf_counter() - start)
    reason = f"rounding floor of {case.dtype}"
    return Built(design.relu, columns, reason, _CubeMeter(design, case.seed))


class _Unbounded(Method):
    version = 1


UNBOUNDED = _Unbounded(
    "unbounded", _build, columns=BLUEPRINT_COLUMNS, shown=("parameters",), uses_device=False
)
