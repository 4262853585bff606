"""A results folder: a JSON file for each finished case, and one Parquet table of them all."""

import uuid
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthWarning, describe
from minwidth.files import write_atomically
from minwidth.plugins.columns import Row
from minwidth.problem.fingerprint import digest
from minwidth.runner.schema import (
    FORMAT_VERSION,
    UNFINISHED,
    as_table,
    conformed,
    distinct,
    joined,
    require_plausible,
    without_lost,
)
from minwidth.runner.sealing import from_json, from_parquet, to_json, to_parquet

TABLE, CASES = "results.parquet", "cases"
#: A run that ends meanwhile may have its table overwritten, so ours is written again, this often
#: at most. A lock would do the same, but some file systems keep one after its holder is killed.
_MOST_PASSES = 3

Content = TypeVar("Content")
#: Case files, each with its rows.
Cases = list[tuple[Path, list[Row]]]


class _NotOurs(InputError):
    """A file of a later release or another program. Nothing may replace it."""


class _Unreadable(InputError):
    """The system could not read a file just now, which says nothing about its content."""


class Store:
    """One folder. Several runs may write to it at once."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        #: Whether the table held every case when the folder was last read, with none added since.
        self._table_is_whole = False

    def open(self) -> pd.DataFrame:
        """Make sure that the folder can be written, before any work is done, and read it."""
        probe = self.folder / CASES / f".{uuid.uuid4().hex}"
        write_atomically(probe, b"")
        probe.unlink()
        return self._with_cases(self._table_to_replace(), to_replace=True)

    def add(self, rows: list[Row]) -> None:
        """Unfinished rows get a file of their own, so that they overwrite no finished one."""
        finished = [row for row in rows if row["status"] not in UNFINISHED]
        unfinished = [row for row in rows if row["status"] in UNFINISHED]
        for own, ending in ((finished, ".json"), (unfinished, "-unfinished.json")):
            if own:
                self._table_is_whole = False
                name = digest([row["case_id"] for row in own])
                write_atomically(self.folder / CASES / f"{name}{ending}", to_json(own))

    def read(self) -> pd.DataFrame:
        """The latest row of each case."""
        return self._with_cases(_attempt(_read_table, self.folder / TABLE))

    def consolidate(self) -> None:
        """Bring the table up to date. A damaged one is set aside, and not overwritten."""
        try:
            for _ in range(0 if self._table_is_whole else _MOST_PASSES):
                before = self._case_files()
                self._write_table()
                if self._case_files() == before:
                    return
        except _Unreadable as error:
            message = f"{error}. The new rows are in {CASES}, and the next run adds them to {TABLE}"
            warnings.warn(message, MinwidthWarning, stacklevel=2)

    def _write_table(self) -> None:
        path = self.folder / TABLE
        # `open` has named the damaged files.
        with warnings.catch_warnings(action="ignore", category=MinwidthWarning):
            table = self._table_to_replace()
            content = to_parquet(self._with_cases(table, to_replace=True))
        if table is None and path.exists():
            path.rename(path.with_name(f"{TABLE}.damaged-{uuid.uuid4().hex[:6]}"))
        write_atomically(path, content)

    def _case_files(self) -> list[Path]:
        return sorted((self.folder / CASES).glob("[!.]*.json"))

    def _table_to_replace(self) -> pd.DataFrame | None:
        return _attempt(_read_table, self.folder / TABLE, (_Unreadable, _NotOurs))

    def _with_cases(self, table: pd.DataFrame | None, to_replace: bool = False) -> pd.DataFrame:
        """The table with the rows of the case files, which are never older than it."""
        files, stopping = self._case_files(), (_Unreadable,) if to_replace else ()
        cases = [(path, rows) for path in files if (rows := _attempt(_read_case, path, stopping))]
        if table is not None and _holds(table, cases):
            self._table_is_whole = True
            return _latest(table)
        self._table_is_whole = False
        return _latest(joined([table, _typed(cases).sort_values("time")]))


def load_results(folders: str | Path | Iterable[str | Path]) -> pd.DataFrame:
    """Stored rows as one table.

    A case that several places hold with the same key counts once. A file that is damaged, or of a
    later release, is named in a MinwidthWarning, and the rest still load.

    Args:
        folders: One or more results folders, with their subfolders, or Parquet files.

    Returns:
        A row for each case, with the columns that the manual lists under "What is stored?".

    Examples:
        >>> _ = mw.run("relu", "runge", 0.1, out="mine")
        >>> mw.load_results("mine")["status"].tolist()
        ['ok']
    """
    tables = []
    for path in (Path(given).expanduser() for given in as_list(folders)):
        if path.is_file():
            found = [_attempt(_read_table, path)]
        else:
            stores = {inner.parent for name in (TABLE, CASES) for inner in path.rglob(name)}
            found = [Store(folder).read() for folder in sorted(stores)]
        if not any(table is not None and len(table) for table in found):
            cause = "holds no readable results" if path.exists() else "does not exist"
            remedy = "`minwidth run --out FOLDER` writes them"
            if "leaderboard" in path.parts:
                remedy = "`mw.leaderboard(setting)` gives the published rows in any folder"
            raise InputError(f"{path} {cause}; {remedy}")
        tables += found
    if not tables:
        raise InputError("name at least one results folder")
    return distinct(joined(tables))


def _latest(table: pd.DataFrame) -> pd.DataFrame:
    """The last row of each case, where one that failed or timed out replaces no finished one."""
    table = without_lost(table)
    replaced = table["case_id"].duplicated(keep="last") & table["case_id"].notna()
    return table[~replaced].reset_index(drop=True)


def _holds(table: pd.DataFrame, cases: Cases) -> bool:
    """Whether the table has the last row of each case file, which then need not be typed.

    A row keeps its time when it gets a new key or its repeat, so those are compared too.
    """
    written: dict[str, tuple[str, ...]] = {}
    for _, rows in cases:
        for row in rows:
            mark = row["time"], str(row.get("key") or ""), str(row.get("repeat_changes") or "")
            written[row["case_id"]] = max(mark, written.get(row["case_id"], ()))
    # Rows have their time in UTC, as text of one length.
    times = np.datetime_as_string(table["time"].dt.tz_localize(None).to_numpy(), "us")
    keys, repeats = table["key"].fillna(""), table["repeat_changes"].fillna("")
    marks = zip((f"{time}+00:00" for time in times), keys, repeats, strict=True)
    return written.items() <= set(zip(table["case_id"], marks, strict=True))


def _attempt(
    read: Callable[[Path], Content], path: Path, stopping: tuple[type[InputError], ...] = ()
) -> Content | None:
    """What `read` gives; or None, with a warning unless there is no such file.

    A caller that might replace the file names the errors that must stop it.
    """
    try:
        try:
            return read(path)
        except MemoryError:
            raise _Unreadable(f"cannot read {path}: out of memory") from None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except stopping:
        raise
    except (_NotOurs, _Unreadable) as error:
        message = f"{error}. It was left out"
    except Exception as error:  # json, Arrow and pandas each have errors of their own for bad input
        message = f"{path} is damaged and was left out ({describe(error)})"
    warnings.warn(message, MinwidthWarning, stacklevel=2)
    return None


def _typed(cases: Cases) -> pd.DataFrame:
    """All the files' rows at once. If some value is impossible, halving finds its file."""

    def table() -> pd.DataFrame:
        return _plausible(as_table(row for _, rows in cases for row in rows))

    if len(cases) == 1:
        return joined([_attempt(lambda _: table(), cases[0][0])])
    try:
        return table()
    except Exception:
        half = len(cases) // 2
        return joined([_typed(cases[:half]), _typed(cases[half:])])


def _content(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():  # reading a pipe would never end
            raise ValueError("it is not a file")
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise
    except OSError as error:
        raise _Unreadable(f"cannot read {path}: {error.strerror}") from None


def _read_case(path: Path) -> list[Row]:
    rows = from_json(_content(path))
    _require_known_format(path, max(row["format_version"] for row in rows))
    for name in ("case_id", "status", "time"):
        if not all(isinstance(row.get(name), str) for row in rows):
            raise ValueError(f"a row has no {name}")
    return rows


def _read_table(path: Path) -> pd.DataFrame:
    table = from_parquet(_content(path))
    if "case_id" not in table and "status" not in table:
        raise _NotOurs(f"{path} is not a table of results; choose another folder")
    _require_known_format(path, max(table.get("format_version", []), default=FORMAT_VERSION))
    return _plausible(conformed(table))


def _plausible(table: pd.DataFrame) -> pd.DataFrame:
    "".join(table.columns).encode()  # Parquet takes only names that are valid text
    require_plausible(table)
    return table


def _require_known_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise _NotOurs(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade minwidth"
        )
