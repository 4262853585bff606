"""What the experiments work with: activations, small targets and the tools under test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.activation.emulation.traits import verified_monotone
from minwidth.errors import Unsupported
from minwidth.network.measurement.error import Measurement
from minwidth.network.module import Network
from minwidth.paper.construction.construct import Designs, construct, verified_network
from minwidth.paper.theory.unbounded import unbounded_errors
from minwidth.paper.theory.widths import WidthBounds, minimum_width
from minwidth.plugins.networks import measure
from minwidth.problem.arrays import Array
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.runner.building import fit
from minwidth.runner.run import run

#: The measured figure, and whether it agrees with the statement.
Outcome = tuple[str, bool]

_designs = lru_cache(maxsize=2)(Designs)


def _construct(target: Target, activation: Activation, tolerance: float, p: float = 2) -> Network:
    """`mw.construct`, with one blueprint for all the activations."""
    return verified_network(
        _designs(Task(target, tolerance, p)).network_for(emulator_for(activation))
    )


def _guaranteed(target: Target, activation: Activation, tolerance: float) -> Network:
    return construct(target, activation, tolerance, math.inf, guaranteed=True)


@dataclass(frozen=True)
class Toolkit:
    """The first activation is ReLU. Tests swap a tool for a faulty one, to see a claim fail."""

    activations: Sequence[Activation]
    construct: Callable[..., Network] = _construct
    guaranteed: Callable[..., Network] = _guaranteed
    fit: Callable[..., Network] = fit
    measure: Callable[..., Measurement] = measure
    run: Callable[..., pd.DataFrame] = run
    unbounded_errors: Callable[..., pd.DataFrame] = unbounded_errors
    minimum_width: Callable[..., WidthBounds] = minimum_width

    @property
    def relu(self) -> Activation:
        return self.activations[0]

    @cached_property
    def emulating(self) -> list[Activation]:
        """Those that claim an emulation or have one derived. A false claim is left to fail."""
        return [activation for activation in self.activations if _emulates(activation)]

    @cached_property
    def monotone(self) -> list[Activation]:
        return [activation for activation in self.activations if verified_monotone(activation)]


def _emulates(activation: Activation) -> bool:
    try:
        emulator_for(activation)
    except Unsupported:
        return False
    return True


def waves(d_in: int, d_out: int) -> Target:
    """A smooth target that needs every input and every output, and is not monotone."""

    def f(x: Array) -> Array:
        phases = np.arange(d_out)[:, None] * (1 + np.arange(d_in))
        return np.asarray(
            np.sin(3 * x[:, None] * (1 + np.arange(d_out)[:, None] / 2) + phases).sum(2)
        )

    return Target(f"waves_{d_in}_{d_out}", f, d_in, d_out)
