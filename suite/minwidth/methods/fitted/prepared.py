"""An activation made ready for fitting: its standard form, and the way to take steps with it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import torch
from torch import Tensor

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.gradient import (
    autograd_slope,
    difference,
    follows_values,
    slope_source,
)
from minwidth.activation.definition.learning import assign, learnable, learnt_parameters
from minwidth.activation.definition.pieces import Pieces
from minwidth.activation.definition.training_mode import require_one_curve
from minwidth.activation.standard.standard_form import AS_TYPED, Curve, FunctionKey, StandardForm
from minwidth.errors import Unsupported
from minwidth.methods.fitted.compiled import CompiledSteps, noise_of, tabulated
from minwidth.methods.fitted.reference import TorchSteps
from minwidth.methods.fitted.runs import Points, Runs, Steps
from minwidth.network.engines.compiling import compiling_is_on
from minwidth.problem.arrays import Array

#: A difference takes the cube root of the function's noise as its step, but at least this.
_LEAST_STEP = 1e-6


@dataclass(frozen=True)
class Prepared:
    """`frozen` steps at the initial parameters `own`, and `steps` learns them, if there are any."""

    activation: Activation
    form: StandardForm
    own: Array
    frozen: Steps
    steps: Steps
    device: str = "cpu"

    @cached_property
    def reference(self) -> TorchSteps:
        return torch_steps(self.activation, self.form, self.device)

    @cached_property
    def gradient(self) -> str:
        """Where the slopes come from, as a row says it."""
        as_typed = self.form == AS_TYPED
        from_values = follows_values(self.activation, as_typed)
        return "values" if from_values else slope_source(self.activation, as_typed)

    @property
    def curve(self) -> Curve:
        return partial(self.form.of, self.activation)


@lru_cache(maxsize=4)
def _table(key: FunctionKey, form: StandardForm) -> Pieces | None:
    return tabulated(partial(form.of, key.activation))


def _frozen_steps(
    activation: Activation, form: StandardForm, pieces: Pieces | None, device: str
) -> Steps:
    from_values = follows_values(activation, form == AS_TYPED)
    if pieces and device == "cpu" and compiling_is_on() and from_values:
        return CompiledSteps(pieces)
    return partial(_without_learning, torch_steps(activation, form, device))


def prepared(activation: Activation, form: StandardForm, device: str = "cpu") -> Prepared:
    require_one_curve(activation)
    pieces = _table(FunctionKey.of(activation), form)
    plain, own = _frozen_steps(activation, form, pieces, device), learnable(activation)
    if len(own) and slope_source(activation, form == AS_TYPED) == "surrogate":
        raise Unsupported(
            f"a fit takes the slopes of parameters from the values, and {activation.name!r} has a "
            "backward pass of its own; leave learn=False, or use the method `trained`"
        )
    steps = torch_steps(activation, form, device) if len(own) else plain
    return Prepared(activation, form, own, plain, steps, device)


def _without_learning(steps: TorchSteps, runs: Runs, points: Points, count: int) -> Runs:
    return replace(steps(replace(runs, own=runs.own[:, :0]), points, count), own=runs.own)


def torch_steps(activation: Activation, form: StandardForm, device: str = "cpu") -> TorchSteps:
    """Slopes come from the values where those agree with the function's own backward pass."""
    fixed, changing = (
        activation.function(torch.float64, device),
        activation.module(torch.float64, device),
    )
    learnt = learnt_parameters(activation, changing).values()
    share = max(noise_of(partial(form.of, activation)) ** (1 / 3), _LEAST_STEP)

    def sigma(u: Tensor, own: Tensor) -> Tensor:
        if not own.shape[1]:
            return form.applied(fixed, u)
        values = []
        for run, parameters in zip(u, own, strict=True):
            assign(learnt, parameters)
            values.append(form.applied(changing, run))
        return torch.stack(values)

    def from_values(u: Tensor, own: Tensor) -> Tensor:
        return difference(partial(sigma, own=own), u, share)

    def from_autograd(u: Tensor, own: Tensor) -> Tensor:
        pairs = zip(u.split(1), own.split(1), strict=True)
        return torch.cat([autograd_slope(partial(sigma, own=values), run) for run, values in pairs])

    slope = from_values if follows_values(activation, form == AS_TYPED) else from_autograd
    return TorchSteps(sigma, slope, device)
