"""A problem of classes as a target from which labelled points are drawn on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from minwidth.errors import InputError, Unsupported, describe
from minwidth.problem.arrays import Array, Stream, box_like
from minwidth.problem.data import DataTarget
from minwidth.problem.target import Target

#: From a generator and a count to that many points of one class, of shape (count, d_in).
Sampler = Callable[[np.random.Generator, int], Array]

#: The points from which the inputs' scale is taken, and those that stand for a target in a digest.
_SCALING_POINTS, _PROBE_POINTS = 1024, 32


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
