"""The places of a model's old activation, the values that reach them, and what else it has."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.activation.definition.checks import elementwise, keeps_elements_apart
from minwidth.errors import InputError
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.probe import Probe, run_of
from minwidth.plugins.call_search import Caller, Found, calls_in
from minwidth.plugins.calls import CLASSES
from minwidth.plugins.places import (
    Kinds,
    Place,
    functions_of,
    held_places,
    overwrites_its_input,
    put,
)

#: A place keeps a random sample of its values, of up to this size.
_SAMPLE = 2**16
#: torch lists these among its activations, but they normalise.
_SOFTMAXES = {"softmax", "softmin", "softmax2d", "logsoftmax"}


class Recorder(nn.Module):
    """The old activation, which notes the values that it is given while it is `recording`."""

    def __init__(self, old: Any) -> None:
        super().__init__()
        self.old, self.recording = old, True
        self.peak, self.dtype, self.share = 0.0, torch.float64, 1.0
        self.sample = torch.zeros(0, dtype=torch.float64, device="cpu")
        self.generator = torch.Generator().manual_seed(0)

    def forward(self, z: Tensor) -> Any:
        if self.recording:
            for each in z.unbind() if z.is_nested else [z]:
                self._note(each.flatten())
        return getattr(self.old, "forward", self.old)(z)  # its hooks have moved to this module

    def _note(self, z: Tensor) -> None:
        self.dtype = z.dtype
        if not z.numel():
            return
        self.peak = max(self.peak, float(z.abs().nan_to_num(0, 0).max()))
        while len(self.sample) + self.share * len(z) > _SAMPLE:
            self.share, self.sample = self.share / 2, self._drawn(self.sample, 0.5)
        drawn = self._drawn(z, self.share).to("cpu", torch.float64)
        self.sample = torch.cat([self.sample, drawn[drawn.isfinite()]])

    def _drawn(self, z: Tensor, share: float) -> Tensor:
        if share == 1 or not len(z):
            return z
        count = math.ceil(share * len(z))
        return z[torch.randint(len(z), (count,), generator=self.generator, device="cpu")]


@dataclass(frozen=True, eq=False)
class Site:
    """A place with its old function in float64, a sample of its values, and the largest of them."""

    place: Place
    recorder: Recorder
    old: Activation
    is_relu: bool
    inplace: bool
    values: Tensor
    peak: float
    dtype: torch.dtype

    @property
    def bound(self) -> float:
        """A power of 2, at least twice the peak."""
        return float(2.0 ** math.ceil(math.log2(2 * self.peak)))


class Survey(NamedTuple):
    """`left` names the activations that are not converted."""

    sites: list[Site]
    callers: list[Caller]
    left: tuple[str, ...]


def surveyed(model: nn.Module, kinds: Kinds, probe: Probe) -> Survey:
    """Find the places of `kinds` and the calls of their functions, and leave a recorder in each."""
    held = held_places(model, kinds)
    found = calls_in(model, functions_of(kinds), probe.batches, held)
    places = [*held, *(place for caller in found.callers for place in caller.places)]
    others = _other_activations(model, places, found)
    if not places:
        raise InputError(_nothing_to_convert(kinds, others))
    functions = {place: _function_at(place) for place in places}
    for caller in found.callers:
        caller.reroute()
    recorders = {place: Recorder(place.old) for place in places}
    put(model, recorders)
    for each in probe.choosing.runs:
        run_of(model, each.batch)
    widest = max(recorders.values(), key=lambda recorder: recorder.peak)
    if not widest.peak:
        raise InputError(
            f"the inputs bring no value but 0 to {places[0].name!r} or any other place"
        )
    sites = []
    for place, recorder in recorders.items():
        recorder.recording = False
        # A place that these inputs do not reach is made ready for the widest values of any.
        seen = recorder if recorder.peak and len(recorder.sample) else widest
        old, is_relu = functions[place]
        inplace = overwrites_its_input(place.old)
        sites.append(
            Site(place, recorder, old, is_relu, inplace, seen.sample, seen.peak, seen.dtype)
        )
    return Survey(sites, found.callers, tuple(sorted({kind.__name__ for kind in others})))


@plain_defaults()
def _function_at(place: Place) -> tuple[Activation, bool]:
    """What the place computes, and whether that is ReLU."""
    try:
        old = _as_function(place.old)
    except InputError as error:
        raise InputError(
            f"{place.name!r} cannot be converted, since it is not one function of one number, the "
            f"same in every channel: {error}"
        ) from None
    z = torch.linspace(-20, 20, 401, dtype=torch.float64).sinh()
    return old, torch.equal(old(z), z.relu())


def _as_function(held: Any) -> Activation:
    """What a module or a function computes in eval mode, if it takes each element by itself."""
    is_module = isinstance(held, nn.Module)
    function = copied(held).to("cpu", torch.float64).eval().forward if is_module else held
    activation = Activation("old", lambda z: function(z).detach())
    keeps_elements_apart(activation)
    elementwise(activation)
    return activation


@plain_defaults()
def _other_activations(model: nn.Module, places: list[Place], found: Found) -> set[type]:
    """The class of each activation that the model holds or calls, other than at the places."""
    olds = [place.old for place in places if isinstance(place.old, nn.Module)]
    converted = {part for old in olds for part in old.modules()} | {at.owner for at in places}
    leaves = [part for part in model.modules() if part not in converted and not part._modules]
    examples = {type(part): part for part in leaves}
    kinds = {kind for kind, part in examples.items() if _is_activation(part)}
    called = {name for caller, name in found.others if type(caller) not in kinds}
    return kinds | {CLASSES[name] for name in called - _SOFTMAXES}


def _is_activation(part: nn.Module) -> bool:
    """Libraries have classes of their own, so a trial tells: is it elementwise, and bent?"""
    if type(part) in CLASSES.values():
        return type(part).__name__.lower() not in _SOFTMAXES
    if any(parameter.numel() > 1 for parameter in part.parameters()):
        return False
    with suppress(Exception):
        z = torch.linspace(-8, 8, 33, dtype=torch.float64)
        return bool(_as_function(part)(z).diff(2).abs().max() > 1e-4)
    return False


def _nothing_to_convert(kinds: Kinds, others: set[type]) -> str:
    missing = f"the model has no {' or '.join(kind.__name__ for kind in kinds)} to convert"
    if not others:
        return f"{missing}, nor any other activation that these inputs reach"
    names = sorted(
        f"nn.{kind.__name__}" if kind in CLASSES.values() else f"{kind.__module__}.{kind.__name__}"
        for kind in others
    )
    argument = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    held = ", ".join(sorted(kind.__name__ for kind in others))
    return f"{missing}; it has {held}, so pass old={argument}"
