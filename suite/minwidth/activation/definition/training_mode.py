"""Whether an activation trains as the one fixed curve that it is in eval mode."""

from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import Elementwise, frozen, runnable, seeded
from minwidth.activation.definition.gradient import alters_gradients, autograd_slope, slope_source
from minwidth.errors import Unsupported

#: A module whose state moves is called this often, as a schedule may take long to show.
_CALLS = 2**10
#: Noise is centred on the curve if its mean is within this many standard errors of it everywhere.
_STANDARD_ERRORS = 6

#: "noisy" is random around the fixed curve in training, as RReLU is, and keeps no state.
Conduct = Literal["fixed", "noisy", "changing"]


def in_training(activation: Activation, dtype: torch.dtype) -> nn.Module:
    """A new module in training mode, whose state none of our probes has touched."""
    made = runnable(activation.name, frozen(activation.name, activation.fn))
    return (made if isinstance(made, nn.Module) else Elementwise(made)).to(dtype).train()


@lru_cache(maxsize=64)
def conduct(activation: Activation) -> Conduct:
    """Batches of two sizes of values are tried, as a module may set its state from the first."""
    if not isinstance(activation.frozen, nn.Module):
        return "fixed"
    z = torch.linspace(-3, 3.1, 64, dtype=torch.float64).sinh()
    try:
        with seeded(), torch.inference_mode(False):
            fixed = activation.module(z.dtype)
            found = {_conduct_on(activation, fixed, batch) for batch in (z / 8, z + 1)}
    except Exception:  # training it alone reports the error, or gives it the shapes that it needs
        return "changing"
    return "changing" if "changing" in found else "noisy" if "noisy" in found else "fixed"


def _conduct_on(activation: Activation, fixed: nn.Module, z: Tensor) -> Conduct:
    curve = _values_and_slopes(fixed, z)
    layer = in_training(activation, z.dtype)
    before = _state(layer)
    calls = [_values_and_slopes(layer, z)]
    if _state(layer) == before and _same(calls[0], curve):
        return "fixed"
    seen = torch.stack([*calls, *(_values_and_slopes(layer, z) for _ in range(_CALLS - 1))])
    if not _same(_values_and_slopes(layer.eval(), z), curve):
        return "changing"
    if _same(seen, curve):
        return "fixed"
    noise = _STANDARD_ERRORS * seen.std(dim=0).nan_to_num() / _CALLS**0.5
    is_stateless = _state(layer.train())[0] == before[0]
    return "noisy" if is_stateless and _same(seen.mean(dim=0), curve, noise) else "changing"


def _state(layer: nn.Module) -> tuple[str, bytes]:
    """All that the module holds, and the state of torch's generator."""
    held = repr([vars(part) for part in layer.modules()])
    return held, torch.get_rng_state().numpy().tobytes()


def _values_and_slopes(layer: nn.Module, z: Tensor) -> Tensor:
    """The slopes are 0 where autograd refuses the module, which the check of gradients reports."""
    values = layer(z.clone()).detach()
    try:
        return torch.stack([values, autograd_slope(layer, z)])
    except RuntimeError:
        return torch.stack([values, torch.zeros_like(z)])


def _same(seen: Tensor, curve: Tensor, slack: Tensor | float = 0.0) -> bool:
    close = torch.isclose(seen, curve, rtol=1e-6, atol=1e-12, equal_nan=True)
    return bool((close | ((seen - curve).abs() <= slack)).all())


def trains_alone(activation: Activation) -> bool:
    """Whether each network needs modules of its own, and a backward pass of its own."""
    if activation.learn and slope_source(activation, as_typed=True) == "surrogate":
        return True  # torch.vmap does not take most backward passes that are written by hand
    return conduct(activation) != "fixed" or alters_gradients(activation)


def require_one_curve(activation: Activation) -> None:
    """Refuse what has no standard form and cannot be fitted, as both need one curve and slope."""
    if conduct(activation) == "changing":
        cause = "keeps a state, or is another function in training mode"
    elif alters_gradients(activation):
        cause = "has a backward pass that does more than multiply by a slope"
    else:
        return
    raise Unsupported(
        f"{activation.name!r} {cause}, so it has no one curve to fit or to standardise; "
        "train it as typed, as the settings `classify` and `residual` do"
    )
