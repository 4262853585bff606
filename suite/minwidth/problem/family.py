"""Families of random problems, of functions or of classes, on which activations are scored."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from minwidth.arguments import require_name
from minwidth.errors import InputError, Unsupported, describe
from minwidth.problem.arrays import Array, Stream, box_like
from minwidth.problem.data import DataTarget, no_function
from minwidth.problem.target import Target

#: From a generator and a count to that many points of one class, of shape (count, d_in).
Sampler = Callable[[np.random.Generator, int], Array]

#: The points from which the inputs' scale is taken, and those that stand for a target in a digest.
_SCALING_POINTS, _PROBE_POINTS = 1024, 32

Scalar = Callable[[Any], Any]

#: The (inputs, outputs) that a family takes in turn, unless it has its own.
SHAPES = ((1, 1), (2, 1), (3, 1), (1, 2), (2, 2))


@dataclass(frozen=True, eq=False)
class SampledTarget(Target):
    """Each class is equally likely, and has one of the `samplers`.

    The function to approximate is each class's probability at a point. Examples of it are
    one-hot rows. `entropy` seeds the draws, so that no two problems share their noise.
    """

    samplers: Sequence[Sampler] = field(repr=False)
    entropy: tuple[int, ...]

    everywhere: ClassVar[bool] = False

    @property
    def pooled(self) -> bool:
        return True

    def examples(self, count: int, stream: Stream, seed: int = 0) -> tuple[Array, Array]:
        rng = np.random.default_rng([*self.entropy, stream, seed])
        labels = rng.integers(self.d_out, size=count)
        points = np.empty((count, self.d_in), np.float32)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            points[members] = self._drawn(self.samplers[label], rng, len(members))
        return points, np.eye(self.d_out, dtype=np.float32)[labels]

    def _drawn(self, sampler: Sampler, rng: np.random.Generator, count: int) -> Array:
        try:
            points = np.asarray(sampler(rng, count), np.float32)
        except Exception as error:
            raise InputError(f"a class of {self.name!r} raised {describe(error)}") from error
        if points.shape != (count, self.d_in) or not np.isfinite(points).all():
            raise InputError(
                f"a class of {self.name!r} gave an array of shape {points.shape}; expected finite "
                f"numbers of shape {(count, self.d_in)}"
            )
        return points

    def extent(self, seed: int = 0) -> Array:
        """The box that has the inputs' mean and deviation."""
        x = self.examples(_SCALING_POINTS, Stream.SCALE)[0].astype(float)
        return box_like(x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1))

    def probe(self) -> bytes:
        return b"".join(part.tobytes() for part in self.examples(_PROBE_POINTS, Stream.SCALE))

    def require_numbers(self) -> None:
        raise Unsupported(
            f"target {self.name!r} is a problem of classes, and has no numbers to fit; use "
            "`minwidth score --setting classify`"
        )

    def require_everywhere(self) -> None:
        self.require_numbers()


def require_classes(target: Target) -> None:
    """Refuse a target whose outputs are not the probabilities of classes."""
    is_table_of_classes = isinstance(target, DataTarget) and target.classes
    if not (is_table_of_classes or isinstance(target, SampledTarget)):
        raise Unsupported(
            f"target {target.name!r} has numbers as outputs, and this needs classes: a family "
            "of them, or a table with a column of them"
        )


def as_classes(target: Target) -> Target:
    """A table with its output read as classes. Any other target must have them already."""
    if isinstance(target, DataTarget):
        return target.as_classes()
    require_classes(target)
    return target


class _Drawn(Target):
    """A drawn function. Its outputs are alike in kind, and a score takes them together."""

    @property
    def pooled(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class ProblemFamily:
    """A way to draw random problems, each output of which is one call of `draw(rng, d_in)`.

    That call returns a function from (n, d_in) in the unit cube to (n,). If the function is cut
    from a recording, it returns `(function, name of the recording)`. With `classes`, each output
    is a class, and the call returns a sampler from `(rng, n)` to n of its points.

    `shapes` are the (inputs, outputs) that the family takes in turn, and `source` is a credit for
    the methods. `problem_set` names its set, in which all families meet each shape together.
    `mixed_set` names the same problems in an order in which the shapes turn with the families,
    so that any first few are a fair sample. A changed family needs new sets. A set belongs to the
    plugin that registers it first.
    """

    name: str
    draw: Callable[[np.random.Generator, int], Any] = field(repr=False)
    _: KW_ONLY
    problem_set: str = ""
    shapes: Sequence[tuple[int, int]] = SHAPES
    source: str = ""
    mixed_set: str = ""
    classes: bool = False

    def __post_init__(self) -> None:
        require_name("a family of problems", self.name)
        if not callable(self.draw):
            raise InputError(f"family {self.name!r}: draw must be callable, not {self.draw!r}")
        if not len(self.shapes) or np.shape(self.shapes)[1:] != (2,):
            raise InputError(f"family {self.name!r}: shapes must be a list of (inputs, outputs)")
        if self.classes and min(d_out for _, d_out in self.shapes) < 2:
            raise InputError(f"family {self.name!r}: each shape needs at least two classes")

    def problem(self, seed: int, number: int) -> Target:
        """Each output is a draw of its own. A problem has no narrow features to be surveyed for."""
        d_in, d_out = self.shapes[number % len(self.shapes)]
        entropy = seed, zlib.crc32(self.name.encode()), number
        rng, name = np.random.default_rng(entropy), f"{self.name}-{seed}-{number}"
        try:
            drawn = [self.draw(rng, d_in) for _ in range(d_out)]
        except Exception as error:
            raise InputError(f"family {self.name!r} raised {describe(error)}") from error
        outputs = tuple(each[0] if isinstance(each, tuple) else each for each in drawn)
        origin = "+".join(sorted({str(each[1]) for each in drawn if isinstance(each, tuple)}))
        if self.classes:
            return SampledTarget(name, no_function, d_in, d_out, outputs, entropy, source=origin)
        return _Drawn(name, partial(_stacked, outputs), d_in, d_out, survey=0, source=origin)


def parsed_problem_name(name: str) -> tuple[str, int, int] | None:
    """The family, seed and number in a name such as `images-1001-0`, or None if it has none."""
    found = re.fullmatch(r"(.+)-(0|[1-9][0-9]{0,19})-(0|[1-9][0-9]{0,19})", name)
    return (found[1], int(found[2]), int(found[3])) if found else None


def _stacked(outputs: Sequence[Scalar], x: Array) -> Array:
    return np.column_stack([output(x) for output in outputs])
