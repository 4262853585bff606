"""`mw.convert` and `mw.conversion_table`: a copy of a ReLU model that uses another activation."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Real
from typing import Any, TypeVar, cast

import pandas as pd
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.activation.definition.chain import Chain
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.definition.portable import portable
from minwidth.activation.emulation.emulator import INSTEAD, Emulator, Level, emulator_for
from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthError, ToleranceMissed, Unsupported, describe
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.emulated import OPEN, Conversion, Emulated, Limits
from minwidth.paper.conversion.levels import least, limits, usable_levels
from minwidth.paper.conversion.probe import Agreement, Probe, Site, surveyed
from minwidth.plugins.catalogue import Catalogue, Plugins, find_activation_or_gate
from minwidth.plugins.columns import Row
from minwidth.plugins.places import put

Model = TypeVar("Model", bound=nn.Module)

_STATUSES = {ToleranceMissed: "missed", Unsupported: "unsupported"}
_CHAIN = ["error", "level", "gain", "depth"]
COLUMNS = ["status", "swap_error", "swap_same_top", *_CHAIN, "same_top", "forward_ratio", "reason"]


def convert(
    model: Model,
    activation: Activation | str,
    inputs: Iterable[Any],
    tolerance: float = 0.001,
    *,
    plugins: Plugins = (),
) -> Model:
    """A copy of the model in which every ReLU is the activation's width-1 chain.

    Args:
        model: A torch module with `nn.ReLU` layers. It is left as it is.
        activation: A `mw.Activation` or its name.
        inputs: Two or more batches, each a tensor, or a tuple or a dict of the model's arguments.
            Half of them set the chains' bounds, and the others measure the error.
        tolerance: The relative error that each of the model's outputs may have, in eval mode.
        plugins: Plugin files that register the names.

    Returns:
        The copy, at the least level that meets the tolerance. Its attribute `conversion` has the
        `places` with their bounds, the `level`, `gain`, `depth` and `error`.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> smooth = mw.convert(model, "gelu", torch.randn(4, 100, 2).unbind())
        >>> smooth.conversion.error <= 0.001
        True
    """
    _require_tolerance(tolerance)
    emulator = _emulator_of(find_activation_or_gate(activation, plugins))
    probe = _probe_of(model, inputs)
    done, _ = _emulate(probe, surveyed(probe), emulator, tolerance)
    vars(probe.model)["conversion"] = done
    _require_met(done, tolerance, probe.model)
    return cast(Model, probe.model)


def _require_tolerance(tolerance: Any) -> None:
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")


def _require_met(done: Conversion, tolerance: float, model: Any) -> None:
    if done.error > tolerance:
        raise ToleranceMissed(
            f"{done.activation!r} misses the tolerance {tolerance:g} in this model's precision: "
            f"its best error is {done.error:.2g}, at level {done.level}",
            model,
        )


@plain_defaults()
def _emulator_of(activation: Activation) -> Emulator:
    require_sound(activation)
    try:
        return emulator_for(activation)
    except Unsupported as error:
        raise Unsupported(str(error).removesuffix(f"; {INSTEAD}")) from None


def _probe_of(model: nn.Module, inputs: Iterable[Any]) -> Probe:
    """A probe of the one copy that all later steps change."""
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"the model must be a plain torch.nn.Module, not a {type(model).__name__}")
    try:
        duplicate = copied(model)
    except Exception as error:
        raise InputError(f"the model cannot be copied: {describe(error)}") from error
    return Probe(duplicate, inputs)


def _emulate(
    probe: Probe, sites: list[Site], emulator: Emulator, tolerance: float
) -> tuple[Conversion, Agreement]:
    """Convert the probe's model at the least level that is enough, or else at the best one."""
    activation, model = emulator.activation, probe.model
    if not (levels := usable_levels(emulator, sites)):
        raise ToleranceMissed(f"every level of {activation.name!r} overflows in this model's dtype")
    limits_of = cache(limits)

    def install(level: Level) -> list[Chain]:
        chains = [emulator.chain(level.number, site.bound) for site in sites]
        for site, chain in zip(sites, chains, strict=True):
            _put(
                model, site, activation, chain, limits_of(activation, chain, site.bound, site.dtype)
            )
        return chains

    @cache
    def agreement_at(level: Level) -> Agreement:
        install(level)
        return probe.compare()

    level = least(levels, lambda each: agreement_at(each).error, tolerance)
    chains, agreement = install(level), agreement_at(level)
    gain, depth = max(chain.gain for chain in chains), max(chain.depth for chain in chains)
    bounds = {site.place.name: site.bound for site in sites}
    return Conversion(
        activation.name, bounds, level.number, gain, depth, agreement.error
    ), agreement


def _put(model: nn.Module, site: Site, activation: Activation, chain: Chain, ends: Limits) -> None:
    sigma = portable(activation.module(site.dtype).eval())
    put(model, {site.place: Emulated(sigma, chain, ends, site.inplace)})


def conversion_table(
    model: nn.Module,
    activations: Iterable[Activation | str] | None,
    inputs: Iterable[Any],
    tolerance: float = 0.001,
    *,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """What `mw.convert` reaches with each activation, beside a plain swap.

    Args:
        model, inputs, tolerance: As for `mw.convert`.
        activations: Activations or their names, or None for all.
        plugins: Plugin files that register the names.

    Returns:
        A row for each activation. One that misses or has no emulation gives its `reason`.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> batches = torch.randn(4, 100, 2).unbind()
        >>> mw.conversion_table(model, ["gelu", "tanh"], batches)["status"].tolist()
        ['ok', 'unsupported']
    """
    shelf = Catalogue(plugins).activations
    wanted = shelf.items.values() if activations is None else as_list(activations)
    chosen, rows = list(map(shelf.find, wanted)), []
    _require_tolerance(tolerance)
    probe = _probe_of(model, inputs)  # all share one copy of the model, and one survey
    relu_seconds, sites = probe.compare().seconds, surveyed(probe)
    for activation in chosen:
        row: Row = {"activation": activation.name, "status": "ok"}
        try:
            for site in sites:  # the plain swap, with no chain around the activation
                _put(probe.model, site, activation, Chain([(1, 0), (1, 0)]), OPEN)
            swapped = probe.compare()
            row |= {"swap_error": swapped.error, "swap_same_top": swapped.same_top}
            done, agreement = _emulate(probe, sites, _emulator_of(activation), tolerance)
            row |= {column: getattr(done, column) for column in _CHAIN}
            row["same_top"] = agreement.same_top
            row["forward_ratio"] = agreement.seconds / relu_seconds if relu_seconds else None
            _require_met(done, tolerance, probe.model)
        except MinwidthError as error:
            row |= {"status": _STATUSES.get(type(error), "failed"), "reason": str(error)}
        rows.append(row)
    return pd.DataFrame(rows, columns=["activation", *COLUMNS]).set_index("activation")
