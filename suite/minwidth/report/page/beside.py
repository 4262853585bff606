"""What the report takes from in or beside its results folder: costs, a study and asv's history."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

from minwidth.errors import MinwidthWarning, describe
from minwidth.report.tables.studies import study_sentences
from minwidth.runner.results.history import load_history

Found = TypeVar("Found")
#: Read as text, so that an activation may be named 1 or NA.
_NAMES = ["activation", "baseline", "setting", "dtype"]
COST_NUMBERS = ["time_ratio", "forward_ns", "backward_ns", "saved_bytes", "saved_ratio"]


@dataclass(frozen=True, eq=False)
class Costs:
    """`table` has a row for each dtype and activation. `time_ratios` are those in `dtype`."""

    path: Path
    table: pd.DataFrame
    baseline: str
    dtype: str
    time_ratios: "pd.Series[float]"


@dataclass(frozen=True, eq=False)
class Study:
    path: Path
    table: pd.DataFrame
    sentences: list[str]


@dataclass(frozen=True, eq=False)
class Beside:
    costs: Costs | None
    study: Study | None
    history: pd.DataFrame | None


def found_beside(home: Path, activations: Collection[str], history: str | Path | None) -> Beside:
    """Costs and a study may be of other activations, so only the report's own are taken."""
    if not history and (described := _nearby(home, "asv/benchmarks.json")):
        history = described.parent
    study = _nearby(home, "study.csv", "study/study.csv")
    return Beside(
        _attempt(_costs, _nearby(home, "costs.csv"), activations),
        _attempt(_study, study, activations),
        load_history(history) if history else None,
    )


def _nearby(home: Path, *names: str) -> Path | None:
    paths = (folder / name for folder in (home.resolve(), home.resolve().parent) for name in names)
    return next((path for path in paths if path.is_file()), None)


def _attempt(
    read: Callable[[Path, Collection[str]], Found], path: Path | None, activations: Collection[str]
) -> Found | None:
    """A file that only has the right name must not stop the report."""
    try:
        return read(path, activations) if path else None
    except (OSError, ValueError, LookupError, TypeError) as error:
        warnings.warn(f"{path} was left out ({describe(error)})", MinwidthWarning, stacklevel=2)
        return None


def _read(path: Path) -> pd.DataFrame:
    texts = dict.fromkeys(_NAMES, str)
    return pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])


def _costs(path: Path, activations: Collection[str]) -> Costs | None:
    table = _read(path).astype(dict.fromkeys(COST_NUMBERS, float))
    if not table["activation"].isin(activations).any():
        return None
    # `mw.cost` puts its baseline first, and the first dtype stands for all in the overview.
    baseline, dtype = table[table["time_ratio"] == 1][["activation", "dtype"]].iloc[0]
    table = table[table["activation"].isin([baseline, *activations])]
    ratios = table[table["dtype"] == dtype].groupby("activation")["time_ratio"].last()
    return Costs(path, table, baseline, dtype, ratios)


def _study(path: Path, activations: Collection[str]) -> Study | None:
    table = _read(path)
    table = table[table["activation"].isin(activations)]
    return Study(path, table, study_sentences(table)) if len(table) else None
