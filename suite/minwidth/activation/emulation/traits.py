"""The class of an activation, as its plugin declares it and as its values show it."""

from dataclasses import dataclass

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Chain
from minwidth.activation.definition.shape import corners, jump, values_at
from minwidth.activation.emulation.emulator import distance_to_relu, emulator_for
from minwidth.errors import InputError, Unsupported
from minwidth.problem.arrays import Array

#: A change of less than this share of the value is ignored. torch's Softplus, for one, steps back a
#: little where it switches to the identity.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Traits:
    """The properties of an activation on which the known minimum widths depend."""

    relu: bool
    #: Whether it has an emulation that closes in on ReLU.
    relu_like: bool
    monotone: bool
    continuous: bool
    analytic: bool
    #: Whether it is finite, is not affine, and has a steady slope other than 0 somewhere.
    sloped: bool
    #: Whether it is ELU, CELU or SELU, for which Yang, Zhou and Zhou (2025) give results.
    elu: bool
    #: Whether it is in their wider class: one of those three, a leaky ReLU or Softplus.
    rectifier_variant: bool

    @classmethod
    def of(cls, activation: Activation) -> "Traits":
        try:
            relu_like = emulator_for(activation).converges()
        except Unsupported:
            relu_like = False
        elu, rectifier_variant = _known_formulas(activation)
        return cls(
            relu=is_relu(activation),
            relu_like=relu_like,
            monotone=verified_monotone(activation),
            continuous=jump(activation) is None,
            analytic=verified_analytic(activation),
            sloped=_sloped(activation),
            elu=elu,
            rectifier_variant=rectifier_variant,
        )


def _sloped(activation: Activation) -> bool:
    z = np.sinh(np.linspace(-6, 6.1, 257))
    values = values_at(activation, z[:, None] + 1e-6 * np.arange(9))
    if not np.isfinite(values).all():
        return False
    rises = np.diff(values)
    ends = values[:, 0]
    steady = np.ptp(rises, axis=1) < 1e-2 * np.abs(rises).min(axis=1)
    line = np.interp(z, z[[0, -1]], ends[[0, -1]])
    return bool(steady.any() and np.abs(ends - line).max() > _ROUNDING * np.abs(ends).max())


def _known_formulas(activation: Activation) -> tuple[bool, bool]:
    """The traits `elu` and `rectifier_variant`.

    Each formula's constants are read from three values of σ, and it must then hold on a wide grid.
    """
    sizes = 2 ** np.arange(-12, 14, 1 / 16)
    z = np.concatenate([-sizes, sizes])
    values = values_at(activation, z)
    slope, first, second = values_at(activation, [1.0, -1.0, -2.0])

    def equals(formula: Array) -> bool:
        return np.allclose(values, formula, rtol=1e-7, atol=1e-8)

    with np.errstate(all="ignore"):
        rate = -np.log(second / first - 1)
        curve = first * np.expm1(rate * z.clip(max=0)) / np.expm1(-rate)
        elu = bool(first < 0 < slope and rate > 1e-3 and equals(np.where(z > 0, slope * z, curve)))
    leaky = bool(0 < -first < slope) and equals(np.where(z > 0, slope, -first) * z)
    return elu, elu or leaky or equals(np.logaddexp(0, z))


def verified_analytic(activation: Activation) -> bool:
    """Whether σ is declared analytic, and is not affine.

    Values cannot prove the declaration, but a corner or a jump refutes it, which is an error.
    """
    if not activation.analytic:
        return False
    place = next((corner.at for corner in corners(activation)), jump(activation))
    if place is not None:
        raise InputError(
            f"{activation.name!r} declares analytic=True, but is not smooth at z = {place:.3g}"
        )
    values = values_at(activation, np.linspace(-8, 8, 129))
    return bool(np.abs(np.diff(values, 2)).max() > _ROUNDING * np.abs(values).max())


def is_relu(activation: Activation) -> bool:
    return distance_to_relu(activation, Chain([(1, 0), (1, 0)]), bound=2.0**60) == 0


def verified_monotone(activation: Activation) -> bool:
    """Whether σ never changes direction. It is an error if its plugin declares the opposite."""
    sizes = 2 ** torch.arange(-30, 40, 1 / 256, dtype=torch.float64)
    z = torch.cat([-sizes.flip(0), sizes])
    values = activation(z)
    z, values = z[values.isfinite()], values[values.isfinite()]
    slack = _ROUNDING * values.abs() + 2.0**-49 * (1 + z.abs())
    falls = values.cummax(0).values - values - slack
    rises = values - values.cummin(0).values - slack
    monotone = not ((falls > 0).any() and (rises > 0).any())
    if activation.monotone not in (None, monotone):
        seen = "it never changes direction"
        if not monotone:
            seen = f"it falls towards z = {z[falls.argmax()]:.3g} and rises elsewhere"
        raise InputError(f"{activation.name!r} declares monotone={activation.monotone}, but {seen}")
    return monotone
