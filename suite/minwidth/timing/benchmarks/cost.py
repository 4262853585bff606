"""What an element of each activation costs in training. A commit without `mw.cost` is skipped."""

import torch

import minwidth as mw

from .roster import require, roster
from .units import in_unit


class _Cost:
    param_names = ("activation",)
    #: Give this a new value whenever what is measured changes.
    version = "2"

    def measure(self, activation: mw.Activation | str) -> None:
        if not hasattr(mw, "cost"):
            raise NotImplementedError("mw.cost")
        # `mw.cost` times the two in turns. The reference is our own, so that no commit changes it.
        reference = mw.Activation("asv's reference", torch.nn.functional.silu)
        self.row = mw.cost(activation, baseline=reference).iloc[-1]

    @in_unit("ns")
    def track_forward_ns(self, name: str) -> float:
        return float(self.row["forward_ns"])

    @in_unit("ns")
    def track_backward_ns(self, name: str) -> float:
        return float(self.row["backward_ns"])

    @in_unit("references")
    def track_forward_ns_ratio(self, name: str) -> float:
        return float(self.row["forward_ratio"])

    @in_unit("references")
    def track_backward_ns_ratio(self, name: str) -> float:
        return float(self.row["backward_ratio"])

    @in_unit("bytes")
    def track_saved_bytes(self, name: str) -> float:
        return float(self.row["saved_bytes"])


class Cost(_Cost):
    """Every plugin's activation, in float32 on one thread."""

    params = (roster(),)

    def setup(self, name: str) -> None:
        self.measure(require(name))


class GateCost(_Cost):
    """The bundled gates, which `mw.activations` does not list."""

    params = (["swiglu", "geglu", "reglu"],)

    def setup(self, name: str) -> None:
        self.measure(name)
