"""The two kinds of layer that take an old activation's place, and the least that is enough.

Each is given `error_with`, which tells the model's error with some layers in their places.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.portable import portable
from minwidth.activation.emulation.emulator import Emulator, Level
from minwidth.errors import ToleranceMissed
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.emulated import Emulated, Replacement, Summed, Terms
from minwidth.paper.conversion.fit import fitted, goal_of
from minwidth.paper.conversion.levels import least, limits, overflows, usable_levels
from minwidth.paper.conversion.survey import Site

Layers = Mapping[Site, Replacement]

#: A chain that saturates at its bound is tried with bounds so many times as wide. The last still
#: leaves room for the model to run in float16.
_WIDER = (16, 128, 1024)
#: Within this relative error, a layer counts as following the old activation.
_FOLLOWS = 0.05
_LEAST_HEADROOM = 10


def sigma_for(site: Site, activation: Activation) -> nn.Module:
    return portable(activation.module(site.dtype).eval())


class Choice(NamedTuple):
    """`number` is the level or the width. `bounds` has each place's, and `error` what it gave."""

    number: int | None
    layers: Layers
    bounds: dict[str, float]
    error: float


class Chains:
    """The emulation's chain in each of the ReLUs `sites`."""

    def __init__(
        self, emulator: Emulator, sites: Sequence[Site], error_with: Callable[[Layers], float]
    ) -> None:
        self.emulator, self.sites = emulator, sites
        self.levels = usable_levels(emulator, sites)
        if not self.levels:
            name = emulator.activation.name
            raise ToleranceMissed(f"every level of {name!r} overflows in this model's dtype")
        self._limits = cache(limits)
        self._error = cache(lambda level, wider: error_with(self._layers(level, wider)))

    def _layers(self, level: Level, wider: int) -> dict[Site, Emulated]:
        activation, layers = self.emulator.activation, {}
        for site in self.sites:
            chain = self.emulator.chain(level.number, wider * site.bound)
            ends = self._limits(activation, chain, wider * site.bound, site.dtype)
            layers[site] = Emulated(sigma_for(site, activation), chain, ends, site.inplace)
        return layers

    def least(self, goal: float) -> Choice:
        """The least level that meets the goal, with the widest bounds that cost nothing."""
        distances = [level.error for level in self.levels]
        level = self.levels[least(distances, lambda k: self._error(self.levels[k], 1), goal)]
        layers, error, wider = self._layers(level, 1), self._error(level, 1), 1
        # Wider bounds may add rounding, as long as it stays far below the goal.
        allowed = max(error, min(1.1 * error, goal), goal / 10)
        for factor in _WIDER:
            if all(layer.limits[1] is None for layer in layers.values()):  # none saturates
                break
            tried = self._layers(level, factor)
            if any(self._costs_more(site, tried[site], layers[site], factor) for site in tried):
                break
            if self._error(level, factor) > allowed:
                break
            layers, wider = tried, factor
        bounds = {site.place.name: wider * site.bound for site in self.sites}
        return Choice(level.number, layers, bounds, self._error(level, wider))

    def _costs_more(self, site: Site, tried: Emulated, before: Emulated, factor: int) -> bool:
        """Whether the wider chain is deeper, or overflows within its bound."""
        activation, bound = self.emulator.activation, factor * site.bound
        return tried.depth > before.depth or overflows(activation, tried.chain, bound, site.dtype)


class Sums:
    """A fitted sum of copies of the activation in each of the `sites`."""

    def __init__(self, activation: Activation, sites: Sequence[Site], max_width: int) -> None:
        self.activation, self.sites, self.max_width = activation, sites, max_width
        with plain_defaults():
            self._goals = [goal_of(site.old, site.values, site.peak) for site in sites]
        self._terms: dict[int, list[Terms]] = {}

    def _layers(self, width: int) -> Layers:
        if width not in self._terms:
            with plain_defaults(), torch.no_grad():
                self._terms[width] = fitted(self.activation, self._goals, width)
        return {
            site: Summed(sigma_for(site, self.activation), terms, site.inplace)
            for site, terms in zip(self.sites, self._terms[width], strict=True)
        }

    def least(self, goal: float, error_with: Callable[[Layers], float]) -> Choice:
        """The fewest copies that meet the goal, and stay right far out if any number of them do."""
        widths = range(1, self.max_width + 1)
        error_at = cache(lambda k: error_with(self._layers(widths[k])))

        def counted(k: int) -> float:
            if headroom(self._layers(widths[k])) < _LEAST_HEADROOM:
                return max(error_at(k), math.nextafter(goal, math.inf))
            return error_at(k)

        # A sum of ReLUs is a broken line, whose error falls as 1/width².
        k = least([1 / width**2 for width in widths], counted, goal, may_rise=False)
        bounds = {site.place.name: site.bound for site in self.sites}
        return Choice(widths[k], self._layers(widths[k]), bounds, error_at(k))


@plain_defaults()
def headroom(layers: Layers) -> float:
    """By what factor the values can outgrow those seen, before one of the layers goes wrong."""
    return min(_headroom(site, layer) for site, layer in layers.items())


def _headroom(site: Site, layer: Replacement) -> float:
    factors = 2 ** torch.linspace(0, 16, 65, dtype=torch.float64)
    factors = factors[factors * site.peak <= torch.finfo(site.dtype).max]
    z = (site.peak * torch.stack([factors, -factors])).to(site.dtype)
    with torch.no_grad():
        got, wanted = layer.values(z).double(), site.old(z.double())
    size = wanted.abs().amax(0).cummax(0).values.clamp(min=site.old(site.values[::64]).abs().max())
    off = (got - wanted).abs().amax(0).nan_to_num(math.inf, math.inf)
    # An error that does not grow belongs to the conversion's own, and is no lack of room.
    follows = (off <= (_FOLLOWS * size).clamp(min=2 * off[0])).cummin(0).values
    return math.inf if follows.all() else float(factors[follows][-1])
