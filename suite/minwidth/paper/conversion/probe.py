"""Running a model on the user's batches: the ReLUs that it meets, and how far its outputs move."""

import math
import time
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from minwidth.activation.definition.adapters import seeded
from minwidth.errors import InputError, describe
from minwidth.network.measurement.modules import like
from minwidth.plugins.places import Place, held_places, put

_BATCH = "each batch must be a tensor, or a tuple or a dict of the model's arguments"


class Agreement(NamedTuple):
    """The worst output's relative error, and the share of top predictions that are unchanged."""

    error: float
    same_top: float
    seconds: float


class Probe:
    """A model with its batches. Every second batch is held out, and the rest set the bounds."""

    def __init__(self, model: nn.Module, inputs: Iterable[Any]) -> None:
        if isinstance(inputs, Tensor | Mapping) or not isinstance(inputs, Iterable):
            raise InputError(
                f"inputs must be an iterable of batches, such as x.split(32) or [first, second], "
                f"not a {type(inputs).__name__}"
            )
        batches = list(inputs)
        if len(batches) < 2:
            raise InputError(
                f"inputs must hold at least 2 batches, not {len(batches)}: "
                "one sets the bounds, and another checks the error"
            )
        self.model, self.bounding, self.held_out = model, batches[::2], batches[1::2]
        self._wanted = [self.run(batch) for batch in self.held_out]
        if not all(self._wanted):
            raise InputError("the model returns no tensor of floats, so no error can be measured")
        if any(output.isnan().any() for outputs in self._wanted for output in outputs):
            raise InputError("the model returns NaN on these inputs before it is converted")

    def run(self, batch: Any, training: bool = False) -> list[Tensor]:
        """The model's outputs in the given mode, with the same random numbers each time."""
        modes = {part: part.training for part in self.model.modules()}
        for part in modes:
            part.training = training
        try:
            with torch.no_grad(), seeded(device=str(like(self.model).device)):
                return list(_floats(_called(self.model, batch)))
        except Exception as error:
            raise InputError(f"the model raised {describe(error)}; {_BATCH}") from error
        finally:
            for part, mode in modes.items():
                part.training = mode

    def compare(self) -> Agreement:
        """The model as it is now, on the held-out batches. The time is the processor's."""
        squares: dict[int, Tensor] = defaultdict(lambda: torch.zeros(2, device="cpu").double())
        same, seconds = [], 0.0
        for batch, wanted in zip(self.held_out, self._wanted, strict=True):
            start = time.process_time()
            outputs = [output.cpu() for output in self.run(batch)]
            seconds += time.process_time() - start
            if [output.shape for output in outputs] != [output.shape for output in wanted]:
                return Agreement(math.inf, math.nan, math.nan)
            pairs = [(got, want.cpu()) for got, want in zip(outputs, wanted, strict=True)]
            for k, (got, want) in enumerate(pairs):
                squares[k] += _squares(got.double(), want.double())
            for got, want in [pair for pair in pairs if pair[0].ndim > 1][:1]:
                if want.shape[-1] > 1:
                    same.append(
                        ((got.argmax(-1) == want.argmax(-1)) & ~got.isnan().any(-1)).ravel()
                    )
        errors = [(off / size).sqrt() if off else off for off, size in squares.values()]
        error = torch.stack(errors).nan_to_num(math.inf, math.inf).max()
        share = float(torch.cat(same).double().mean()) if same else math.nan
        return Agreement(float(error), share, seconds)


def _called(model: nn.Module, batch: Any) -> Any:
    """The model gets copies of the tensors, since it may overwrite them."""

    def fresh(argument: Any) -> Any:
        return argument.clone() if isinstance(argument, Tensor) else argument

    if isinstance(batch, Mapping):
        return model(**{name: fresh(argument) for name, argument in batch.items()})
    return model(*map(fresh, batch if isinstance(batch, tuple | list) else [batch]))


def _floats(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor) and output.is_floating_point():
        yield output
    elif isinstance(output, Mapping | tuple | list):
        for part in output.values() if isinstance(output, Mapping) else output:
            yield from _floats(part)


def _squares(got: Tensor, want: Tensor) -> Tensor:
    """The squared error and the squared size of an output.

    The size is taken about the mean, since a large offset, as logits often have, would hide errors.
    """
    finite = want[want.isfinite()]  # a masked logit is −inf
    spread = finite - finite.mean()
    off = torch.where(got == want, 0, got - want)
    return torch.stack([off.square().sum(), (spread if spread.any() else finite).square().sum()])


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
    for place in held_places(model, (nn.ReLU,)):
        # A subclass with a `forward` of its own may be another function.
        if not isinstance(place.old, nn.Module) or type(place.old).forward is nn.ReLU.forward:
            recorders[place] = _Recorder(place.old)
            put(model, {place: recorders[place]})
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
