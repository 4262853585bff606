"""`mw.convert` and `mw.conversion_table`: a copy of a trained model with another activation."""

import math
from collections.abc import Iterable
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, cast

import pandas as pd
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.activation.definition.chain import Chain
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.emulation.emulator import Emulator, emulator_for
from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthError, ToleranceMissed, Unsupported, describe
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.emulated import OPEN, Conversion, Emulated
from minwidth.paper.conversion.layers import Chains, Choice, Layers, Sums, headroom, sigma_for
from minwidth.paper.conversion.probe import Agreement, Probe, probe_of
from minwidth.paper.conversion.saving import Change, changes_of, record
from minwidth.paper.conversion.survey import Survey, surveyed
from minwidth.plugins.calls_left import unwatched
from minwidth.plugins.catalogue import Catalogue, Plugins, find_activation_or_gate
from minwidth.plugins.columns import Row
from minwidth.plugins.places import Old, kinds_of, put

Model = TypeVar("Model", bound=nn.Module)

_OF_CONVERSION = ["error", "width", "level", "gain", "depth", "headroom"]
COLUMNS = [
    *("status", "swap_error", "swap_same_top", *_OF_CONVERSION),
    *("same_top", "forward_ratio", "left", "reason"),
]
#: Fresh batches may be harder. So an only attempt aims at this share of the tolerance, and a second
#: attempt at this share of what the first should have aimed at.
_ONLY_AIM, _SECOND_AIM = 0.6, 0.8


def convert(
    model: Model,
    activation: Activation | str,
    inputs: Iterable[Any],
    tolerance: float = 0.001,
    old: Old = nn.ReLU,
    *,
    max_width: int = 64,
    plugins: Plugins = (),
) -> Model:
    """A copy of the model that computes nearly the same with another activation, untrained.

    A ReLU becomes the activation's width-1 chain, if it has an emulation. Any other place becomes
    a fitted sum of copies of the activation, which is slower than the original and not sparse.

    Args:
        model: A torch module. It is left as it is.
        activation: A `mw.Activation` or its name.
        inputs: Two or more batches, each a tensor, or a tuple or a dict of the model's arguments.
            Some of them make the conversion, and others measure its error.
        tolerance: The relative error that each of the model's outputs may have, in eval mode.
        old: The class or classes to replace. `nn.ReLU` also finds calls of `F.relu`, and so on.
        max_width: The most copies that a sum may have.
        plugins: Plugin files that register the names.

    Returns:
        The copy, at the least level or width that meets the tolerance. Its attribute `conversion`
        has the `error`, `width`, `level`, `gain`, `depth` and `headroom`, the `places` with their
        bounds, and the other activations that are `left`.

    Examples:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.SiLU())
        >>> batches = torch.randn(900, 2).split(100)
        >>> rectified = mw.convert(model, "relu", batches, 0.01, old=torch.nn.SiLU)
        >>> rectified.conversion.error <= 0.01
        True
    """
    found = find_activation_or_gate(activation, plugins)
    _require_usable(found)
    task = _task_of(model, inputs, tolerance, old, max_width)
    outcome = _converted(task, found)
    record(task.model, outcome.conversion, outcome.changes)
    _require_met(task, outcome)
    return cast(Model, task.model)


def conversion_table(
    model: nn.Module,
    activations: Iterable[Activation | str] | None,
    inputs: Iterable[Any],
    tolerance: float = 0.001,
    old: Old = nn.ReLU,
    *,
    max_width: int = 64,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """What `mw.convert` reaches with each activation, beside a plain swap.

    Args:
        model, inputs, tolerance, old, max_width: As for `mw.convert`.
        activations: Activations or their names, or None for all.
        plugins: Plugin files that register the names.

    Returns:
        A row for each activation. One that misses or fails gives its `reason`.

    Examples:
        >>> model = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(8, 1))
        >>> batches = torch.randn(900, 8).split(100)
        >>> mw.conversion_table(model, ["gelu", "tanh"], batches, 0.01)["status"].tolist()
        ['ok', 'ok']
    """
    shelf = Catalogue(plugins).activations
    wanted = shelf.items.values() if activations is None else as_list(activations)
    chosen, rows = list(map(shelf.find, wanted)), []
    task = _task_of(model, inputs, tolerance, old, max_width)  # all share one copy and one survey
    for activation in chosen:
        row: Row = {"activation": activation.name, "status": "ok"}
        row["left"] = ", ".join(task.survey.left) or None
        try:
            _require_usable(activation)
            swapped = _swapped(task, activation)
            row |= {"swap_error": swapped.error, "swap_same_top": swapped.same_top}
            outcome = _converted(task, activation)
            row |= outcome.agreement._asdict()
            row |= {column: getattr(outcome.conversion, column) for column in _OF_CONVERSION}
            _require_met(task, outcome)
        except MinwidthError as error:
            status = "missed" if isinstance(error, ToleranceMissed) else "failed"
            row |= {"status": status, "reason": str(error)}
        rows.append(row)
    table = pd.DataFrame(rows, columns=["activation", *COLUMNS]).set_index("activation")
    return table.astype({"level": float})  # a sum has none


class _Task(NamedTuple):
    """`model` is the one copy that all later steps change."""

    model: nn.Module
    probe: Probe
    survey: Survey
    tolerance: float
    max_width: int

    def install(self, layers: Layers) -> None:
        """Put these layers in their places, and the old activation in all others."""
        put(self.model, {site.place: layers.get(site, site.recorder) for site in self.survey.sites})

    def error_with(self, *layers: Layers) -> float:
        self.install({site: layer for each in layers for site, layer in each.items()})
        return self.probe.choosing.compare(self.model).error


class _Outcome(NamedTuple):
    """`reached_goal` says whether it did as well as it aimed to, on the batches that made it."""

    conversion: Conversion
    changes: list[Change]
    agreement: Agreement
    reached_goal: bool


def _task_of(model: Any, inputs: Any, tolerance: Any, old: Old, max_width: Any) -> _Task:
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")
    if not isinstance(max_width, Integral) or max_width < 1:
        raise InputError(f"max_width must be a whole number from 1 up, not {max_width!r}")
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"the model must be a plain torch.nn.Module, not a {type(model).__name__}")
    if any(parameter.is_meta for parameter in model.parameters()):
        raise InputError("the model is on the meta device; load its weights first")
    kinds, probe, twin = kinds_of(old), probe_of(model, inputs), _copy_of(model)
    return _Task(twin, probe, surveyed(twin, kinds, probe), float(tolerance), int(max_width))


def _copy_of(model: nn.Module) -> nn.Module:
    try:
        with unwatched(model):
            twin = copied(model)
    except Exception as error:
        raise InputError(f"the model cannot be copied: {describe(error)}") from error
    for part, copy in zip(model.modules(), twin.modules(), strict=False):
        # In torch's copy of a decoder layer, `F.relu` hides the module that the layer was given.
        if isinstance(part, nn.TransformerDecoderLayer) and "activation" not in vars(part):
            vars(copy)["activation"] = copy._modules["activation"]
    return twin


@plain_defaults()
def _require_usable(activation: Activation) -> None:
    if activation.gate:
        raise Unsupported(f"the gate {activation.name!r} takes two inputs, where a place has one")
    require_sound(activation)


@plain_defaults()
def _emulator_of(activation: Activation) -> Emulator | None:
    try:
        return emulator_for(activation)
    except Unsupported:
        return None


def _swapped(task: _Task, activation: Activation) -> Agreement:
    """The plain swap, with nothing around the activation."""
    plain, sites = Chain([(1, 0), (1, 0)]), task.survey.sites
    task.install({at: Emulated(sigma_for(at, activation), plain, OPEN, at.inplace) for at in sites})
    return task.probe.held_out[0].compare(task.model)


def _converted(task: _Task, activation: Activation) -> _Outcome:
    """Convert the task's model with the least that is enough, or else with the best there is.

    If the batches held out show a miss, the next attempt aims lower, and is measured on others.
    """
    sites = task.survey.sites
    emulator = _emulator_of(activation) if any(site.is_relu for site in sites) else None
    chained = [site for site in sites if site.is_relu and emulator]
    summed = [site for site in sites if site not in chained]
    chains = Chains(emulator, chained, task.error_with) if emulator else None
    sums = Sums(activation, summed, task.max_width) if summed else None
    goal = task.tolerance if len(task.probe.held_out) > 1 else _ONLY_AIM * task.tolerance
    for part in task.probe.held_out:
        level = width = Choice(None, {}, {}, 0.0)
        if chains:  # beside sums, the chains get a quarter of the error
            level = chains.least(goal / 4 if sums else goal)
        if sums:
            width = sums.least(goal, partial(task.error_with, level.layers))
        layers = {**level.layers, **width.layers}
        # Both need the layers as they are now: on the CPU, and with none of the model's hooks.
        changes, room = changes_of(layers, task.survey.callers), headroom(layers)
        task.install(layers)
        agreement, expected = part.compare(task.model), (width if sums else level).error
        reached_goal = expected <= goal
        if agreement.error <= task.tolerance or not reached_goal:
            break
        goal = _SECOND_AIM * task.tolerance * max(expected / agreement.error, 0.1)
    conversion = Conversion(
        activation.name,
        places=level.bounds | width.bounds,
        level=level.number,
        gain=max(layer.gain for layer in layers.values()),
        depth=max(layer.depth for layer in layers.values()),
        error=agreement.error,
        width=width.number or 1,
        headroom=room,
        left=task.survey.left,
    )
    return _Outcome(conversion, changes, agreement, reached_goal)


def _require_met(task: _Task, outcome: _Outcome) -> None:
    done = outcome.conversion
    if done.error <= task.tolerance:
        return
    if outcome.reached_goal:
        advice = "it does better on the batches that it was made on, so give more, well mixed"
    elif any(torch.finfo(site.dtype).bits < 32 for site in task.survey.sites):
        advice = "half precision adds its rounding, so convert model.float()"
    elif done.level is None or done.width > 1:
        advice = "raise max_width or the tolerance"
    else:
        advice = "this model's precision allows no better"
    size = f"width {done.width}" if done.level is None else f"level {done.level}"
    raise ToleranceMissed(
        f"{done.activation!r} misses the tolerance {task.tolerance:g}: its best error is "
        f"{done.error:.2g}, at {size}; {advice}",
        cast(Any, task.model),
    )
