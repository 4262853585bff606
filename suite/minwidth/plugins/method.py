"""A method as a plugin registers it: what it is given, what it gives back, and what it refuses."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal

import pandas as pd
import psutil
import torch
from pydantic import create_model
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Keys, Several, checked, require_count, require_name
from minwidth.errors import InputError, ToleranceMissed, Unsupported, describe
from minwidth.network.measurement.error import ErrorMeter, Measurement
from minwidth.plugins.columns import COLUMN_TYPES, CORE_COLUMNS, MEASURED, Row
from minwidth.problem.target import Target
from minwidth.problem.task import DTYPES, Task


@dataclass(frozen=True)
class Case:
    """What one row is about. `options` holds one value for each of the method's options."""

    activation: Activation
    task: Task
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def target(self) -> Target:
        return self.task.target

    @property
    def tolerance(self) -> float:
        return self.task.tolerance

    @property
    def p(self) -> float:
        return self.task.p

    @property
    def dtype(self) -> str:
        return self.task.dtype


@dataclass(frozen=True)
class Built:
    """A method's answer to a case. It holds no error: the core measures `model`.

    `reason` is what to say if that misses, or if there is no model. `meter` is the sample to
    measure on, where the method knows places that a plain one would miss. `status` is that of
    a row with no model. `shape` has the `width` and `depth` of a model that is no plain stack.
    """

    model: nn.Module | None
    columns: Row = field(default_factory=dict)
    reason: str | Callable[[Measurement], str] = ""
    meter: ErrorMeter | None = None
    status: str = "missed"
    shape: Row = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Method:
    """A way to get a network: `build(case)` returns a torch module from (n, d_in) to (n, d_out).

    The case has `activation`, `target`, `tolerance`, `p`, `dtype`, `seed`, `options` and `device`.

    To build several cases at once, subclass it and override `build_batch(cases)`: do the shared
    work, and return `super().build_batch(cases)`. In a run, `batches(task, options, seeds)` says
    which cases go together, and a score passes up to 25. They share the batch's time evenly. If it
    raises, a run fails them all, and a score tries each alone.

    Args:
        name: What rows and `--method` call it.
        build: It may raise `mw.Unsupported` or `mw.ToleranceMissed`. The report quotes the first
            line of its docstring.
        options: Each option's default. A list of values gives a case for each.
        columns: The types of its own columns: int, float, bool or str. `build` then returns
            `(module, {column: value})`.
        seeds: How many it takes unless told.
        metric: The column to rank by.
        better: Whether a "lower" or a "higher" metric is better.
        section: Another name for its table of options.
        shown: The columns that a run prints, if not `metric`.
        caveat: What a reader must know about those.
        higher_is_better: Its other columns in which more is better.
        uses_device: Whether it can run on a device other than the CPU.
        takes_gates: Whether it builds gated layers for a gate.
    """

    name: str
    build: Callable[[Case], Any] = field(repr=False)
    _: KW_ONLY
    options: Mapping[str, Any] | type[Keys] = field(default_factory=dict)
    columns: Mapping[str, type] = field(default_factory=dict)
    seeds: int = 1
    metric: str = "error"
    better: Literal["lower", "higher"] = "lower"
    section: str = ""
    shown: tuple[str, ...] = ()
    caveat: str = ""
    higher_is_better: tuple[str, ...] = ()
    uses_device: bool = True
    takes_gates: bool = False
    #: A bundled method counts in a row's key by this number, and not by its code. Raise it with
    #: any change that moves the method's rows.
    version: ClassVar[int] = 0
    #: Values of a bundled method's options that go without saying in a row.
    implied: ClassVar[Mapping[str, Any]] = {}

    def __post_init__(self) -> None:
        require_name("a method", self.name)
        require_count(f"method {self.name!r}: seeds", self.seeds)
        if problem := self._fault():
            raise InputError(f"method {self.name!r}: {problem}")

    def _fault(self) -> str:
        if not callable(self.build):
            return f"build must be callable, not {self.build!r}"
        if not isinstance(self.options, Mapping | type):
            return f"options must map each name to its default, not {self.options!r}"
        if not isinstance(self.columns, Mapping) or set(self.columns.values()) - set(COLUMN_TYPES):
            return f"columns must map each name to int, float, bool or str, not {self.columns!r}"
        options = set(self.options) if isinstance(self.options, Mapping) else set()
        if taken := (set(self.columns) | options - {"width", "depth"}) & set(CORE_COLUMNS):
            return f"the core fills in {', '.join(sorted(taken))}; choose another name"
        if self.metric not in MEASURED and self.columns.get(self.metric, str) is str:
            return f"metric must be a number that it or the core reports, not {self.metric!r}"
        if self.better not in ("lower", "higher"):
            return f"better must be 'lower' or 'higher', not {self.better!r}"
        return ""

    def require_takes(self, activation: Activation) -> None:
        if activation.gate and not self.takes_gates:
            raise InputError(
                f"{activation.name!r} is a gate, which the method {self.name!r} cannot take; "
                "the method `trained` can"
            )

    def checked_options(self, given: Mapping[str, Any], where: str = "") -> Any:
        """Every option, as given or by default."""
        model = self.options
        if isinstance(model, Mapping):
            fields: Any = {name: _option(default) for name, default in model.items()}
            model = create_model("Options", __base__=Keys, **fields)
        return checked(model, given, where)

    def batches(
        self, task: Task, options: Any, seeds: Sequence[int]
    ) -> Iterator[list[tuple[int, Row]]]:
        """The seed and options of each case, grouped as they are to be built together."""
        lists = dict(options)
        for seed, *values in itertools.product(seeds, *lists.values()):
            yield [(seed, dict(zip(lists, values, strict=True)))]

    def variant(self, case: Case) -> Row:
        """The options that give a case a row of its own. A change in another replaces the row."""
        options = case.options.items()
        return {k: v for k, v in options if v is not None and v != self.implied.get(k)}

    def estimate(self, case: Case) -> Row:
        """What a dry run shows: `estimated_depth`, and perhaps a `note`."""
        return {"estimated_depth": case.options.get("depth")}

    def count_recipes(self, options: Mapping[str, Any]) -> int:
        """How many recipes, such as learning rates, a case with these options chooses among."""
        return 1

    def best_recipe(self, rows: pd.DataFrame) -> tuple[Row, Row]:
        """The recipe that did best over these rows, if any ran: by name, and as options."""
        return {}, {}

    def grid_ends(self, rows: pd.DataFrame) -> list[str]:
        """A phrase for each end of its grid of recipes that most of these rows chose."""
        return []

    def build_batch(self, cases: Sequence[Case]) -> list[Built]:
        return [self._built(case) for case in cases]

    def _built(self, case: Case) -> Built:
        try:
            answer = self.build(case)
        except ToleranceMissed as miss:
            return Built(miss.network, reason=str(miss))
        match answer:
            case Built():
                return answer
            case nn.Module():
                return Built(answer)
            case (nn.Module() as model, Mapping() as columns):
                if extra := set(columns) - set(self.columns):
                    names = ", ".join(sorted(map(str, extra)))
                    raise InputError(f"method {self.name!r} did not declare the columns {names}")
                return Built(model, dict(columns))
        raise InputError(
            f"method {self.name!r} returned a {type(answer).__name__}, "
            "not a torch module or (module, columns)"
        )


def _option(default: Any) -> tuple[Any, list[Any]]:
    """A list of values is a case for each, and a value must be of its default's type."""
    kind: Any = type(default) if type(default) in COLUMN_TYPES else Any
    return Several[kind], [default]


def require_plain_task(task: Task) -> None:
    if task.target.tokens or task.dtype not in DTYPES:
        raise Unsupported("this method takes a feed-forward target in float64 or float32")


def require_device(device: str, dtype: str = "float64") -> None:
    """Refuse a device that is missing, or that lacks the dtype, as Apple's `mps` lacks float64."""
    try:
        torch.zeros(1, dtype=getattr(torch, dtype), device=device).cpu()
    except Exception as error:
        raise InputError(
            f"cannot use the device {device!r} for work in {dtype}: {describe(error)}"
        ) from None


@cache
def installed_bytes() -> int:
    return int(psutil.virtual_memory().total)


def require_memory(needed: int, **sizes: int) -> None:
    """Refuse work that needs more bytes than the machine has, and name the `sizes` behind that.

    The limit is the installed memory, not what is free now, so that other programs change no row.
    """
    installed = installed_bytes()
    if needed > installed:
        named = ", ".join(f"{name} {size:,}" for name, size in sizes.items())
        raise Unsupported(
            f"{named} would need {needed // 10**9:,} GB of memory, and this machine has "
            f"{installed // 10**9:,} GB; choose a smaller {' or '.join(sizes)}"
        )
