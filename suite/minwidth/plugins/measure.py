"""A measure as a plugin brings it: how a setting turns a network's outputs into an error."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
from numpy.typing import NDArray

from minwidth.arguments import require_name
from minwidth.errors import InputError
from minwidth.plugins.columns import BOARD_COLUMNS, CORE_COLUMNS

#: From a network's outputs and the target's values, both of shape (n, d_out), to one number.
Figure = Callable[[NDArray[np.float64], NDArray[np.float64]], float]


@dataclass(frozen=True, eq=False)
class Measure:
    """What a setting's digits are the digits of, in place of the relative L2 error.

    The core draws fresh points, runs the network on them, and calls these functions with its
    outputs and the target's values, as arrays of shape (n, d_out).

    Args:
        name: What its rows call it.
        error: The relative error: 0 is perfect, and 1 is no better than the best constant.
        classes: Whether it takes problems of classes, whose values are one-hot rows.
        beside: Further figures by name. Each becomes a column of the rows and of the table.
        description: What the error is, as words that follow "-log10 of".

    Example:
        >>> worst = mw.Measure("worst", lambda out, y: abs(out - y).max() / abs(y - y.mean()).max())
        >>> own = mw.Setting("own", "fitted", {"depth": 2, "budget": 20}, measure=worst)
        >>> mw.score("silu", setting=own, problems=2).attrs["measure"]
        'worst'
    """

    name: str
    error: Figure = field(repr=False)
    _: KW_ONLY
    classes: bool = False
    beside: Mapping[str, Figure] = field(default_factory=dict, repr=False)
    description: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        require_name("a measure", self.name)
        if not isinstance(self.beside, Mapping):
            raise InputError(f"measure {self.name!r}: beside must map names to functions")
        for name, figure in [("error", self.error), *self.beside.items()]:
            require_name(f"a figure of measure {self.name!r}", name)
            if not callable(figure):
                raise InputError(f"measure {self.name!r}: {name} must be callable, not {figure!r}")
        if taken := set(self.beside) & {*CORE_COLUMNS, *BOARD_COLUMNS}:
            raise InputError(
                f"measure {self.name!r}: the core fills in {', '.join(sorted(taken))}; "
                "choose another name"
            )
