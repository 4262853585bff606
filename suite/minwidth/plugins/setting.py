"""A setting as a user gives it: a training function, or a method with problems and a measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from minwidth.arguments import Count, Keys, Positive, Several, checked, require_name
from minwidth.errors import InputError
from minwidth.plugins.columns import BOARD_COLUMNS, CORE_COLUMNS
from minwidth.plugins.ladder import Ladder, rungs_of
from minwidth.plugins.method import Method
from minwidth.plugins.scale import ROUNDING, LossScale, Scale, decimals_for
from minwidth.problem.family import ProblemFamily
from minwidth.problem.task import dtype_name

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

    Examples:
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


class _Checked(Keys):
    options: Mapping[str, Any]
    as_typed: Mapping[str, Any]
    tune: Mapping[str, Several[Any]]
    problems: Annotated[Count, Field(ge=2)]
    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    worst: Annotated[float, Field(allow_inf_nan=False)] | None = None
    precision: Positive | None
    margin: Positive | None
    rounding: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    decimals: Annotated[Count, Field(le=10)] | None
    version: Count


@dataclass(frozen=True, eq=False, init=False)
class Setting:
    """Where activations are compared: in a training function, or by a method on a set of problems.

    Where two defaults are given below, the first is a function's and the second a method's.

    Args:
        name: What its rows and `--setting` call it.
        method: A function `train(activation, seed, **options)` that returns a loss, or a dict with
            `loss` and further columns. Or a `mw.Method` or its name, which is scored in digits.
        options: One value for each option that is not to be its default.
        families: For a method: the name of a set of problems, or families and their names.
        problems: How many seeds or problems a score takes unless told: 8, or 30.
        unit: For a function: the unit of its loss, such as "nats".
        better: For a function: whether a "lower" or a "higher" result is better.
        worst: For a function: the result that a run counts as if its own is not finite.
        tune: The values to try for each option that a study tunes, for both sides alike.
        ladder: Options with a value for each rung, such as {"steps": [500, 2000, 8000]}. Scores and
            studies then run on every rung. The first option measures the effort.
        precision: The half-width that a study's intervals reach: none, or 0.05.
        margin: The difference within which two activations are equivalent: twice the precision,
            or 0.1.
        rounding: What every interval is widened by, as rounding can move a score: 0, or 0.01.
        decimals: How many the tables print: as many as the intervals need, or 2.
        standardise: Whether each activation comes in its standard form: no, or yes.
        as_typed: Options that replace those above when activations are taken as typed.
        scale_matters: Whether a study in the standard form also compares the functions as typed.
        dtype: For a method: "float64" or "float32".
        measure: For a method: a `mw.Measure`, in place of the relative L2 error.
        description: Sentences for a paper's methods, or a function from the options to them.
            The first sentence heads a table of scores.
        version: Raise it when the setting changes in a way that minwidth cannot see. Rows of
            different versions never pool.

    Examples:
        >>> deep = mw.Setting("deep", "fitted", {"depth": 12, "budget": 60}, problems=5)
        >>> mw.score("silu", setting=deep).attrs["depth"]
        12
    """

    name: str
    method: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    problems: int = 8
    tune: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    ladder: Ladder = field(default_factory=dict)
    precision: float | None = None
    margin: float | None = None
    rounding: float = 0.0
    decimals: int | None = None
    standardise: bool = False
    as_typed: Mapping[str, Any] = field(default_factory=dict)
    scale_matters: bool = False
    description: str | Callable[[Mapping[str, Any]], str] = field(default="", repr=False)
    version: int = 1

    def __new__(cls, name: str = "", method: Any = None, *more: Any, **keys: Any) -> "Setting":
        """`Setting(...)` makes one of its two kinds."""
        if cls is not Setting:
            return super().__new__(cls)
        kind, noun = (
            (FunctionSetting, "function") if callable(method) else (MethodSetting, "method")
        )
        given = [*keys, *["families"] * (len(more) > 1)]
        for key in set(given) - {each.name for each in fields(kind)}:
            raise InputError(f"setting {name!r}: a {noun} takes no `{key}`")
        return super().__new__(kind)

    def __post_init__(self) -> None:
        require_name("a setting", self.name)
        for each in fields(self):
            if getattr(self, each.name) is None and each.default is not MISSING:
                object.__setattr__(self, each.name, each.default)
        given = {k: value for k, value in vars(self).items() if k in _Checked.model_fields}
        object.__setattr__(self, "tune", checked(_Checked, given, f"setting {self.name!r}: ").tune)
        rungs_of(self.ladder)
        if self.precision and self.precision < 2 * self.rounding:
            raise InputError(
                f"setting {self.name!r}: precision must be at least twice the allowance for "
                f"rounding, {self.rounding:g}, not {self.precision:g}"
            )

    @property
    def method_name(self) -> str:
        return self.method if isinstance(self.method, str) else name_of(self.method)

    @property
    def scale(self) -> Scale:
        margin = self.margin or (self.precision and 2 * self.precision)
        numbers = {name: getattr(self, name) for name in ("precision", "rounding", "decimals")}
        return self._scale({**numbers, "margin": margin})

    def _scale(self, numbers: dict[str, Any]) -> Scale:
        raise NotImplementedError

    def described(self, options: Mapping[str, Any], unless_told: str) -> str:
        """What was done under these options. `unless_told` has a place for the method."""
        text = self.description(options) if callable(self.description) else self.description
        given = ", ".join(f"{k} = {v}" for k, v in options.items() if v is not None)
        method = f"{self.method_name} ({given})" if given else self.method_name
        return text or unless_told.format(method)


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionSetting(Setting):
    """A training function, whose loss is compared."""

    unit: str = ""
    better: Literal["lower", "higher"] = "lower"
    worst: float | None = None

    def _scale(self, numbers: dict[str, Any]) -> Scale:
        if self.precision and not self.decimals:
            numbers["decimals"] = decimals_for(self.precision)
        return LossScale("loss", self.unit, self.better, self.worst, **numbers, of="")


@dataclass(frozen=True, eq=False)
class MethodSetting(Setting):
    """A method on a set of problems, whose networks are compared in digits."""

    families: Sequence[ProblemFamily | str] | ProblemFamily | str = "standard-2"
    _: KW_ONLY
    dtype: str = "float64"
    measure: Measure | None = None
    problems: int = 30
    precision: float | None = 0.05
    margin: float | None = 0.1
    rounding: float = ROUNDING
    decimals: int | None = 2
    standardise: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dtype", dtype_name(self.dtype))
        if not isinstance(self.method, Method | str):
            raise InputError(
                f"setting {self.name!r}: method must be a function, a mw.Method or a name, not "
                f"{self.method!r}"
            )
        if not isinstance(self.measure, Measure | None):
            raise InputError(
                f"setting {self.name!r}: measure must be a mw.Measure, not {self.measure!r}"
            )

    def _scale(self, numbers: dict[str, Any]) -> Scale:
        if self.measure is None:
            return Scale(**numbers)
        of = self.measure.description or f"the measure {self.measure.name} on fresh points"
        return Scale(**numbers, of=of, beside=tuple(self.measure.beside))


def name_of(method: Any) -> str:
    """The name of a method, a function, a `functools.partial` or another callable."""
    method = getattr(method, "func", method)
    return str(getattr(method, "name", getattr(method, "__name__", type(method).__name__)))
