"""A CSV file as a data target: its lines as cells, the choice of columns, and their numbers."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthWarning, unknown_name
from minwidth.problem.classes import is_text
from minwidth.problem.data import DataTarget, data_target

#: The largest file, in bytes, and the most columns.
MOST_BYTES, MOST_COLUMNS = 10**8, 1000
#: What spreadsheets, R and numpy write for a missing value.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)

Names = Iterable[str] | str

_SUFFIXES = (".csv", ".tsv", ".dat", ".txt")
_MEND = "drop that row, write numbers there, or leave the column out with --ignore"
_TRUTH = {"true": 1, "false": 0}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def read_cells(path: Path) -> pd.DataFrame:
    """The rows below the names as stripped text, each under the number of its line."""
    lines = _text(path).split("\n")
    comments = list(takewhile(lambda line: line.startswith("#") or not line.strip(), lines))
    separator = _separator(lines[len(comments) :])
    rows = dict(_rows(path, lines[len(comments) :], separator, len(comments)))
    heading = list(takewhile(lambda line: not any(map(is_number, rows[line])), rows))
    if not heading and (comment := "\n".join(comments).strip()):  # numpy puts the names there
        last = comment.split("\n")[-1].lstrip("#")
        rows = dict(_rows(path, [last], separator, -1)) | rows
    if len(rows) < 2:
        raise InputError(f"{path} is empty: it has no rows below its names")
    top = max(heading, key=lambda line: sum(map(bool, rows[line])), default=min(rows))
    names, rows = rows[top], {line: cells for line, cells in rows.items() if line > top}
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path} has more than {MOST_COLUMNS:,} columns; a sample must be a row")
    for line, cells in rows.items():
        if len(cells) != len(names):
            raise InputError(
                f"{path}: row {line} has {len(cells)} cells, and there are {len(names)} names, "
                f"from {names[0][:40]!r} on. Give every column a name and every row a cell for "
                "each, and save numbers with a decimal point"
            )
        if "\n" in "".join(cells):
            raise InputError(f"{path}: a quote in row {line} runs on into the next line; remove it")
    return pd.DataFrame(list(rows.values()), list(rows), names, object)


def _separator(lines: Sequence[str]) -> str:
    """Tab, semicolon, bar or comma, if most lines have it outside quotes; or else blanks.

    Text may hold the others too. The separator is the one that gives most lines the same number of
    cells, and of those the one that sets most numbers apart.
    """
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines[:1000] if line.strip()]

    def fit(mark: str) -> tuple[int, int]:
        counts = Counter(line.count(mark) for line in bare if mark in line)
        numbers = sum(is_number(cell.strip()) for line in bare for cell in line.split(mark))
        return max(counts.values()), numbers

    common = [mark for mark in "\t;|," if 2 * sum(mark in line for line in bare) > len(bare)]
    return max(common, key=fit, default=" ")


def _rows(
    path: Path, lines: Sequence[str], separator: str, before: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its first line's number. `before` lines precede these."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader, line = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip(" \t\xa0") for cell in row]):
                yield before + line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}: a quote in row {before + line} is not closed at the end of its cell ({error})"
        ) from None


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} is over {MOST_BYTES // 10**6} MB; read it with pandas, and pass it to "
                "mw.Target.from_data"
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def is_csv(wanted: object) -> bool:
    return isinstance(wanted, str | Path) and Path(wanted).suffix.lower() in _SUFFIXES


def csv_target(path: str | Path, y: Names = (), x: Names = (), ignore: Names = ()) -> DataTarget:
    """See `Target.from_csv`. In messages, a row's number is that of its line."""
    file = Path(path).expanduser()
    x, y, ignore = (list(dict.fromkeys(map(str, as_list(names)))) for names in (x, y, ignore))
    table = read_cells(file)
    _require_names(file, list(table.columns), [*x, *y, *ignore])
    table = _without_unnamed(file, table, inputs_are_chosen=bool(x))
    inputs, outputs = _chosen(file, list(table.columns), x, y, ignore)
    columns = {
        name: column_values(f"{path}: column {name!r}", table[name], _MEND, outputs == [name])
        for name in [*inputs, *outputs]
    }
    values = pd.DataFrame(columns)
    name = file.stem.strip() + _choice_in_words(list(table.columns), outputs, x, ignore)
    target = data_target(name, values[inputs], values[outputs], file.name)
    if not y:
        note = f"{path}: the output is the last column, {outputs[0]!r}; --y chooses another"
        warnings.warn(note, MinwidthWarning, stacklevel=2)
    return target


def _require_names(path: Path, names: list[str], chosen: list[str]) -> None:
    """A first row with numbers may be data. To choose a column by name says that it is not."""
    if not chosen and (numbers := list(filter(is_number, names))):
        raise InputError(
            f"{path} starts with numbers, such as {numbers[0]}, where the columns' names should "
            "be. Add a row of names; or if these are the names, choose the output with --y"
        )


def _without_unnamed(path: Path, table: pd.DataFrame, inputs_are_chosen: bool) -> pd.DataFrame:
    """Less the empty columns and the row numbers that spreadsheets and pandas leave unnamed."""
    unnamed = table.columns.str.fullmatch(r"(Unnamed: \d+)?")
    for place in [] if inputs_are_chosen else np.flatnonzero(unnamed).tolist():
        cells = set(table.iloc[:, place])
        counts = ({str(start + k) for k in range(len(table))} for start in (0, 1))
        if cells != {""} and cells not in counts:
            raise InputError(
                f"{path}: column {place + 1} has no name, and does not just number the rows; "
                "name it, or choose the inputs with --x"
            )
    return table.loc[:, ~unnamed]


def _chosen(
    path: Path, names: list[str], x: list[str], y: list[str], ignore: list[str]
) -> tuple[list[str], list[str]]:
    """The names of the inputs and of the outputs."""
    if len(names) < 2:
        raise InputError(
            f"{path} has fewer than two columns; part them by commas, semicolons, tabs or blanks"
        )
    for name, count in Counter([*x, *y, *ignore]).items():
        if name not in names:
            raise InputError(f"{path}: {unknown_name('column', name, names)}")
        if count > 1:
            raise InputError(
                f"{path}: column {name!r} is in more than one of --x, --y and --ignore"
            )
    free = [name for name in names if name not in {*x, *y, *ignore}]
    outputs = y or free[-1:]
    inputs = x or [name for name in free if name not in outputs]
    if not inputs or not outputs:
        raise InputError(f"{path}: no column is left as an {'input' if outputs else 'output'}")
    for name in [*inputs, *outputs]:
        if names.count(name) > 1:
            raise InputError(f"{path} has {names.count(name)} columns named {name!r}; rename them")
    return inputs, outputs


def _choice_in_words(names: list[str], outputs: list[str], x: list[str], ignore: list[str]) -> str:
    """What sets a target's name apart from those of other choices from the same file."""
    choice = ",".join(outputs)
    if x:
        choice += f" from {','.join(x)}"
    elif ignore:
        choice += f" without {','.join(ignore)}"
    elif outputs == names[-1:]:
        return ""
    return "[" + re.sub(r"\s", " ", choice) + "]"


def column_values(
    label: str, cells: pd.Series, advice: str, may_be_labels: bool = False
) -> pd.Series:
    """A column's numbers; or its text, if it may be a column of labels and holds no number."""
    cells = cells.mask(cells.isin(MISSING))
    filled = cells.dropna()
    if filled.str.lower().isin(_TRUTH).all():
        return filled.str.lower().map(_TRUTH).reindex(cells.index).astype(float)
    if (odd := filled[pd.to_numeric(filled, errors="coerce").isna()]).empty:
        return cells.astype(float)  # Python's own conversion, which rounds correctly
    text, row = odd.iloc[0], odd.index[0]
    if is_number(text):
        advice = "save numbers with a decimal point, and with no decimal or grouping commas"
    elif may_be_labels and is_text(cells):
        return cells
    raise InputError(f"{label} has the text {text[:40]!r} in row {row}; {advice}")
