"""Families of random problems, on which activations are scored."""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from minwidth.arguments import require_name
from minwidth.errors import InputError, describe
from minwidth.problem.arrays import Array
from minwidth.problem.data import no_function
from minwidth.problem.sampled import SampledTarget
from minwidth.problem.target import Target

Scalar = Callable[[Any], Any]

#: The (inputs, outputs) that a family takes in turn, unless it has its own.
SHAPES = ((1, 1), (2, 1), (3, 1), (1, 2), (2, 2))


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
    so that any first few are a fair sample. A changed family needs new sets.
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
