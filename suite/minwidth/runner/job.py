"""The unit of work: an activation, and the rows that it must yield whatever becomes of it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from minwidth.activation.definition.activation import Activation
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.columns import BOARD_COLUMNS, Row
from minwidth.problem.target import Target
from minwidth.runner.returned import storable
from minwidth.runner.schema import COLUMNS


class Work(Protocol):
    """What a job does with its activation. This is all that the runner knows of it.

    A training function does one run in a job, and a method a batch of cases.
    """

    @property
    def code(self) -> Sequence[Any]:
        """All that every row rests on, but the activation and the targets."""

    @property
    def targets(self) -> Sequence[Target]:
        """The target of each row, or none at all."""

    @property
    def time_limit(self) -> float | None:
        """The seconds that a worker gets for it, unless told."""

    @property
    def needs_own_process(self) -> bool:
        """Whether it draws from the generators that all threads of a process share."""

    def __call__(self, activation: Activation, places: list[int], device: str) -> list[Row]:
        """The status and the other columns of the rows at these places in the job."""


@dataclass(frozen=True)
class Job:
    """`rows` have the columns that are known before the work, among them a `case_id`.

    If a row of an `essential` job has no result, no later job is of use. The runner fills in the
    rest: the `places` of the rows that it needs, the fingerprints of the code behind each row in
    `prints`, and under each row's place the key with which it is `stored`.
    """

    activation: Activation
    work: Work
    rows: tuple[Row, ...]
    device: str = "cpu"
    essential: bool = False
    places: tuple[int, ...] = ()
    prints: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    stored: Mapping[int, str] = field(default_factory=dict)
    force: bool = False


def activation_columns(activation: Activation, catalogue: Catalogue) -> Row:
    """The columns that describe an activation. A parameter gets a prefix if its name is taken."""
    source = catalogue.activations.source_of(activation)
    taken = {*COLUMNS, *BOARD_COLUMNS}
    params = {f"param_{k}" if k in taken else k: storable(v) for k, v in activation.params.items()}
    return {
        "activation": activation.name,
        "family": activation.family,
        **params,
        "param_columns": json.dumps(list(params)),
        "plugin": source.name if source else None,
        "plugin_version": source.version if source else None,
    }
