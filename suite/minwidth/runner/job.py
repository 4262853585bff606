"""The unit of work: cases of one activation and method that are built together."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from minwidth.plugins.columns import COLUMN_TYPES, MEASURED, SCORE_COLUMNS, Row
from minwidth.plugins.method import Case, Method
from minwidth.problem.fingerprint import digest, outline
from minwidth.runner.results.schema import COLUMNS
from minwidth.runner.scored import Scoring


def column_of(parameter: str) -> str:
    """The column of an activation's parameter: its own name, unless a table has that already."""
    return (
        f"param_{parameter}" if parameter in {*COLUMNS, *SCORE_COLUMNS, "problems"} else parameter
    )


def _fits_column(name: str, value: object) -> bool:
    """Whether an option can be a column too. A list cannot, nor text such as `width="any"`."""
    return type(value) in COLUMN_TYPES and not (name in MEASURED and isinstance(value, str))


@dataclass(frozen=True)
class Job:
    """`plugin` is the name and version of the activation's source, if it was registered.

    `helpers` has, for each case, a digest of the modules that its activation and target import.
    `stored` has the key of each finished row in the results folder, by its case's place.
    """

    method: Method
    method_digest: str
    cases: tuple[Case, ...]
    plugin: tuple[str, str] | tuple[None, None] = (None, None)
    scoring: Scoring | None = None
    helpers: tuple[str, ...] = ()
    stored: Mapping[int, str] = field(default_factory=dict)
    force: bool = False

    @cached_property
    def recipe(self) -> str:
        """A digest of the method's code, and of the options that `blank_rows` do not show."""
        case, shown = self.cases[0], self.method.variant(self.cases[0])
        shared = {k: v for k, v in case.options.items() if k not in shown}
        return digest(self.method_digest, outline(shared), case.task.max_depth)

    @cached_property
    def ids(self) -> list[str]:
        return [row["case_id"] for row in self.blank_rows()]

    def blank_rows(self) -> list[Row]:
        """The rows that this job must yield, whatever becomes of it."""
        labels = self.scoring.labels if self.scoring else [{}] * len(self.cases)
        return list(map(self._blank_row, self.cases, labels))

    def _blank_row(self, case: Case, labels: Row) -> Row:
        target, variant = case.target, self.method.variant(case)
        metric, better = self.method.metric, self.method.better
        if self.scoring:
            variant = {**self.scoring.shared, **variant, "problem_family": labels["problem_family"]}
            metric, better = "digits", "higher"
        shared = {
            "activation": case.activation.name,
            "target": target.name,
            "method": self.method.name,
            "tolerance": float(case.tolerance),
            "p": float(case.p),
            "dtype": case.dtype,
        }
        return {
            **shared,
            **{name: value for name, value in variant.items() if _fits_column(name, value)},
            "seed": case.seed,
            "family": case.activation.family,
            **{column_of(name): value for name, value in case.activation.params.items()},
            "d_in": int(target.d_in),
            "d_out": int(target.d_out),
            "length": int(target.tokens[0]) if target.tokens else None,
            "options": json.dumps(variant, default=repr) if variant else None,
            **labels,
            "headline": metric,
            "headline_better": better,
            "plugin": self.plugin[0],
            "plugin_version": self.plugin[1],
            "device": case.device,
            "method_digest": self.recipe,
            "case_id": digest(shared, {**variant, "seed": case.seed}),
        }
