"""A function on a box: reading the box, and calling the function with checks."""

import copy
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import KW_ONLY, InitVar, dataclass, field
from functools import cached_property, lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from minwidth.arguments import require_count, require_name
from minwidth.errors import InputError, MinwidthWarning, Unsupported, describe
from minwidth.problem.arrays import Array, Stream, sobol

Caller = Callable[[Array], Array]


def _call(f: Callable[[Any], Any], like: torch.Tensor | None, points: Array) -> Array:
    """Call `f` on a copy of the points: a numpy array, or a tensor of the same dtype as `like`."""
    own = points.copy()
    with np.errstate(all="ignore"):
        values = f(own if like is None else torch.from_numpy(own).to(like))
    return values.numpy(force=True) if torch.is_tensor(values) else np.asarray(values)


def own_copy(f: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A module as our own copy, on the CPU and in eval mode."""
    if not isinstance(f, nn.Module):
        return f
    module = copy.deepcopy(f).cpu().eval()
    for parameter in module.parameters():
        parameter.requires_grad = False
    return module


def caller_for(f: Callable[[Any], Any], points: Array) -> Caller:
    """A way to call `f` on numpy points, found by trying numpy, float64 and float32 tensors.

    A torch module is tried on tensors first, and any other function on numpy first. If nothing
    works on `points`, the first way is returned, so that its error reaches the user.
    """
    ways: list[Caller] = []
    for dtype in (torch.float64, torch.float32):
        cast = copy.deepcopy(f).to(dtype) if isinstance(f, nn.Module) else f
        ways.append(partial(_call, cast, torch.zeros(0, dtype=dtype)))
    with_numpy = partial(_call, f, None)
    if isinstance(f, nn.Module):
        ways.append(with_numpy)
    else:
        ways.insert(0, with_numpy)
    for way in ways:
        with suppress(Exception):
            way(points)
            return way
    return ways[0]


def _numbers(given: Any) -> Array:
    return np.asarray(given.numpy(force=True) if torch.is_tensor(given) else given, dtype=float)


def checked_box(name: str, d_in: int, domain: Any, low: Any, high: Any) -> Array:
    """(d_in, 2), from pairs or from two corners."""
    cornered = low is not None or high is not None
    if cornered and (domain is not None or low is None or high is None):
        raise InputError(f"target {name!r}: give both low and high, or else domain")
    problem = InputError(
        f"target {name!r}: low and high must each be one number or {d_in}, finite and with "
        f"low < high, not {low!r} and {high!r}"
        if cornered
        else f"target {name!r}: domain must be (low, high), or one such pair for each of the "
        f"{d_in} axes, finite and with low < high, not {domain!r}. For a row of lows and a row "
        "of highs, pass low= and high="
    )
    try:
        if cornered:
            box = np.stack(np.broadcast_arrays(_numbers(low), _numbers(high)), axis=-1)
        else:
            box = _numbers((0, 1) if domain is None else domain)
    except (TypeError, ValueError):
        raise problem from None
    if box.shape not in {(2,), (d_in, 2)} or not np.isfinite(box).all():
        raise problem
    if (box[..., 0] >= box[..., 1]).any():
        raise problem
    reads_both_ways = box.shape == (2, 2) and (box[0] < box[1]).all() and box[0, 1] != box[1, 0]
    if reads_both_ways and isinstance(domain, np.ndarray | torch.Tensor):
        warnings.warn(
            f"target {name!r}: domain was read as one (low, high) pair for each axis, so the first "
            f"runs from {box[0, 0]:g} to {box[0, 1]:g}. If its rows are the lows and the highs, as "
            "in BoTorch, pass low=bounds[0], high=bounds[1]",
            MinwidthWarning,
            stacklevel=4,
        )
    return np.broadcast_to(box, (d_in, 2))


@lru_cache(maxsize=16)
def _probe_points(dimension: int) -> Array:
    return np.random.default_rng(0).random((1024, dimension))


def _checked_slope(name: str, given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < np.inf:
        raise InputError(
            f"target {name!r}: lipschitz must be a finite number, 0 or more, not {given!r}"
        )
    return float(given)


@dataclass(frozen=True, eq=False)
class Target:
    """A function to approximate: `f` maps an array or a tensor (n, d_in) to (n, d_out).

    Args:
        name: What its rows call it.
        f: A function or a module, which is copied.
        d_in: The number of inputs.
        d_out: The number of outputs.
        domain: Its box: one (low, high) pair for each axis, or a single pair for all of them. The
            default is the unit cube.
        low: The box's lowest corner, in place of `domain`.
        high: Its highest corner.
        source: Where the function comes from.
        survey: The most points on which `f` is searched for narrow features. Lower it for a slow
            function.
        lipschitz: Declares that no output changes by more than this times the Euclidean distance
            between two points of the box, which a guaranteed construction relies on.
    """

    name: str
    f: Callable[[Any], Any] = field(repr=False)
    d_in: int
    d_out: int
    _: KW_ONLY
    domain: ArrayLike | None = None
    low: InitVar[ArrayLike | None] = None
    high: InitVar[ArrayLike | None] = None
    source: str = ""
    survey: int = 2**20
    lipschitz: float | None = None

    #: Whether it has a value at every point of its box, and not only at some rows.
    everywhere: ClassVar[bool] = True

    def __post_init__(self, low: ArrayLike | None, high: ArrayLike | None) -> None:
        require_name("a target", self.name)
        if not callable(self.f):
            raise InputError(f"target {self.name!r}: f must be callable, not {self.f!r}")
        require_count(f"target {self.name!r}: d_in", self.d_in)
        require_count(f"target {self.name!r}: d_out", self.d_out)
        require_count(f"target {self.name!r}: survey", self.survey, least=0)
        if self.lipschitz is not None:
            object.__setattr__(self, "lipschitz", _checked_slope(self.name, self.lipschitz))
        box = checked_box(self.name, self.d_in, self.domain, low, high)
        object.__setattr__(self, "domain", tuple(map(tuple, box.tolist())))
        object.__setattr__(self, "f", own_copy(self.f))

    @staticmethod
    def from_data(name: str, X: Any, y: Any, *, source: str = "") -> "Target":
        """Rows of inputs `X` and outputs `y`, as arrays, tensors or DataFrames.

        A `y` of text or categories makes a table of classes, for the setting `classify`.
        """
        from minwidth.problem.data import data_target  # it builds on this class

        return data_target(name, X, y, source)

    @staticmethod
    def from_csv(
        path: str | Path,
        *,
        x: Iterable[str] | str = (),
        y: Iterable[str] | str = (),
        ignore: Iterable[str] | str = (),
    ) -> "Target":
        """A file of rows, whose columns are parted by commas, semicolons, tabs, bars or blanks.

        `y` names the outputs, by default the last column that is left. `x` names the inputs in
        their order, by default all the others. `ignore` names columns that are neither.
        """
        from minwidth.problem.csv import csv_target  # it builds on this class

        return csv_target(path, y, x, ignore)

    @property
    def tokens(self) -> tuple[int, ...]:
        """The axes of a sample between the batch and the features: none for a plain target."""
        return ()

    @property
    def architecture(self) -> str:
        """The kind of network that approximates this target."""
        return "feedforward"

    @property
    def box(self) -> Array:
        """(low, high) of every scalar input of one sample, flattened."""
        return np.tile(np.asarray(self.domain, dtype=float), (*self.tokens, 1))

    @property
    def box_in_words(self) -> str:
        """The domain as it was understood, such as "[-5, 10] × [0, 15]" or "[0, 1]^3"."""
        sides = [f"[{low:g}, {high:g}]" for low, high in self.box[: self.d_in]]
        alike = len(sides) > 1 and len(set(sides)) == 1
        return f"{sides[0]}^{len(sides)}" if alike else " × ".join(sides)

    def locate(self, unit: Array) -> Array:
        """Flat points of the unit cube as inputs, in the target's own coordinates and shape."""
        points = np.empty(unit.shape)
        for axis, (low, high) in enumerate(self.box):  # numpy is slow along a short last axis
            np.clip(low + unit[:, axis] * (high - low), low, high, out=points[:, axis])
        return points.reshape(-1, *self.tokens, self.d_in)

    def at(self, unit: Array) -> Array:
        """Flat values at flat points of the unit cube."""
        return self(self.locate(unit)).reshape(len(unit), -1)

    def require_everywhere(self) -> None:
        if not self.everywhere:
            raise Unsupported(
                f"target {self.name!r} is data, with no value between its rows, and this needs a "
                "function; the methods `fitted`, `trained` and `shallow` take data"
            )

    def require_numbers(self) -> None:
        """Refuse a table of classes, whose outputs are no quantities to fit."""

    def examples(self, count: int, stream: Stream, seed: int = 0) -> tuple[Array, Array]:
        """Inputs and their values, up to `count`, a power of two. No two streams share any."""
        unit = sobol(count, len(self.box), stream, seed)
        return self.locate(unit), self.at(unit)

    def extent(self, seed: int = 0) -> Array:
        """The box to which a method scales its inputs."""
        return self.box

    @property
    def pooled(self) -> bool:
        """Whether a fit and a score take the outputs together, in one unit, and not one by one."""
        return False

    def least_spread(self, p: float) -> float:
        """The least unit of error, for a sample whose own spread may vanish by luck."""
        return 0.0

    def probe(self) -> bytes:
        """Values that stand for the function in a digest."""
        return self.at(_probe_points(len(self.box))).tobytes()

    def __call__(self, x: ArrayLike) -> Array:
        """`f(x)` as float64, or an error that names this target and the point at fault."""
        self.require_everywhere()
        points = np.asarray(x, dtype=float)
        try:
            values = self._raw(points)
        except Exception as error:
            raise InputError(
                f"target {self.name!r} raised at x = {self._failing_point(points).tolist()}: "
                f"{describe(error)}{self._advice(points)}"
            ) from error
        shape = (len(points), *self.tokens, self.d_out)
        if self.d_out == 1 and values.shape == shape[:-1]:
            values = values[..., None]
        if values.shape != shape or values.dtype.kind not in "fiub":
            raise InputError(
                f"target {self.name!r} returned {values.dtype} of shape {values.shape} for "
                f"{len(points)} points starting at x = {points[0].tolist()}; "
                f"expected real numbers of shape {shape}{self._advice(points)}"
            )
        if not np.isfinite(values).all():
            row = np.argwhere(~np.isfinite(values))[0, 0]
            raise InputError(
                f"target {self.name!r} returned {values[row].tolist()} "
                f"at x = {points[row].tolist()}; NaN and inf cannot be approximated"
            )
        return values.astype(float)

    @cached_property
    def _raw(self) -> Caller:
        """Found on first use, since finding it calls the plugin, which may hang or crash."""
        return caller_for(self.f, self.locate(_probe_points(len(self.box))[:8]))

    def _advice(self, points: Array) -> str:
        with suppress(Exception):
            if points.ndim == 2 and np.size(self.f(points[0].copy())) == self.d_out:
                return (
                    ". If f takes one point at a time, pass "
                    "lambda x: numpy.apply_along_axis(f, 1, x)"
                )
        return ""

    def _failing_point(self, points: Array) -> Array:
        while len(points) > 1:
            half = len(points) // 2
            try:
                self._raw(points[:half])
                points = points[half:]
            except Exception:
                points = points[:half]
        return np.asarray(points[0])
