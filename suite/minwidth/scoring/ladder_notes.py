"""A note beside a ladder's rows that says which scores are its rungs.

A rung's rows are those of a plain score, so that each reuses the other's. The rows alone therefore
cannot tell a ladder of steps from a sweep over learning rates, which has no speed-up.
"""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from minwidth.errors import MinwidthWarning
from minwidth.files import write_atomically
from minwidth.plugins.columns import Row
from minwidth.problem.fingerprint import digest
from minwidth.scoring.pools import score_rows

_FILE = "ladder-{}.json"


class LadderNote(BaseModel):
    """`rungs` has each rung's options, and `scores` the key of its rows in `score_rows`."""

    format_version: Literal[1] = 1
    baseline: str
    rungs: list[dict[str, bool | int | float | str]] = Field(min_length=2)
    scores: list[str] = Field(min_length=2)


def write_note(
    folder: Path, rungs: Sequence[Row], parts: Sequence[pd.DataFrame], baseline: str
) -> None:
    """Each ladder has a file of its own, since several runs may write to one folder at once."""
    scores = [key for rows in parts for key in score_rows(rows)]
    note = LadderNote(baseline=baseline, rungs=list(rungs), scores=scores)
    write_atomically(folder / _FILE.format(digest(scores)), note.model_dump_json(indent=1).encode())


def notes_in(folders: Iterable[Path]) -> list[LadderNote]:
    """The ladders in these folders and their subfolders, less any that is part of a longer one."""
    notes = []
    pattern = _FILE.format("[0-9a-f]" * len(digest()))
    for path in sorted(path for folder in folders for path in folder.rglob(pattern)):
        try:
            notes.append(LadderNote.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError):
            message = f"{path.name} is damaged or of a later release, so its rungs are shown apart"
            warnings.warn(message, MinwidthWarning, stacklevel=2)
    longest: list[LadderNote] = []
    for note in sorted(notes, key=lambda note: -len(note.scores)):
        if not any(set(note.scores) <= set(other.scores) for other in longest):
            longest.append(note)
    return longest
