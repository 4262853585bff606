"""Which form of an activation a method works in: nearly always the standard one.

The exception is a function with a guard against overflow, such as exp(min(z, 80)). The clamp makes
a corner at 80, which is the function's largest bend, so the standard form is centred there. That is
far from the part of the function that its author meant to be used.

So when the standard form lies far from the form around the author's own origin (its *rival*), both
are tried on a few small fixed fits, and the rival is used if it clearly wins. None of those fits is
a scored problem, so the choice cannot flatter a score.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.learning import learnt_parameters
from minwidth.activation.definition.training_mode import require_one_curve
from minwidth.activation.standard.in_form import InForm
from minwidth.activation.standard.standard_form import (
    AS_TYPED,
    FunctionKey,
    StandardForm,
    rival_form,
    standard_form,
    survives_shifts,
)
from minwidth.errors import Unsupported
from minwidth.methods.fitted.prepared import prepared
from minwidth.methods.fitted.runs import Points, Runs, Shape
from minwidth.methods.fitted.start import starts

#: The number of pilot fits that compare the two forms.
_FITS = 8
#: The random starts, the steps and the sample points of each of those fits.
_STARTS, _STEPS, _POINTS = 3, 30, 128
#: The rival must lead by more than this many digits, which is more than chance alone gives.
_CLEARLY_BETTER = 0.25
#: A form whose height is above this overflows float32, and loses to a rival that does not.
_TALLEST = 1e30


def working_form(activation: Activation, standardise: bool = True) -> StandardForm:
    """The form in which a method trains `activation`.

    A gate σ(a)·b is scaled but has no value subtracted. That would change it by a multiple of b,
    which the next layer's weights cannot undo.
    """
    if not standardise:
        return AS_TYPED
    require_one_curve(activation)
    form = _chosen(FunctionKey.of(activation))
    if activation.gate:
        # With the mean left in, the root mean square takes the place of the standard deviation.
        size = math.copysign(math.hypot(form.value, form.height), form.height)
        return replace(form, value=0.0, height=size)
    return form


@lru_cache(maxsize=1024)
def _chosen(key: FunctionKey) -> StandardForm:
    """The standard form, or its rival if that does clearly better."""
    activation = key.activation
    form, rival = standard_form(activation), rival_form(activation)
    if rival is None:
        return form
    if abs(rival.height) < _TALLEST < abs(form.height):
        return rival
    lead = _pilot_digits(activation, rival) - _pilot_digits(activation, form)
    return rival if lead > _CLEARLY_BETTER else form


def _pilot_digits(activation: Activation, form: StandardForm) -> float:
    """The mean number of correct digits in the pilot fits: damped waves of one or two inputs."""
    rng = np.random.default_rng(0)
    ready = prepared(replace(activation, learn=False), form)
    errors = []
    for k in range(_FITS):
        shape = Shape(1 + k % 2, 2, 4, 1)
        x = rng.uniform(-(3**0.5), 3**0.5, (shape.d_in, _POINTS))
        y = np.sin(1.5 * x[0] + k) / (2 + x[-1])
        points = Points(x, (y[None] - y.mean()) / y.std(), np.full(_POINTS, 1 / _POINTS))
        runs = Runs.of(shape, starts(ready.curve, shape, points, _STARTS, rng), np.empty(0))
        errors.append(ready.frozen(runs, points, _STEPS).errors.min())
    return float(-np.log10(np.clip(errors, 1e-6, 1)).mean())


def shift_caveat(activation: Activation) -> str:
    """A sentence of warning if copies of `activation` may work in other forms, or else ""."""
    try:
        if _chosen(FunctionKey.of(activation)) != standard_form(activation):
            cause = "keeps its own origin, since its largest bend is far from what happens there"
        elif not survives_shifts(activation):
            cause = "has no centre that moves with a shift"
        else:
            return ""
    except Unsupported:  # with no form there are no fits for a shift to change
        return ""
    return f"{activation.name!r} {cause}, so a shifted copy of it may score differently"


def standardised(activation: Activation, dtype: torch.dtype = torch.float64) -> Activation:
    """The working form as an activation, for a method that knows nothing of forms."""
    sigma = activation.module(dtype)
    for parameter in learnt_parameters(activation, sigma).values():
        parameter.requires_grad = True
    module = InForm(sigma, working_form(activation))
    return replace(activation, fn=module, emulation="auto", identity=None)


def form_columns(activation: Activation) -> dict[str, float | str]:
    """The working form as a row records it."""
    constants = {f"form_{name}": value for name, value in vars(working_form(activation)).items()}
    return {**constants, "form_caveat": shift_caveat(activation)}
