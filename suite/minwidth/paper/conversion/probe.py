"""Running a model on the user's batches, and comparing its outputs with the original's."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from minwidth.errors import InputError, describe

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
            with torch.no_grad(), torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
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
