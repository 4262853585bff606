"""How an activation's gradient relates to the slope of its values, and which of the two trains."""

from typing import Any, NamedTuple

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Function
from minwidth.errors import Unsupported, describe

#: The step of a finite difference, as a share of 1 + |z|. It is large enough for a function that
#: computes in float32.
_STEP = 2.0**-12
#: The relative amount by which a derivative from autograd may differ from a finite difference.
_SLACK = 0.01
#: These shares of the points may differ by more in slope and in curvature, since a corner or a jump
#: can lie within a step.
_ODD_SLOPES, _ODD_POINTS = 0.004, 0.02
_NO_GRADIENT = "no gradient flows through it, as after a detour through numpy"


class _Faults(NamedTuple):
    """Each is a phrase, or "" if the gradient has no such fault."""

    missing: str = ""
    not_finite: str = ""
    differs: str = ""


def autograd_slope(
    sigma: Function, z: torch.Tensor, incoming: torch.Tensor | float = 1.0
) -> torch.Tensor:
    """What the backward pass makes of the `incoming` gradient: 0 if the values are detached."""
    with torch.enable_grad():
        z = z.detach().requires_grad_()
        total = (incoming * sigma(z.clone())).sum()
        return torch.autograd.grad(total, z)[0] if total.requires_grad else torch.zeros_like(z)


def _probe() -> torch.Tensor:
    """The odd factor keeps the points off round numbers, where corners tend to lie."""
    sizes = 2 ** torch.linspace(-8, 10, 1044, dtype=torch.float64) * 1.0123
    return torch.cat([sizes.new_zeros(1), -sizes, sizes])


def alters_gradients(activation: Activation) -> bool:
    """Whether the backward pass does more than multiply by a slope, as one that clips does.

    The incoming gradients are powers of two, so that rounding plays no part.
    """
    z, sigma = _probe(), activation.function(torch.float64)
    turn = torch.arange(len(z), dtype=z.dtype)
    incoming = (-1) ** turn * 2 ** (turn % 31 - 20)
    try:
        plain, weighted = (autograd_slope(sigma, z, each) / each for each in (1.0, incoming))
    except Exception:  # it has no backward pass, which is a fault of its own
        return False
    return not torch.allclose(plain, weighted, rtol=1e-6, atol=1e-12, equal_nan=True)


def _faults(activation: Activation) -> _Faults:
    z, not_finite = _probe(), ""
    for dtype in (torch.float32, torch.float64):
        values = activation(z.to(dtype))
        try:
            slopes = autograd_slope(activation.function(dtype), z.to(dtype))
        except Exception as error:
            return _Faults(missing=f"{_NO_GRADIENT} ({describe(error)})")
        if len(odd := z[values.isfinite() & ~slopes.isfinite()]):
            not_finite = not_finite or (
                f"its gradient is NaN or infinite at z = {odd[odd.abs().argmin()]:.3g}, where its "
                "value is finite; a branch that torch.where does not take can cause that"
            )
    differs = _difference_from_values(activation, z, slopes)
    if differs and not slopes.any():
        return _Faults(missing=_NO_GRADIENT)
    if not differs and alters_gradients(activation):
        differs = "its backward pass does more than multiply by a slope"
    return _Faults("", not_finite, differs)


def _difference_from_values(activation: Activation, z: torch.Tensor, slopes: torch.Tensor) -> str:
    """A point counts only if two steps give one slope there, which they do not across a corner."""
    step = _STEP * (1 + z.abs().clamp(max=8))
    seen, finer = ((activation(z + s) - activation(z - s)) / (2 * s) for s in (step, 0.37 * step))
    usual = seen[z.abs() <= 16].nan_to_num(0, 0, 0).abs().quantile(0.75)
    allowed = _SLACK * (seen.abs() + usual) + 1e-6 * activation(z).abs() / step + 1e-12
    odd = ((seen - finer).abs() <= allowed / 4) & ((slopes - seen).abs() > allowed)
    odd &= slopes.isfinite()
    if odd.double().mean() <= _ODD_SLOPES:
        return ""
    k = int(odd.nonzero()[(slopes - seen)[odd].abs().argmax()])
    return (
        f"its gradient is {slopes[k]:.3g} at z = {z[k]:.3g}, but its values have the slope "
        f"{seen[k]:.3g}"
    )


def gradient_fault(activation: Activation) -> str:
    """What is wrong with the gradient, or "". A declared surrogate need only be finite."""
    missing, not_finite, differs = _faults(activation)
    if missing or not_finite or activation.surrogate or not differs:
        return missing or not_finite
    return f"{differs}; if that is meant, declare surrogate=True"


def curvature_fault(activation: Activation) -> str:
    """What is wrong with the second derivative that autograd gives, or ""."""
    z = (torch.linspace(-3, 3, 201, dtype=torch.float64) + 0.0123).sinh()
    step = _STEP * (1 + z.abs())
    sigma = activation.function(z.dtype)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            x = z.clone().requires_grad_()
            (slopes,) = torch.autograd.grad(sigma(x.clone()).sum(), x, create_graph=True)
            # Adding 0·x keeps x in the graph, so that a constant slope gives 0 and not an error.
            (said,) = torch.autograd.grad((slopes + 0 * x).sum(), x)
    except Exception as error:
        return f"it is lost: autograd cannot differentiate it twice ({describe(error)})"
    values = activation(z)
    seen = (activation(z + step) - 2 * values + activation(z - step)) / step**2
    allowed = _SLACK * (seen.abs() + seen.abs().nanmedian()) + 1e-13 * (1 + values.abs()) / step**2
    odd = seen.isfinite() & ~((said - seen).abs() <= allowed)
    if odd.double().mean() <= _ODD_POINTS:
        return ""
    k = int(odd.nonzero()[z[odd].abs().argmin()])
    return (
        f"it is lost: autograd gives {said[k]:.3g} at z = {z[k]:.3g}, where the values have "
        f"{seen[k]:.3g}"
    )


def slope_source(activation: Activation, as_typed: bool = False) -> str:
    """Where training gets the slope from: "autograd", "surrogate" or "values".

    The first two are the function's own backward pass, which is a surrogate if it differs from the
    slope of the values, declared or not. "values" means finite differences. They stand in for a
    gradient that is missing or NaN in places, but only in the standard form.
    """
    missing, not_finite, differs = _faults(activation)
    is_surrogate = activation.surrogate or bool(differs)
    if missing and as_typed:
        raise Unsupported(f"{activation.name!r} cannot be trained as typed: {missing}")
    if as_typed or not (missing or not_finite):
        return "surrogate" if is_surrogate else "autograd"
    if is_surrogate:
        raise Unsupported(
            f"{activation.name!r} has a surrogate gradient, but {missing or not_finite}"
        )
    return "values"


def follows_values(activation: Activation, as_typed: bool) -> bool:
    """Whether training may take the slope from the values, as the kernels do."""
    source = slope_source(activation, as_typed)
    return source == "values" or (source == "autograd" and not gradient_fault(activation))


def difference(function: Function, at: torch.Tensor, share: float) -> torch.Tensor:
    """The central difference of an elementwise function, with a step of share·(1 + |at|)."""
    step = share * (1 + at.abs())
    return (function(at + step) - function(at - step)) / (2 * step)


class _FromValues(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, z: torch.Tensor, activation: Activation) -> torch.Tensor:
        context.save_for_backward(difference(activation, z.detach().double(), _STEP).to(z.dtype))
        return activation(z.detach())

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient * context.saved_tensors[0], None


def with_slope_from_values(activation: Activation) -> Function:
    """σ as a function whose backward pass uses finite differences in place of its own gradient."""
    return lambda z: _FromValues.apply(z, activation)  # type: ignore[no-untyped-call]
