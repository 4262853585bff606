"""The standard form of an activation: the one function that every a·σ(b·z + c) + d shares.

A network's weights can absorb a, b, c and d, so none of them may change what a fit finds. The form
removes them in three stages:

1. A *frame finder* reads a centre and a unit from the function's own shape, which removes c and the
   size of b. No one finder suits every function, so they are tried in turn. The first is taken that
   gives the same form again when it is run on shifted copies of the function.
2. The values around the centre are scaled to mean 0 and variance 1, which removes d and the size of
   a.
3. The signs of a and b are chosen so that the form best matches a fixed lopsided curve.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.shape import values_at
from minwidth.activation.standard.bends import at_largest_bend, between_logarithms
from minwidth.activation.standard.stretches import Curve as Curve
from minwidth.activation.standard.stretches import Frame, at_fastest_change, at_quietest, at_zero
from minwidth.errors import Unsupported
from minwidth.problem.arrays import Array
from minwidth.problem.fingerprint import fingerprint

#: Finds a function's centre and unit, or returns None if its approach does not suit the function.
FrameFinder = Callable[[Curve], Frame | None]
Values = TypeVar("Values", Array, Tensor)

#: In the order in which they are tried.
_FINDERS: tuple[FrameFinder, ...] = (
    between_logarithms,
    at_largest_bend,
    at_quietest,
    at_fastest_change,
    at_zero,
)
#: If no finder passes the test on shifted copies, the first of these that gave a form is used. The
#: other two are left out because their centres can then stray far from anything of interest.
_FALLBACKS = (between_logarithms, at_largest_bend, at_zero)
#: A finder is tested on copies of σ whose origin lies this many units from the centre it found.
_SHIFTS = (20.0, -6.3)
#: Two forms count as the same if their values, which have variance 1, differ by this much at most.
_SAME = 0.02
#: Two forms tie in their match with the lopsided curve if the matches differ by this share at most.
_EQUAL = 1e-5
#: The standard form is far from the form around the author's origin if its centre is over this many
#: units from 0, or if one form's unit is over this many times the other's.
_FAR = 16.0
#: The search finds a centre to about this share of the unit.
_NOISE = 1e-6
#: The points, in units, on which a form is scaled and compared.
_GRID = np.linspace(-3, 3, 193)
#: A curve with no symmetry, so that a form and its mirror images match it differently.
_LOPSIDED = np.exp(0.9 * _GRID - _GRID**2 / 8) - np.exp(0.9 * _GRID - _GRID**2 / 8).mean()
#: The points on which two functions must agree to share a form in the cache.
_PROBE = np.sinh(np.linspace(-14, 14.1, 1024)) / 64


@dataclass(frozen=True)
class StandardForm:
    """u ↦ (σ(centre + unit·u) − value) / height. Either of `unit` and `height` may be negative."""

    centre: float
    unit: float
    value: float = 0.0
    height: float = 1.0

    def rounded(self) -> "StandardForm":
        """For a reader: a centre or a value that is 0 but for the search's noise becomes 0."""
        centre = self.centre if abs(self.centre) > _NOISE * abs(self.unit) else 0.0
        value = self.value if abs(self.value) > _NOISE * abs(self.height) else 0.0
        return replace(self, centre=centre, value=value)

    def __str__(self) -> str:
        return ", ".join(f"{name} = {number:.7g}" for name, number in vars(self.rounded()).items())

    def of(self, activation: Activation, u: Array) -> Array:
        """The values of `activation` in this form, at `u`."""
        return self.applied(partial(values_at, activation), u)

    def applied(self, sigma: Callable[[Values], Values], u: Values) -> Values:
        """The values of any function `sigma` in this form, at `u`, for arrays and tensors alike."""
        return (sigma(self.centre + self.unit * u) - self.value) / self.height

    def folded(
        self, maps: Iterable[Array], inputs: tuple[Any, Any], outputs: tuple[Any, Any]
    ) -> list[Array]:
        """Rewrite a network that uses this form as the same network with the plugin's own function.

        Each affine map has the shape (outputs, inputs + 1), with its bias in the last column. The
        network was fitted to scaled data: `inputs` and `outputs` are each the (shift, scale) that
        was removed from the target's, and these are folded into the first and the last map as well.
        """
        maps = [affine.astype(float) for affine in maps]
        with np.errstate(all="ignore"):
            for layer, affine in enumerate(maps):
                # The map read (x − shift) / scale. Make it read x itself.
                shift, scale = (self.value, self.height) if layer else inputs
                affine[:, :-1] /= scale
                affine[:, -1] -= (affine[:, :-1] * shift).sum(axis=1)
                # Its result y was used as shift + scale·y. Make it give that directly.
                shift, scale = (self.centre, self.unit) if layer < len(maps) - 1 else outputs
                affine *= scale
                affine[:, -1] += shift
        return maps


#: The form that leaves a function as its author typed it.
AS_TYPED = StandardForm(0.0, 1.0)


@dataclass(frozen=True)
class FunctionKey:
    """A cache key: equal for equal functions, even if each came to this process in its own copy."""

    identity: tuple[str, bytes]
    activation: Activation = field(compare=False)

    @classmethod
    def of(cls, activation: Activation) -> "FunctionKey":
        code = fingerprint(activation.frozen, containers=False)
        return cls((code, values_at(activation, _PROBE).tobytes()), activation)


def standard_form(activation: Activation) -> StandardForm:
    """The form of `activation`, found once in a process. A constant function is Unsupported."""
    return _chosen(FunctionKey.of(activation))[0]


def survives_shifts(activation: Activation) -> bool:
    """Whether shifted copies of `activation` have its standard form."""
    return _chosen(FunctionKey.of(activation))[1]


def rival_form(activation: Activation) -> StandardForm | None:
    """The form around the author's own origin, if the standard one is far from it."""
    with np.errstate(all="ignore"):
        form = standard_form(activation)
        rival = _form_by(at_zero, partial(values_at, activation))
    if rival is None:
        return None
    ratio = abs(rival.unit / form.unit)
    return rival if max(ratio, 1 / ratio, abs(form.centre / form.unit)) > _FAR else None


@lru_cache(maxsize=1024)
def _chosen(key: FunctionKey) -> tuple[StandardForm, bool]:
    """The first form that survives shifts and True, or else a fallback and False."""
    sigma = partial(values_at, key.activation)
    unverified = []
    with np.errstate(all="ignore"):
        for finder in _FINDERS:
            if (form := _form_by(finder, sigma)) is None:
                continue
            if all(_survives(shift, finder, sigma, form) for shift in _SHIFTS):
                return form, True
            if finder in _FALLBACKS:
                unverified.append(form)
    if not unverified:
        raise Unsupported(f"{key.activation.name!r} is constant or not finite wherever we looked")
    return unverified[0], False


def _survives(shift: float, finder: FrameFinder, sigma: Curve, form: StandardForm) -> bool:
    """Whether `finder` gives `form` again for a copy of σ that is shifted by `shift` units."""

    def copy(z: Array) -> Array:
        return sigma(z + (form.centre + shift * form.unit))

    found = _form_by(finder, copy)
    return found is not None and np.allclose(
        found.applied(copy, _GRID), form.applied(sigma, _GRID), 0, _SAME, equal_nan=True
    )


def _form_by(finder: FrameFinder, sigma: Curve) -> StandardForm | None:
    """The form in the finder's frame, or None if it finds none or σ is constant there.

    Among the frame's centres and all signs, it takes the best match with the lopsided curve.
    """
    if (frame := finder(sigma)) is None:
        return None
    # A tie goes to the first form, so the centre nearest 0 comes first: it has the least rounding.
    centres = sorted(frame.centres, key=abs)
    forms = [_scaled(sigma, c, sign * frame.unit) for c in centres for sign in (1, -1)]
    matches = [np.nansum(form.applied(sigma, _GRID) * _LOPSIDED) for form in forms]
    sizes = np.nan_to_num(np.abs(matches), posinf=0)
    best = int((sizes >= (1 - _EQUAL) * sizes.max()).argmax())
    form = forms[best]
    if not 0 < form.height < np.inf:
        return None
    return replace(form, height=-form.height) if matches[best] < 0 else form


def _scaled(sigma: Curve, centre: float, unit: float) -> StandardForm:
    """The form whose finite values on the grid have mean 0 and variance 1; of height 0 if none."""
    values = sigma(centre + unit * _GRID)
    values = values[np.isfinite(values)]
    if not len(values):
        return StandardForm(centre, unit, height=0.0)
    return StandardForm(centre, unit, float(values.mean()), float(values.std()))
