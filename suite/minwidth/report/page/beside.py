"""The costs, conversions, ladder and study in or beside a results folder, for its activations."""

import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, TypeVar

import pandas as pd

from minwidth.errors import InputError, MinwidthWarning, describe
from minwidth.paper.conversion.convert import COLUMNS
from minwidth.plugins.columns import LADDER_COLUMNS
from minwidth.report.tables.boards import SCORE_TABLE, mean_column
from minwidth.report.tables.phrases import cell, ladder_options
from minwidth.report.tables.studies import detail_grid, verdict_grid
from minwidth.runner.schema import as_table
from minwidth.runner.store import TABLE, load_results
from minwidth.scoring.board import BASELINE, scoreboard

Found = TypeVar("Found")
#: Read as text, so that an activation may be named 1 or NA, and a commit 1e5.
_TEXTS = ["activation", "baseline", "setting", "dtype", "model", "old", "data", "commit"]
_CONVERSION_TEXTS = ["status", "left", "reason"]
#: A study's runs as it stores them, and as they are published, out of `load_results`' reach.
_STUDY_ROWS = [TABLE, "rows.parquet"]
COST_NUMBERS = ["time_ratio", "forward_ns", "backward_ns", "saved_bytes", "saved_ratio"]


class Costs(NamedTuple):
    """`table` has a row for each dtype and activation. `time_ratios` are those in `dtype`."""

    file: str
    table: pd.DataFrame
    baseline: str
    dtype: str
    time_ratios: "pd.Series[float]"


class Ladder(NamedTuple):
    """`table` is like that of `mw.score` with a ladder. `data` says what was trained, if known."""

    file: str
    setting: str
    table: pd.DataFrame
    baseline: str
    data: str = ""


class Study(NamedTuple):
    """`verdicts` and `details` are its two tables as text, and `rows` its runs, if it kept any."""

    file: str
    table: pd.DataFrame
    verdicts: pd.DataFrame
    details: pd.DataFrame
    rows: pd.DataFrame
    ladders: list[Ladder]


class Conversions(NamedTuple):
    """`table` is one of `mw.conversion_table`, or several with a column `model`."""

    file: str
    table: pd.DataFrame


class Beside(NamedTuple):
    costs: Costs | None
    study: Study | None
    conversions: Conversions | None
    sums: Conversions | None
    ladders: list[Ladder]


def found_beside(home: Path, activations: Collection[str]) -> Beside:
    below = [f"{path.parent.name}/{path.name}" for path in sorted(home.glob("*/ladder.csv"))]
    return Beside(
        _read(nearby(home, "costs.csv"), _costs, activations),
        _read(nearby(home, "study.csv", "study/study.csv"), _study, activations),
        _read(nearby(home, "conversions.csv"), _conversions, activations),
        _read(nearby(home, "conversion_sums.csv"), _conversions, activations),
        _read(nearby(home, "ladder.csv", *below), _ladders, activations) or [],
    )


def nearby(home: Path, *names: str) -> Path | None:
    paths = (folder / name for folder in (home.resolve(), home.resolve().parent) for name in names)
    return next((path for path in paths if path.is_file()), None)


def _read(
    path: Path | None, taken: Callable[..., Found], activations: Collection[str]
) -> Found | None:
    """A file that only has the right name must not stop the report."""
    if path is None or not activations:
        return None
    try:
        texts = dict.fromkeys(_TEXTS, str)
        table = pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""])
        is_ours = table["activation"].isin(activations)
        return taken(path, table, is_ours) if is_ours.any() else None
    except KeyError as error:
        cause = f"its first line, split at commas, lacks a column: {error.args[0]}"
    except (InputError, OSError, ValueError, LookupError, TypeError) as error:
        cause = describe(error)
    warnings.warn(f"{_named(path)} was left out ({cause})", MinwidthWarning, stacklevel=2)
    return None


def _named(path: Path) -> str:
    """A report is passed around, so it names a file without its author's home folder."""
    return f"{path.parent.name}/{path.name}"


def _require(table: pd.DataFrame, columns: list[str]) -> None:
    if lacking := [name for name in columns if name not in table]:
        raise KeyError(lacking[0])


def _costs(path: Path, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Costs:
    table = table.astype(dict.fromkeys(COST_NUMBERS, float))
    # `mw.cost` puts its baseline first, and the first dtype stands for all in the overview.
    baseline, dtype = table[table["time_ratio"] == 1][["activation", "dtype"]].iloc[0]
    table = table[is_ours | (table["activation"] == baseline)]
    ratios = table[table["dtype"] == dtype].groupby("activation")["time_ratio"].last()
    return Costs(_named(path), table, baseline, dtype, ratios)


def _study(path: Path, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Study:
    table = table[is_ours].reset_index(drop=True)
    grids = verdict_grid(table), detail_grid(table)
    try:
        rows = load_results(each for each in map(path.with_name, _STUDY_ROWS) if each.is_file())
    except InputError:  # the verdicts stand without the runs
        rows = as_table([])
    # A study's means are against its first baseline.
    lines = table.drop_duplicates("setting").to_dict("records")
    baselines = {row["setting"]: row["baseline"] for row in lines if ladder_options(row)}

    def ladders(path: Path, means: pd.DataFrame, _: object) -> list[Ladder]:
        _require(means, [mean_column(means.iloc[0]), *SCORE_TABLE, *LADDER_COLUMNS])
        by_name = means.set_index("activation").groupby("setting", sort=False)
        found = [(str(setting), own) for setting, own in by_name if setting in baselines]
        return [Ladder(_named(path), name, own, baselines[name]) for name, own in found]

    found = _read(path.with_name("means.csv"), ladders, list(baselines.values()))
    return Study(_named(path), table, *grids, rows, found or [])


def _conversions(path: Path, table: pd.DataFrame, is_ours: "pd.Series[bool]") -> Conversions:
    _require(table, ["status", "error"])
    numbers = {*COLUMNS, "fresh_error", "tolerance"} - set(_CONVERSION_TEXTS)
    table = table.astype({name: float for name in table.columns if name in numbers})
    return Conversions(_named(path), table[is_ours])


def _ladders(path: Path, runs: pd.DataFrame, _: object) -> list[Ladder]:
    """From a line for each run. No activation is dropped, as each one widens the intervals."""
    if "stage" in runs:  # the runs that chose a learning rate would flatter it
        runs = runs[runs["stage"] == "confirming"]
    ladders = []
    for setting, own in runs.assign(setting=runs.get("setting", "")).groupby("setting", sort=False):
        first, names = own.iloc[0], own["activation"].unique()
        baseline = cell(first, "baseline", BASELINE if BASELINE in names else names[0])
        scale = {"unit": cell(first, "unit", ""), "better": cell(first, "better", "lower")}
        options = ladder_options(first) or ["steps"]
        table = scoreboard(own.drop(columns="setting"), baseline, ladder=options, **scale)
        table = table.assign(decimals=table["decimals"].max())
        ladders.append(Ladder(_named(path), str(setting), table, baseline, cell(first, "data", "")))
    if not ladders:
        raise ValueError("it has no run of the stage “confirming” with a setting")
    return ladders
