"""A text file as named columns of cells. Each line is one row, with a cell for each name."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import pandas as pd

from minwidth.errors import InputError

#: The largest file, in bytes, and the most columns.
MOST_BYTES, MOST_COLUMNS = 10**8, 1000
#: What spreadsheets, R and numpy write for a missing value.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
_NUMBER = re.compile(r"[-+]?([.,]?\d[\d.,]*(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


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
    """The first of tab, semicolon, bar and comma that most lines have outside quotes, or blanks."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines[:1000] if line.strip()]
    common = (mark for mark in "\t;|," if 2 * sum(mark in line for line in bare) > len(bare))
    return next(common, " ")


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
