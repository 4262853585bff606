"""How to read a setting's results: as digits, or as a training function's loss."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import TypeAdapter

#: Rounding alone can move a whole score of relative errors by about this many digits.
ROUNDING = 0.01
CAVEAT = "Digits hold at this size and budget, and do not predict the accuracy of large networks."
#: A loss of this size stands for infinity. Loggers and `nan_to_num` write the largest float in its
#: place, and bfloat16's largest is just above this.
_INFINITE = 3e38


@dataclass(frozen=True)
class Scale:
    """A scale of digits. Rows carry their scale, so that their table needs no plugin.

    `column` holds what is compared, `of` says what digits are the digits of, and `beside` names
    further columns to average. `mw.Setting` explains the rest.
    """

    column: Literal["digits", "loss"] = "digits"
    unit: str = "digits"
    better: Literal["lower", "higher"] = "higher"
    worst: float | None = 0.0
    precision: float | None = None
    margin: float | None = None
    rounding: float = ROUNDING
    decimals: int | None = 2
    of: str = "the relative L2 error on fresh points"
    beside: Sequence[str] = ()

    #: What a reader must know about results on this scale.
    caveat: ClassVar[str] = CAVEAT
    #: Whether a run is the user's own training, and differs from the next in its seed alone.
    of_own_runs: ClassVar[bool] = False

    @property
    def sign(self) -> int:
        """A result times this is its *merit*, of which more is always better."""
        return 1 if self.better == "higher" else -1

    @property
    def heading(self) -> str:
        return "Mean correct digits"

    @property
    def meaning(self) -> str:
        """What is compared, and what becomes of a run that diverges."""
        return (
            f"A problem's digits are -log10 of {self.of}. Digits are kept between 0 and 6, and a "
            "fit that diverges counts as 0."
        )

    def diverged(self, rows: Any) -> Any:
        """For a row that has a result, or for each in a table of them."""
        return rows["error"] == math.inf


class LossScale(Scale):
    caveat = ""
    of_own_runs = True

    @property
    def heading(self) -> str:
        return f"Mean results ({self.better} is better)"

    @property
    def meaning(self) -> str:
        unit = f" in {self.unit}" if self.unit else ""
        text = f"A problem is one seed. A lead is by how much the result{unit} is {self.better}."
        if self.worst is not None:
            return f"{text} A run that diverges counts as {self.worst:g}."
        return f"{text} An activation with a run that diverged has no mean, and is never better."

    @staticmethod
    def diverged(rows: Any) -> Any:
        return ~(np.abs(rows["loss"]) < _INFINITE)


def scale_from(fields: Mapping[str, Any]) -> Scale:
    """The inverse of `asdict`. It raises pydantic's ValidationError for damaged fields."""
    scale = TypeAdapter(Scale).validate_python(fields)
    return LossScale(**vars(scale)) if scale.column == "loss" else scale


def decimals_for(half_width: float) -> int:
    """The decimals that show an interval of this half-width to two digits."""
    return min(max(1 - math.floor(math.log10(half_width)), 0), 10)
