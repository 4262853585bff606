"""What every activation function must do. Each check raises InputError with what it saw."""

import math
import pickle
import random
from contextlib import suppress

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import copied
from minwidth.errors import InputError

#: The test for randomness repeats its points this often: a quarter of a million values in a call.
_COPIES = 2**10
#: A function that uses a global random generator is called this often, which is enough to catch one
#: that changes only one value in 10⁷.
_CALLS_IF_IT_DRAWS = 256


def _probe() -> torch.Tensor:
    """The points on which functions are checked, shuffled so that a dependence on order shows."""
    order = torch.randperm(240, generator=torch.Generator().manual_seed(0))
    return torch.sinh(torch.linspace(-3, 3.1, 240, dtype=torch.float64))[order]


def _agree(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether two results are equal but for rounding, which can vary with a place in the batch."""
    scale = float(first.nan_to_num(0, 0, 0).abs().quantile(0.75))
    return torch.allclose(first, second, rtol=1e-6, atol=1e-6 * scale, equal_nan=True)


def _generators() -> bytes:
    """The states of torch's, numpy's and Python's global generators."""
    of_numpy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps([torch.get_rng_state().numpy(), of_numpy, random.getstate()])


def deterministic(activation: Activation) -> None:
    z = _probe().repeat(_COPIES)
    first = activation(z)
    before = _generators()
    for call in range(_CALLS_IF_IT_DRAWS):
        again = activation(z)
        if not (
            torch.equal(first, again)
            or torch.allclose(first, again, rtol=1e-14, atol=0, equal_nan=True)
        ):
            raise InputError(
                f"activation {activation.name!r} is random: it gives different values for one input"
            )
        # If it has drawn no random numbers, two repeats are enough.
        if call > 0 and _generators() == before:
            return


def _mixes_elements(activation: Activation, shape: tuple[int, ...]) -> bool:
    """Whether a value changes when only other elements do."""
    generator = torch.Generator().manual_seed(0)
    z, other, coin = torch.randn(3, *shape, generator=generator, dtype=torch.float64)
    kept, sigma = coin > 0, activation.frozen
    # A function that cannot take this shape has faults that other checks name.
    with suppress(Exception), torch.no_grad():
        sigma = copied(sigma).double() if isinstance(sigma, torch.nn.Module) else sigma
        first, changed, again = (sigma(x.clone())[kept] for x in (z, z.where(kept, other), z))
        return _agree(first, again) and not _agree(first, changed)
    return False


def keeps_elements_apart(activation: Activation) -> None:
    """Refuse a function of groups of features. Many take only the shapes of a real layer."""
    if any(_mixes_elements(activation, shape) for shape in [(2, 240), (2, 240, 2, 2)]):
        raise InputError(
            f"activation {activation.name!r} is not elementwise: a value changes with the other "
            "elements, as in GroupSort, MaxMin or softmax; mw.swap puts it in a model of your own"
        )


def elementwise(activation: Activation) -> None:
    z = _probe()
    whole = activation(z)
    views = [
        activation(z.flip(0)).flip(0),
        activation(z.reshape(2, -1)).flatten(),
        activation(z.reshape(4, 3, -1)).flatten(),
        torch.cat([activation(part) for part in z.split([1, 7, 232])]),
    ]
    if not all(_agree(whole, view) for view in views):
        raise InputError(
            f"activation {activation.name!r} is not elementwise: a value changes with the other "
            "elements or with the tensor's shape"
        )


def leaves_input_alone(activation: Activation) -> None:
    z = _probe()
    activation(z)  # names the error if the function cannot be called at all
    activation.function(z.dtype)(z)
    if not torch.equal(z, _probe()):
        raise InputError(f"activation {activation.name!r} overwrites its input")


def keeps_dtype(activation: Activation) -> None:
    """Calling an `Activation` is the whole check, since the call refuses a changed dtype."""
    for dtype in (torch.float64, torch.float32):
        activation(_probe().to(dtype))


def keeps_precision(activation: Activation) -> None:
    """Refuse a function that returns float64, but computes with less precision.

    Over tiny steps, a function's fourth difference is nothing but its rounding noise.
    """
    values = activation(_probe()[:, None] + torch.arange(5).double() * math.pi * 2.0**-24)
    values = values[values.isfinite().all(dim=1)]
    if not len(values):
        raise InputError(f"activation {activation.name!r} is not finite anywhere near 0")
    scale = values[:, 0].abs().clamp(min=float(values.abs().quantile(0.75)) or 1.0)
    noise = float((values.diff(4).abs()[:, 0] / scale).quantile(0.9))
    if noise > 1e-11:
        raise InputError(
            f"activation {activation.name!r} has a noise of {noise:.0e} in float64; "
            "does it compute in float32?"
        )


def require_sound(activation: Activation) -> None:
    """Refuse a function with which a network's output would not depend on its input alone."""
    keeps_elements_apart(activation)
    deterministic(activation)
    elementwise(activation)
