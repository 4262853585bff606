"""What an element of each activation costs in training. A commit without `mw.cost` is skipped."""

import minwidth as mw

from .roster import require, roster


class _Cost:
    param_names = ("activation",)
    #: Give this a new value whenever what is measured changes.
    version = "2"

    def measure(self, activation: mw.Activation | str) -> None:
        if not hasattr(mw, "cost"):
            raise NotImplementedError("mw.cost")
        self.row = mw.cost(activation, baseline=activation).iloc[0]

    def track_forward_ns(self, name: str) -> float:
        return float(self.row["forward_ns"])

    def track_backward_ns(self, name: str) -> float:
        return float(self.row["backward_ns"])

    def track_saved_bytes(self, name: str) -> float:
        return float(self.row["saved_bytes"])

    track_forward_ns.unit = track_backward_ns.unit = "ns"
    track_saved_bytes.unit = "bytes"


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
