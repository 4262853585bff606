"""What sets a job of a score apart from one of a run."""

from dataclasses import dataclass, field

from minwidth.plugins.columns import Row
from minwidth.plugins.measure import Measure
from minwidth.problem.target import Target


@dataclass(frozen=True)
class Scoring:
    """What makes a job part of a score.

    `shared` sets the score apart from others. `labels` has further columns for each case.
    The jobs of one score share `target_digests`, as every activation meets the same targets.
    """

    shared: Row
    labels: tuple[Row, ...]
    measure: Measure | None = None
    target_digests: dict[Target, str] = field(default_factory=dict)

    @property
    def standardise(self) -> bool:
        """Whether the activation goes to the method in its standard form, as in most scores."""
        return bool(self.shared.get("standardise", True))
