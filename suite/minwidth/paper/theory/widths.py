"""What is known about the minimum width for universal approximation."""

from collections.abc import Iterator
from dataclasses import dataclass

from minwidth.activation.definition.activation import Activation
from minwidth.activation.emulation.traits import Traits
from minwidth.arguments import require_count
from minwidth.errors import unknown_name
from minwidth.plugins.catalogue import Plugins, find_activation

_PAPER = "Kim, Min and Park (2024)"
_SHIN, _YANG = "Shin, Kim, Hwang and Park (2025)", "Yang, Zhou and Zhou (2025)"
_CHU, _KIDGER = "Chu and Weinkove (preprint, 2026)", "Kidger and Lyons (2020)"
#: The n ≥ 2 for which the real projective space of dimension n − 1 immerses in Rⁿ.
_IMMERSIBLE = (2, 3, 4, 7, 8)
_CHOICES = {
    "norm": ("lp", "uniform"),
    "domain": ("compact", "unbounded"),
    "architecture": ("feedforward", "rnn", "brnn"),
}

Bound = tuple[int, str]


def _width(bound: Bound) -> int:
    return bound[0]


def generic_width(d_in: int, d_out: int) -> int:
    """The width that is enough in the uniform norm for almost any activation."""
    return d_in + d_out + 2


@dataclass(frozen=True)
class WidthBounds:
    """lower ≤ minimum width ≤ upper. `upper` is None if we know of no width that suffices."""

    lower: int
    upper: int | None
    source: str

    @property
    def exact(self) -> bool:
        return self.lower == self.upper


def minimum_width(
    d_in: int,
    d_out: int,
    activation: Activation | str = "relu",
    norm: str = "lp",
    *,
    domain: str = "compact",
    architecture: str = "feedforward",
    plugins: Plugins = (),
) -> WidthBounds:
    """The least width at which networks approximate every continuous map from d_in to d_out.

    Args:
        d_in: The number of inputs.
        d_out: The number of outputs.
        activation: A `mw.Activation` or its name. Its class is verified on its values.
        norm: "lp" or "uniform".
        domain: "compact" or "unbounded".
        architecture: "feedforward", "rnn" or "brnn".
        plugins: Plugin files that register the names.

    Returns:
        The known bounds `lower` and `upper`, and their `source`. `upper` is None if no width is
        known to suffice.

    Examples:
        >>> bounds = mw.minimum_width(3, 1, "gelu")
        >>> bounds.lower, bounds.upper
        (3, 3)
    """
    require_count("d_in", d_in)
    require_count("d_out", d_out)
    for (kind, known), given in zip(_CHOICES.items(), (norm, domain, architecture), strict=True):
        if given not in known:
            raise unknown_name(kind, given, known)
    question = _Question(
        d_in, d_out, Traits.of(find_activation(activation, plugins)), norm, domain, architecture
    )
    lower, why = max(question.lower_bounds(), key=_width)
    upper, how = min(question.upper_bounds(), default=(None, "none that we can apply"), key=_width)
    if lower == upper and why == how:
        return WidthBounds(lower, upper, how)
    lead = "" if lower == upper else "only bounds are known. "
    return WidthBounds(lower, upper, f"{lead}Lower: {why}. Upper: {how}.")


@dataclass(frozen=True)
class _Question:
    d_in: int
    d_out: int
    traits: Traits
    norm: str
    domain: str
    architecture: str

    @property
    def _theorem(self) -> str:
        if self.architecture != "feedforward":
            return f"{_PAPER}, on recurrent networks"
        return f"{_PAPER}, Theorem {1 if self.traits.relu else 2}"

    @property
    def _unbounded(self) -> Bound:
        return max(self.d_in + 1, self.d_out), "Park, Yun, Lee and Shin (2021)"

    def lower_bounds(self) -> list[Bound]:
        """A bound for L^p on a cube holds in the stronger settings too, and for an RNN (T = 1)."""
        d_in, d_out, traits = self.d_in, self.d_out, self.traits
        if self.architecture == "brnn":
            return [(1, "none in the paper")]
        source = self._theorem if traits.relu_like else f"the lower-bound argument of {_PAPER}"
        bounds = [(max(d_in, d_out, 2), source)]
        if max(d_in, d_out) == 1 and not traits.monotone:
            bounds = [(1, "the argument against width 1 needs a monotone activation")]
        injective_limit = self.norm == "uniform" and traits.monotone and traits.continuous
        if injective_limit and d_in < d_out <= 2 * d_in:
            bounds.append((d_out + 1, f"{_PAPER}, Theorem 3"))
        if traits.relu and self.norm == "uniform":
            bounds.append((d_in + 1, "Hanin and Sellke (2017)"))
        if traits.rectifier_variant and self.norm == "uniform":
            bounds.append((d_in + 1, _YANG))
        if injective_limit and traits.relu and d_in == d_out == 2:
            bounds.append((4, f"Hwang, as cited by {_CHU}"))
        if injective_limit and d_in in _IMMERSIBLE:
            bounds.append((d_in + min(d_in, d_out), f"{_CHU}, Theorem 1.1"))
        if traits.relu and (self.norm, self.domain) == ("lp", "unbounded"):
            bounds.insert(0, self._unbounded)
        return bounds

    def upper_bounds(self) -> Iterator[Bound]:
        traits, setting = self.traits, (self.norm, self.domain, self.architecture)
        least = max(self.d_in, self.d_out, 2)
        if traits.relu and setting == ("lp", "unbounded", "feedforward"):
            yield self._unbounded
        if traits.relu_like and setting[:2] == ("lp", "compact"):
            yield least, self._theorem
        if traits.analytic and setting == ("lp", "compact", "feedforward"):
            yield least, f"{_SHIN}, for a function that is declared analytic"
        if traits.relu_like and setting == ("uniform", "compact", "feedforward"):
            through = "" if traits.relu else ", through the emulation of ReLU"
            yield self.d_in + self.d_out, f"Hanin and Sellke (2017){through}"
        if traits.elu and setting == ("uniform", "compact", "feedforward"):
            yield max(2 * self.d_in + 1, self.d_out), _YANG
        if traits.continuous and traits.sloped and setting[1:] == ("compact", "feedforward"):
            yield generic_width(self.d_in, self.d_out), _KIDGER
