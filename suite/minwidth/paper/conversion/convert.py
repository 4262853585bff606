"""`mw.convert`: a copy of a ReLU model that uses another activation."""

import math
from collections.abc import Iterable
from functools import cache
from numbers import Real
from typing import Any, TypeVar, cast

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.activation.definition.chain import Chain
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.definition.portable import portable
from minwidth.activation.emulation.derivation import INSTEAD, emulator_for
from minwidth.activation.emulation.emulator import Emulator, Level
from minwidth.errors import InputError, ToleranceMissed, Unsupported, describe
from minwidth.network.places import leave_fused_paths
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.emulated import OPEN, Conversion, Emulated, Limits
from minwidth.paper.conversion.levels import least, limits, usable_levels
from minwidth.paper.conversion.probe import Agreement, Probe
from minwidth.paper.conversion.survey import Site, surveyed
from minwidth.plugins.catalogue import Plugins, find_activation_or_gate

Model = TypeVar("Model", bound=nn.Module)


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
    require_tolerance(tolerance)
    emulator = emulator_of(find_activation_or_gate(activation, plugins))
    probe = probe_of(model, inputs)
    done, _ = emulate(probe, surveyed(probe), emulator, tolerance)
    vars(probe.model)["conversion"] = done
    require_met(done, tolerance, probe.model)
    return cast(Model, probe.model)


def require_tolerance(tolerance: Any) -> None:
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")


def require_met(done: Conversion, tolerance: float, model: Any) -> None:
    if done.error > tolerance:
        raise ToleranceMissed(
            f"{done.activation!r} misses the tolerance {tolerance:g} in this model's precision: "
            f"its best error is {done.error:.2g}, at level {done.level}",
            model,
        )


@plain_defaults()
def emulator_of(activation: Activation) -> Emulator:
    require_sound(activation)
    try:
        return emulator_for(activation)
    except Unsupported as error:
        raise Unsupported(str(error).removesuffix(f"; {INSTEAD}")) from None


def probe_of(model: nn.Module, inputs: Iterable[Any]) -> Probe:
    """A probe of the one copy that all later steps change."""
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise InputError(f"the model must be a plain torch.nn.Module, not a {type(model).__name__}")
    try:
        duplicate = copied(model)
    except Exception as error:
        raise InputError(f"the model cannot be copied: {describe(error)}") from error
    leave_fused_paths(duplicate)
    return Probe(duplicate, inputs)


def plain_swap(probe: Probe, sites: list[Site], activation: Activation) -> Agreement:
    """Put the activation itself in each site, with no chain around it."""
    for site in sites:
        _put(probe.model, site, activation, Chain([(1, 0), (1, 0)]), OPEN)
    return probe.compare()


def emulate(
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
    site.place.put(Emulated(sigma, chain, ends, site.inplace), model)
