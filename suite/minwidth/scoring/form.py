"""`mw.standard_form`: the function that the settings trained, as a module for a user's model."""

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.activation.definition.checks import require_sound
from minwidth.activation.definition.gradient import slope_source
from minwidth.activation.definition.learning import learnt_parameters
from minwidth.activation.standard.in_form import InForm, SlopeFromValues
from minwidth.activation.standard.standard_form import StandardForm
from minwidth.methods.working_form import working_form
from minwidth.network.threads import one_thread
from minwidth.plugins.catalogue import Plugins, find_activation_or_gate


def standard_form(activation: Activation | str, *, plugins: Plugins = ()) -> nn.Module:
    """The activation as the settings scale and shift it: (σ(centre + unit·u) − value) / height.

    Args:
        activation: A `mw.Activation` or its name. A gate gives a module that halves the last axis.
        plugins: Plugin files that register the names.

    Returns:
        A plain module with the attributes `centre`, `unit`, `value` and `height`. With
        `learn=True`, it learns the parameters that the activation's author left unfrozen. A
        gradient that is missing or NaN is replaced by the slope of the values, as in the settings.

    Examples:
        >>> form = mw.standard_form("tanh")
        >>> round(float(form(torch.linspace(-3, 3, 193)).std()), 2)
        1.0
    """
    found = find_activation_or_gate(activation, plugins)
    require_sound(found)
    sigma = found.module(torch.get_default_dtype())
    for parameter in learnt_parameters(found, sigma).values():
        parameter.requires_grad = True
    with one_thread():
        form = working_form(found)
        if slope_source(found) == "values" or _has_nan_gradient(copied(sigma).float(), form):
            sigma = SlopeFromValues(sigma).eval()
    return InForm(sigma, form, found.gate)


@torch.enable_grad()
def _has_nan_gradient(sigma: nn.Module, form: StandardForm) -> bool:
    """Look where the form puts its inputs. An input of exactly 0 lands on σ's corner."""
    sizes = 2 ** torch.arange(-24, 24, 0.25, dtype=torch.float32)
    z = form.centre + form.unit * torch.cat([-sizes, sizes.new_zeros(1), sizes])
    # Where an exponential is about to overflow, its gradient may be infinite with no fault.
    z = z[sigma(z.clone()).abs() < 1e30].requires_grad_()
    sigma(z.clone()).sum().backward()
    gradients = (each.grad for each in (z, *sigma.parameters()))
    return any(each is not None and not each.isfinite().all() for each in gradients)
