"""The costs, the conversions and the study in or beside a results folder, for its activations."""

import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, TypeVar

import pandas as pd

from minwidth.errors import MinwidthWarning, describe
from minwidth.paper.conversion.convert import COLUMNS
from minwidth.report.tables.studies import detail_grid, verdict_grid

Found = TypeVar("Found")
#: Read as text, so that an activation may be named 1 or NA.
_NAMES = ["activation", "baseline", "setting", "dtype", "model"]
#: A table of conversions from an earlier release lacks some of these, and a published one the time.
_OPTIONAL = ["width", "headroom", "left", "forward_ratio"]
COST_NUMBERS = ["time_ratio", "forward_ns", "backward_ns", "saved_bytes", "saved_ratio"]


class Costs(NamedTuple):
    """`table` has a row for each dtype and activation. `time_ratios` are those in `dtype`."""

    file: str
    table: pd.DataFrame
    baseline: str
    dtype: str
    time_ratios: "pd.Series[float]"


class Study(NamedTuple):
    """`verdicts` and `details` are its two tables as text."""

    file: str
    table: pd.DataFrame
    verdicts: pd.DataFrame
    details: pd.DataFrame


class Conversions(NamedTuple):
    """`table` is one of `mw.conversion_table`, or several with a column `model`."""

    file: str
    table: pd.DataFrame


class Beside(NamedTuple):
    costs: Costs | None
    study: Study | None
    conversions: Conversions | None


def found_beside(home: Path, activations: Collection[str]) -> Beside:
    return Beside(
        _read(nearby(home, "costs.csv"), _costs, activations),
        _read(nearby(home, "study.csv", "study/study.csv"), _study, activations),
        _read(nearby(home, "conversions.csv"), _conversions, activations),
    )


def nearby(home: Path, *names: str) -> Path | None:
    paths = (folder / name for folder in (home.resolve(), home.resolve().parent) for name in names)
    return next((path for path in paths if path.is_file()), None)


def _read(
    path: Path | None, taken: Callable[..., Found], activations: Collection[str]
) -> Found | None:
    """A file that only has the right name must not stop the report."""
    if path is None:
        return None
    try:
        texts = dict.fromkeys(_NAMES, str)
        table = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
        is_ours = table["activation"].isin(activations)
        # A report is passed around, so it names a file without its author's home folder.
        return taken(f"{path.parent.name}/{path.name}", table, is_ours) if is_ours.any() else None
    except KeyError as error:
        cause = f"its first line, split at commas, lacks a column: {error.args[0]}"
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = describe(error)
    warnings.warn(f"{path} was left out ({cause})", MinwidthWarning, stacklevel=2)
    return None


def _costs(file: str, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Costs:
    table = table.astype(dict.fromkeys(COST_NUMBERS, float))
    # `mw.cost` puts its baseline first, and the first dtype stands for all in the overview.
    baseline, dtype = table[table["time_ratio"] == 1][["activation", "dtype"]].iloc[0]
    table = table[is_ours | (table["activation"] == baseline)]
    ratios = table[table["dtype"] == dtype].groupby("activation")["time_ratio"].last()
    return Costs(file, table, baseline, dtype, ratios)


def _study(file: str, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Study:
    table = table[is_ours].reset_index(drop=True)
    return Study(file, table, verdict_grid(table), detail_grid(table))


def _conversions(file: str, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Conversions:
    table = table.assign(model=table.get("model", "")).fillna({"model": ""})
    columns = [name for name in COLUMNS if name in table or name not in _OPTIONAL]
    texts = ("status", "left", "reason")
    table = table.astype({name: float for name in columns if name not in texts})
    return Conversions(file, table.loc[is_ours, ["model", "activation", *columns]])
