"""Every ReLU that a model runs: the range of its inputs, or a refusal if it cannot be replaced."""

import math
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from minwidth.errors import InputError
from minwidth.network.places import Place, places
from minwidth.paper.conversion.probe import Probe


@dataclass(frozen=True)
class Site:
    """A ReLU's place. `bound` is a power of 2, at least twice the largest input that it saw."""

    place: Place
    inplace: bool
    bound: float
    dtype: torch.dtype


class _Recorder(nn.Module):
    """A ReLU that notes its largest input. It avoids the operations that `_Watch` looks for."""

    def __init__(self, relu: Any) -> None:
        super().__init__()
        self.inplace = getattr(relu, "inplace", getattr(relu, "__name__", "") == "relu_")
        self.peak, self.dtype = 0.0, torch.float64

    def forward(self, z: Tensor) -> Tensor:
        if z.numel():
            self.peak = max(self.peak, float(z.abs().nan_to_num(0, 0).max()))
        self.dtype = z.dtype
        return nn.functional.threshold(z, 0, 0, self.inplace)


class _Watch(TorchDispatchMode):
    """Notes each ReLU that torch computes, however the model spells it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.names = {id(part): name for name, part in model.named_modules()}
        # On a GPU a recurrent layer is one fused operation, which hides its ReLU.
        recurrent = (n for n, m in model.named_modules() if getattr(m, "mode", "") == "RNN_RELU")
        self.seen = {name: f"relu in the RNN {name}" for name in recurrent}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__.rstrip("_")
        floor = [each for each in args[1:] if each is not None and not isinstance(each, Tensor)]
        clamps = name in ("clamp", "clamp_min") and floor == [0] and args[1] is not None
        if (name == "relu" or clamps) and args[0].is_floating_point():
            self._note(name)
        return op(*args, **(kwargs or {}))

    def _note(self, operation: str) -> None:
        for frame, line in traceback.walk_stack(None):
            if (name := self.names.get(id(frame.f_locals.get("self")))) is not None:
                where = f"{frame.f_code.co_filename}:{line}"
                self.seen.setdefault(where, f"{operation} in {name or 'the model'} ({where})")
                return


def surveyed(probe: Probe) -> list[Site]:
    """The sites of the probe's model. It leaves a recorder in each."""
    model, recorders = probe.model, {}
    for place in places(model, (nn.ReLU,)):
        # A subclass with a `forward` of its own may be another function.
        if not isinstance(place.held, nn.Module) or type(place.held).forward is nn.ReLU.forward:
            recorders[place] = _Recorder(place.held)
            place.put(recorders[place], model)
    with _Watch(model) as watch:
        for batch in probe.bounding:
            probe.run(batch)
        peaks = {place: recorder.peak for place, recorder in recorders.items()}
        for batch in probe.held_out:  # these may take other branches
            probe.run(batch)
        _run_in_training_mode(probe)
    if watch.seen:
        raise InputError(
            "the model calls ReLU as a function, which cannot be replaced: "
            f"{'; '.join(watch.seen.values())}. Call an nn.ReLU that the model holds instead"
        )
    if not recorders:
        raise InputError("the model has no ReLU to convert")
    largest = max(peaks.values()) or 1.0  # for a place that these inputs do not reach
    bounds = {at: 2.0 ** math.ceil(math.log2(2 * (peak or largest))) for at, peak in peaks.items()}
    return [Site(at, each.inplace, bounds[at], each.dtype) for at, each in recorders.items()]


def _run_in_training_mode(probe: Probe) -> None:
    """Take the branches that only training takes, and put back the statistics that it moves."""
    buffers = {name: buffer.clone() for name, buffer in probe.model.named_buffers()}
    with suppress(InputError):  # training may want labels or a larger batch
        probe.run(probe.bounding[0], training=True)
    for name, buffer in buffers.items():
        probe.model.get_buffer(name).copy_(buffer)
