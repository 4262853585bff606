"""A study's files for a paper. In a user's folder, it replaces only what a study wrote there."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.learning import with_parameters
from minwidth.errors import InputError, MinwidthError
from minwidth.files import write_atomically
from minwidth.report.tables.formats import to_csv
from minwidth.report.tables.studies import with_captions
from minwidth.scoring.board import over_settings
from minwidth.studies.contest import CONFIRM, Contest
from minwidth.studies.sweep import jumps

FILES = [
    *["means.csv", "study.csv", "sweep.csv", "table.md", "table.tex"],
    *["methods.txt", "figure.pdf", "caption.txt"],
]
RECORD = ".study.json"
#: The figure draws an activation's learnt shape for at most this many layers of its runs.
_MOST_LEARNT = 12
_SWEEP = [
    *["setting", "activation", "delta", "delta_low", "delta_high", "problems", "reason"],
    *["centre", "unit", "value", "height"],
]


def paper_files(table: pd.DataFrame, contests: Sequence[Contest], methods: str) -> dict[str, bytes]:
    """The content of each file, under its name."""
    from minwidth.report.plot.study import StudyFigure  # pyplot is slow to import

    activations = contests[0].activations
    forms = {name: form for each in contests for name, form in each.rungs[0].forms().items()}
    jumping = jumps([activations[name] for name in contests[0].candidates], forms)
    sweep = _sweep(contests)
    means = over_settings({contest.setting.name: contest.means for contest in contests})
    learnt = {name: shapes for each in contests for name, shapes in learnt_shapes(each).items()}
    figure, pdf = (
        StudyFigure(table, means, sweep, activations, learnt, forms, jumping),
        io.BytesIO(),
    )
    figure.drawn().savefig(pdf, format="pdf", metadata={"CreationDate": None})
    texts = {
        "means.csv": to_csv(means.reset_index()),
        "study.csv": to_csv(table),
        "sweep.csv": to_csv(sweep),
        "table.md": with_captions(table, means, "markdown"),
        "table.tex": with_captions(table, means, "latex"),
        "methods.txt": methods + "\n",
        "caption.txt": figure.caption() + "\n",
    }
    return {"figure.pdf": pdf.getvalue(), **{name: text.encode() for name, text in texts.items()}}


def learnt_shapes(contest: Contest) -> dict[str, list[Activation]]:
    """For each activation that learnt its parameters, its first few layers as they ended."""
    found: dict[str, list[Activation]] = {}
    for name in contest.compared:
        runs = map(json.loads, contest.rows[CONFIRM, name]["learnt"].dropna())
        # A method learns one set for a network, and a training function one for each layer.
        layers = [layer for run in runs for layer in (run if isinstance(run, list) else [run])]
        with suppress(MinwidthError):  # one that differs between channels is no single curve
            for layer in layers[:_MOST_LEARNT]:
                values = np.concatenate([np.ravel(each) for each in layer.values()])
                own = with_parameters(replace(contest.activations[name], gate=False), values)
                found.setdefault(name, []).append(own)
    return found


def _sweep(contests: Sequence[Contest]) -> pd.DataFrame:
    lines = []
    for contest in (each.rungs[0] for each in contests):
        constants = {name: asdict(form.rounded()) for name, form in contest.forms().items()}
        lines += [line | constants.get(line["activation"], {}) for line in contest.sweep()]
    return pd.DataFrame(lines, columns=_SWEEP)


class Record(BaseModel):
    """`files` has the SHA-256 of each file as a study left it, and as the one before did.

    `costs` keeps the ratios that were timed, so that the same study writes the same files again.
    """

    format_version: Literal[1] = 1
    files: dict[str, list[str]] = {}
    costs: dict[str, float] = {}


def require_replaceable(folder: Path) -> Record:
    """The folder's record, or an error that names each file that a study must not replace."""
    try:
        record = _record(folder / RECORD)
        foreign = [name for name in FILES if _is_foreign(folder / name, record)]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    if foreign:
        raise InputError(
            f"a study would replace {', '.join(foreign)} in {folder}, and has no record of "
            "writing what is there now; move that away, or choose another folder"
        )
    return record


def _record(path: Path) -> Record:
    if not path.exists():
        return Record()
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{path} is damaged, or from a later release; move it away with the study's files, "
            "or choose another folder"
        ) from None


def _is_foreign(path: Path, record: Record) -> bool:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        return True
    return path.exists() and _sha256(path.read_bytes()) not in record.files.get(path.name, [])


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_files(folder: Path, contents: Mapping[str, bytes], costs: Mapping[str, float]) -> None:
    """The folder is checked again, since a file may have been edited while the study ran.

    The record goes first and keeps the old digests too, so that an interruption disowns no file.
    """
    record = require_replaceable(folder)
    record.costs.update(costs)
    for name, content in contents.items():
        present = [(folder / name).read_bytes()] if (folder / name).exists() else []
        record.files[name] = list(dict.fromkeys(map(_sha256, [content, *present])))
    write_atomically(folder / RECORD, record.model_dump_json(indent=1).encode())
    for name, content in contents.items():
        write_atomically(folder / name, content)
