"""The user's batches in parts: one that a conversion is made on, and others that measure it."""

import inspect
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from minwidth.activation.definition.adapters import seeded
from minwidth.errors import InputError
from minwidth.network.measurement.modules import like
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.agreement import FEWEST_ROWS, Errors, Scale, layouts, rows, scale_of
from minwidth.plugins.batches import batches_of, run


class Agreement(NamedTuple):
    """The worst output's error, the share of top predictions that stay, and the time's ratio."""

    error: float
    same_top: float
    forward_ratio: float


class Run(NamedTuple):
    """One batch, the tensors of floats that a model returned for it, and the processor's time."""

    batch: Any
    outputs: list[Tensor]
    seconds: float


def run_of(model: nn.Module, batch: Any) -> Run:
    """The model runs in eval mode, with the same random numbers each time."""
    with seeded(device=str(like(model).device)):
        start = time.process_time()
        returned = run(model, batch)
        seconds = time.process_time() - start
    outputs = [x.to("cpu", copy=True) for x in _tensors(returned) if x.is_floating_point()]
    return Run(batch, [_in_rows(each, batch) for each in outputs], seconds)


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)
    elif is_dataclass(value):
        yield from _tensors([getattr(value, field.name) for field in fields(value)])


def _in_rows(output: Tensor, batch: Any) -> Tensor:
    """The output with its rows along the first axis, as far as the batch tells what a row is."""
    given = [x for x in _tensors(batch) if x.ndim]
    tokens = [x.shape for x in given if not x.is_floating_point()]
    if output.ndim == 3 and output.shape[:2] in tokens:
        return output.flatten(0, 1)
    if output.ndim == 1 and given and len(output) != len(given[0]):
        is_one_sample = given[0].ndim == 1 or len(given[0]) == 1
        return output[None] if is_one_sample else output
    return output


@dataclass(frozen=True)
class Part:
    """Runs of the original model. `scales` has each tensor that counts, by its position."""

    runs: Sequence[Run]
    scales: list[tuple[int, Scale]]

    def compare(self, model: nn.Module) -> Agreement:
        """The model as it is now, against the original."""
        errors, same, seconds = [(k, Errors(scale)) for k, scale in self.scales], [], 0.0
        for wanted in self.runs:
            got = run_of(model, wanted.batch)
            if [each.shape for each in got.outputs] != [each.shape for each in wanted.outputs]:
                return Agreement(math.inf, math.nan, math.nan)
            for k, each in errors:
                if k < len(wanted.outputs):
                    each.add(got.outputs[k], wanted.outputs[k])
            same += _same_tops(got.outputs, wanted.outputs)
            seconds += got.seconds
        share = float(torch.cat(same).double().mean()) if same else math.nan
        ratio = seconds / (sum(each.seconds for each in self.runs) or math.nan)
        return Agreement(max(each.worst for _, each in errors), share, ratio)


def _same_tops(got: list[Tensor], wanted: list[Tensor]) -> list[Tensor]:
    for ours, theirs in zip(got, wanted, strict=True):
        if theirs.ndim > 1:
            if theirs.shape[-1] < 2:
                return []
            return [((ours.argmax(-1) == theirs.argmax(-1)) & ~ours.isnan().any(-1)).ravel()]
    return []


class Probe(NamedTuple):
    """`choosing` sets the bounds, the fits and the level or width. `held_out` only measures.

    The second part held out is a spare, for a conversion that misses on the first.
    """

    batches: list[Any]
    choosing: Part
    held_out: list[Part]


def probe_of(model: nn.Module, inputs: Any) -> Probe:
    """What the user's own model returns, with its hooks and on torch's fast paths."""
    batches = [_without_labels(model, batch) for batch in batches_of(inputs)]
    if len(batches) < 2:
        raise InputError(
            "inputs must hold at least 2 batches, as x.split(32) does: "
            "one makes the conversion, and another measures its error"
        )
    runs = [run_of(model, batch) for batch in batches]
    if not all(any(map(Tensor.numel, each.outputs)) for each in runs):
        raise InputError("the model returns no tensor of floats, so no error can be measured")
    if any(output.isnan().any() for each in runs for output in each.outputs):
        raise InputError("the model returns NaN on these inputs before it is converted")
    parts = [runs[k::3] for k in range(3)]
    if min(map(_fewest_rows, parts)) < FEWEST_ROWS:
        parts = [runs[::2], runs[1::2]]
    if (fewest := min(map(_fewest_rows, parts))) < FEWEST_ROWS:
        raise InputError(
            f"the inputs are too few to tell the error: in half of the batches an output has only "
            f"{fewest} of the {FEWEST_ROWS} rows that it needs; give more, at best a few hundred"
        )
    choosing, *held_out = (Part(part, _scales(part)) for part in parts)
    for part in held_out:
        if not any(scale.varies for _, scale in part.scales) or _repeat(part.runs, choosing.runs):
            raise InputError(
                "the inputs are too few to tell the error: the model returns the same for them; "
                "give batches that differ"
            )
    return Probe(batches, choosing, held_out)


def _without_labels(model: nn.Module, batch: Any) -> Any:
    """A loader's pair (x, label) is x, if the model takes just one argument."""
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        return batch
    try:
        inspect.signature(model.forward).bind_partial(*batch)
    except TypeError:
        return batch[:1]
    return batch


def _returned(runs: Sequence[Run]) -> dict[int, list[Tensor]]:
    """Each returned tensor in every batch, by its position among them.

    A single number, such as a loss, is left out unless it is all that there is, or has enough rows.
    """
    found: dict[int, list[Tensor]] = {}
    for each in runs:
        for k, output in enumerate(each.outputs):
            if output.numel():
                found.setdefault(k, []).append(output)
    measurable = {k: each for k, each in found.items() if each[0].ndim or len(each) >= FEWEST_ROWS}
    return measurable or found


def _fewest_rows(runs: Sequence[Run]) -> int:
    counts = (rows(each, axes) for each in _returned(runs).values() for axes in layouts(each))
    return min(counts, default=0)


@plain_defaults()
def _scales(runs: Sequence[Run]) -> list[tuple[int, Scale]]:
    returned = _returned(runs).items()
    return [(k, scale_of(each, axes)) for k, each in returned for axes in layouts(each)]


def _repeat(runs: Sequence[Run], earlier: Sequence[Run]) -> bool:
    """Whether each of the runs returned what an earlier one did."""
    return all(any(all(map(torch.equal, a.outputs, b.outputs)) for b in earlier) for a in runs)
