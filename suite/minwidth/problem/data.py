"""Rows of data as a target, split by seed into rows that fit, choose and report."""

import hashlib
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np
import pandas as pd
import torch

from minwidth.errors import InputError, MinwidthWarning, Unsupported
from minwidth.problem.arrays import Array, Indices, Mask, Stream, box_like, constant_columns
from minwidth.problem.classes import could_be_labels, is_text, one_hot, probabilities
from minwidth.problem.target import Target
from minwidth.problem.task import spread_of

#: The distinct rows are shuffled, and each stream takes those between these two shares of them.
_PARTS = {Stream.FIT: (0.0, 0.6), Stream.CHOOSE: (0.6, 0.8), Stream.REPORT: (0.8, 1.0)}
#: The ratio of reporting rows to fitting rows. Seeds split the same table, so their errors are not
#: independent, and an interval over seeds is widened by this.
OVERLAP = 1 / 3
#: The fewest distinct rows of a table. A fifth of them report, and a standard error needs ten.
FEWEST_ROWS = 50
#: Enough rows for a column's mean and deviation.
_SCALING_ROWS = 2**16
#: Rows with less than this share of the whole table's spread do not stand for the table.
_LEAST_SPREAD = 1 / 4
#: A value is far out if its distance from the rest is this many times their range.
_FAR = 10
#: Values that are far out make up at most this share of a column, at each end.
_FAR_SHARE = 0.1
#: Distinct whole numbers count the rows if they span less than this many times their number.
_COUNTER_SPAN = 1.25


def no_function(_: Any) -> NoReturn:
    raise Unsupported("data has no value between its rows")


@dataclass(frozen=True, eq=False)
class DataTarget(Target):
    """`groups` numbers the distinct rows of `inputs`, so that repeats stay together.

    `columns` names the inputs, if they came with names, and `output_names` names the outputs,
    by their positions if they came with none. In a table of classes, `classes` names them, and
    each row of `outputs` holds that row's probability of each.
    """

    inputs: Array = field(repr=False, compare=False)
    outputs: Array = field(repr=False, compare=False)
    groups: Indices = field(repr=False, compare=False)
    columns: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    #: Warnings about outputs that may be labels. They wait until those are used as numbers.
    doubts: tuple[str, ...] = field(default=(), repr=False, compare=False)

    everywhere: ClassVar[bool] = False

    def as_classes(self) -> "DataTarget":
        """The same rows as a table of classes: one output is read as labels, and several as
        one-hot columns or probabilities."""
        if self.classes:
            return self
        if self.d_out == 1:
            subject = f"target {self.name!r}: the output {self.output_names[0]!r}"
            outputs, names = one_hot(subject, pd.Series(self.outputs[:, 0]))
        else:
            outputs, names = probabilities(f"target {self.name!r}", self.outputs), self.output_names
        return replace(
            self, d_out=len(names), outputs=outputs, output_names=names, classes=names, doubts=()
        )

    def require_numbers(self) -> None:
        if self.classes:
            raise Unsupported(
                f"target {self.name!r} has {len(self.classes)} classes, such as "
                f"{self.classes[0]!r}, and this fits numbers; to compare activations on it, use "
                "`minwidth score --setting classify`"
            )
        for doubt in self.doubts:
            warnings.warn(doubt, MinwidthWarning, stacklevel=2)

    def rows(self, stream: Stream, seed: int) -> Indices:
        """The stream's rows, shuffled."""
        rng, count = np.random.default_rng(seed), int(self.groups.max()) + 1
        places, (start, stop) = rng.permutation(count)[self.groups], _PARTS[stream]
        return rng.permutation(np.flatnonzero((start * count <= places) & (places < stop * count)))

    def examples(self, count: int, stream: Stream, seed: int = 0) -> tuple[Array, Array]:
        rows = self.rows(stream, seed)[:count]
        return self.inputs[rows], self.outputs[rows]

    def extent(self, seed: int = 0) -> Array:
        """The box that has the fitting rows' mean and deviation."""
        x = self.examples(_SCALING_ROWS, Stream.FIT, seed)[0]
        deviation = np.where(constant_columns(x), 1 + np.abs(x[0]), x.std(axis=0))
        return box_like(x.mean(axis=0), deviation)

    @property
    def pooled(self) -> bool:
        return bool(self.classes)

    def least_spread(self, p: float) -> float:
        return _least_spread(self.outputs, p)

    def least_spreads(self, p: float) -> Array:
        """`least_spread` of each output by itself."""
        return np.array([_least_spread(column[:, None], p) for column in self.outputs.T])

    def spreads(self, y: Array, shares: Array, p: float) -> Array:
        """Each output's own spread on the rows `y`, but at least its `least_spreads`."""
        pairs = zip(y.T, self.least_spreads(p) * shares.sum() ** (1 / p), strict=True)
        return np.array([spread_of(column[:, None], shares, p, least) for column, least in pairs])

    @cached_property
    def marks(self) -> Indices:
        """A 32-bit hash of each row's inputs, by which a network knows the rows that made it."""
        return _hashes(self.inputs).astype(np.int32)

    def used_marks(self, seed: int) -> Indices:
        """The marks of the rows that fit and choose."""
        return np.unique(np.delete(self.marks, self.rows(Stream.REPORT, seed)))

    def with_columns(self, columns: tuple[str, ...]) -> "DataTarget":
        """The same rows with just these inputs, in this order, if both sides have names."""
        if not (columns and self.columns) or columns == self.columns:
            return self
        inputs = named_inputs(pd.DataFrame(self.inputs, columns=self.columns), columns)
        return replace(self, columns=columns, **_input_fields(self.name, inputs))

    def probe(self) -> bytes:
        return self._content

    @cached_property
    def _content(self) -> bytes:
        return b"".join(hashlib.sha256(part.data).digest() for part in (self.inputs, self.outputs))


def _least_spread(y: Array, p: float) -> float:
    """A share of the whole table's spread; or the size of outputs that never change."""
    if constant_columns(y).all():
        return float(np.abs(y).max())
    return _LEAST_SPREAD * spread_of(y, np.full(len(y), 1 / len(y)), p)


def data_target(name: str, X: Any, y: Any, source: str) -> DataTarget:
    left, right = f"target {name!r}: X", f"target {name!r}: y"
    given_inputs, given_outputs = _frame(left, X), _frame(right, y)
    inputs = _numbers(left, given_inputs)
    classes: tuple[str, ...] = ()
    doubts = _far_values(left, given_inputs, inputs) + _counters(left, given_inputs, inputs)
    waiting: list[str] = []
    if given_outputs.shape[1] == 1 and is_text(labels := given_outputs.iloc[:, 0]):
        outputs, classes = one_hot(f"target {name!r}: the text column {labels.name!r}", labels)
    else:
        outputs = _numbers(right, given_outputs)
        if outputs.shape[1] == 1 and could_be_labels(outputs):
            waiting = _far_values(right, given_outputs, outputs)
        else:
            doubts += _far_values(right, given_outputs, outputs)
    if len(inputs) != len(outputs):
        raise InputError(f"target {name!r}: X has {len(inputs)} rows, and y has {len(outputs)}")
    labelled = [each.index for each in (X, y) if isinstance(each, pd.DataFrame | pd.Series)]
    if len(labelled) == 2 and not labelled[0].equals(labelled[1]):
        raise InputError(
            f"target {name!r}: X and y have different indices; align them, or pass y.to_numpy() "
            "to pair the rows by position"
        )
    target = DataTarget(
        name=name,
        f=no_function,
        d_out=outputs.shape[1],
        outputs=outputs,
        columns=_names(X),
        output_names=classes or _names(y) or tuple(f"y{k}" for k in range(outputs.shape[1])),
        classes=classes,
        doubts=tuple(waiting),
        source=source,
        **_input_fields(name, inputs),
    )
    for doubt in doubts:
        warnings.warn(doubt, MinwidthWarning, stacklevel=3)
    return target


def _input_fields(name: str, inputs: Array) -> dict[str, Any]:
    """The fields of a data target that follow from its inputs."""
    # A column that counts the rows would let repeats of a row pass for new rows.
    groups = _groups(np.where(_counting(inputs), 0, inputs))
    if groups.max() + 1 < FEWEST_ROWS:
        groups = _groups(inputs)
    if (count := groups.max() + 1) < FEWEST_ROWS:
        raise InputError(
            f"target {name!r}: X has {count} distinct rows, and a split needs {FEWEST_ROWS}"
        )
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    high = np.where(high > low, high, low + 1 + np.abs(low))
    box = tuple(zip(low.tolist(), high.tolist(), strict=True))
    return {"d_in": inputs.shape[1], "inputs": inputs, "groups": groups, "domain": box}


def named_inputs(frame: pd.DataFrame, columns: tuple[str, ...]) -> Array:
    """These columns of a frame as numbers, or all of them if `columns` is empty."""
    frame = frame.rename(columns=str)
    if missing := [name for name in columns if name not in frame]:
        raise InputError(
            f"the network needs the columns {missing}, and the table has {list(frame.columns)}"
        )
    try:
        return (frame[list(columns)] if columns else frame).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"the network's inputs must be numbers ({error})") from None


def _names(X: Any) -> tuple[str, ...]:
    if isinstance(X, pd.Series) and isinstance(X.name, str):
        return (X.name,)
    if not isinstance(X, pd.DataFrame) or isinstance(X.columns, pd.RangeIndex):
        return ()
    names = tuple(map(str, X.columns))
    return names if len(set(names)) == len(names) else ()


def _hashes(inputs: Array) -> Indices:
    return pd.util.hash_pandas_object(pd.DataFrame(inputs + 0.0), index=False).to_numpy()


def _frame(label: str, given: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(given.numpy(force=True) if torch.is_tensor(given) else given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} must be a table with a row for each sample ({error})") from None
    if table.empty:
        raise InputError(f"{label} is empty: it has no {'columns' if len(table) else 'rows'}")
    return table.infer_objects()


def _numbers(label: str, table: pd.DataFrame) -> Array:
    """Our own float64 copy, a column for each variable."""
    columns = []
    for column, cells in table.items():
        if cells.dtype.kind not in "fiub":
            raise InputError(
                f"{label} has text or other {cells.dtype} values in column {column!r}; "
                "drop it, or encode it as numbers"
            )
        if (odd := ~np.isfinite(cells.to_numpy(float, na_value=np.nan))).any():
            raise InputError(
                f"{label} has {odd.sum()} missing or infinite values in column {column!r}, the "
                f"first in row {table.index[odd.argmax()]}; drop those rows, or fill them in"
            )
        values = cells.to_numpy(np.float32 if cells.dtype == np.float32 else float)
        columns.append(np.full_like(values, values[0]) if constant_columns(values) else values)
    return np.ascontiguousarray(np.column_stack(columns), dtype=float)


def _far_values(label: str, table: pd.DataFrame, numbers: Array) -> list[str]:
    """A warning for each column that has values far outside its others."""
    found = []
    for column, values in zip(table.columns, numbers.T, strict=True):
        if (far := _far_out(values)).any():
            found.append(
                f"{label} has {values[far][0]:g} in column {column!r}, row "
                f"{table.index[far][0]}, far outside the rest ({far.sum()} such in all); "
                "if that stands for a missing value, drop those rows"
            )
    return found


def _groups(inputs: Array) -> Indices:
    return pd.factorize(_hashes(inputs))[0]


def _counting(inputs: Array) -> Mask:
    """Which inputs only count the rows."""
    whole = (inputs % 1 == 0).all(axis=0) & (np.ptp(inputs, axis=0) < _COUNTER_SPAN * len(inputs))
    whole[whole] = np.diff(np.sort(inputs[:, whole], axis=0), axis=0).all(axis=0)
    return np.asarray(whole)


def _counters(label: str, table: pd.DataFrame, inputs: Array) -> list[str]:
    """A warning for a counter that alone tells the rows apart. One with no other is a time axis."""
    counting = _counting(inputs)
    if (
        counting.all()
        or not counting.any()
        or _groups(inputs[:, ~counting]).max() + 1 >= FEWEST_ROWS
    ):
        return []
    column = table.columns[counting][0]
    return [
        f"{label} has a column {column!r} that only counts the rows, and under {FEWEST_ROWS} "
        "distinct rows without it. Unless it is a real input, repeats pass for new rows and "
        "flatter the error; then leave it out (--ignore)"
    ]


def _far_out(values: Array) -> Mask:
    """Which values lie far outside the rest, with a wide gap between.

    If the rest are all equal, as with a rare 1 among zeros, no value is far out.
    """
    ordered, ends = np.sort(values), int(_FAR_SHARE * len(values))
    low, high = ends, len(values) - 1 - ends
    wide = np.flatnonzero(np.diff(ordered) > _FAR * (ordered[high] - ordered[low]))
    low, high = (
        wide[wide < low].max(initial=-1) + 1,
        wide[wide >= high].min(initial=len(values) - 1),
    )
    reach = _FAR * (ordered[high] - ordered[low])
    return np.asarray((reach > 0) & (np.abs(values - values.clip(*ordered[[low, high]])) > reach))


def split_seed(target: Target, seed: int) -> int:
    """The seed of the points, for a method whose seeds all use the same points of a function.

    A table is still split anew by each seed.
    """
    return 0 if target.everywhere else seed
