"""Whether a training function's stored runs still hold, as shown by repeating some of them.

No watch on code and files sees all that a run rests on. A repeat does:

- If the code is unchanged, the oldest stored run is repeated. If its result has moved by more than
  the function's noise, something else has changed, and all runs are redone.
- After an edit, one run of each activation is repeated. If it returns the same, its rows stay.
- The first new run is repeated at the end. What changes is the function's noise, or state that
  leaks from run to run. The rows keep it in their column `repeat_changes`.
"""

import json
import math
import sys
import warnings
from collections.abc import Sequence

import pandas as pd

from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.columns import Row
from minwidth.plugins.setting import Setting
from minwidth.problem.fingerprint import digest
from minwidth.runner.execution import Runner
from minwidth.runner.job import Job
from minwidth.runner.returned import FILLED_IN
from minwidth.runner.schema import NO_EVIDENCE, as_rows
from minwidth.scoring.evidence import chance_limit, negligible, noise_limit

#: The columns that say which code a row stands for.
_STAMP = ("key", "activation_digest", "method_digest")
#: A repeat vouches for a group of runs only if more than this share of their losses are distinct.
_LEAST_DISTINCT = 0.75


class Repeats:
    """Executes the jobs of one setting. A method's case rests on its key alone, and has none."""

    def __init__(self, runner: Runner, setting: Setting) -> None:
        self._runner, self._setting = runner, setting
        self._applies = setting.scale.of_own_runs
        self._is_on = self._applies and runner.given.repeats
        #: The job of each run so far, under its `case_id`.
        self._jobs: dict[str, Job] = {}
        #: For each stored key that was looked into, whether its rows stay.
        self._stays: dict[str, bool] = {}
        self._is_checked = False
        #: The rows that have no `repeat_changes` yet, and what they get if it is measured already.
        self._unrepeated: dict[str, Row] = {}
        self._noise: Row | None = None
        #: What the next line says: the counts, and each cause with its activations.
        self._reused = self._redone = 0
        self._causes: dict[str, list[str]] = {}

    def execute(self, jobs: Sequence[Job], title: str) -> pd.DataFrame:
        """As `Runner.execute`."""
        if not self._applies:
            return self._runner.execute(jobs, title)
        new = {job.rows[0]["case_id"]: job for job in jobs}
        new = {case: job for case, job in new.items() if case not in self._jobs}
        self._jobs |= new
        self._review(list(new))
        if self._redone:  # this may take hours, so the user hears why at once
            self._say()
        rows = self._runner.execute(jobs, title)
        lacking = rows["repeat_changes"].isna() & ~rows["status"].isin(NO_EVIDENCE)
        self._unrepeated |= {row["case_id"]: row for row in as_rows(rows[lacking])}
        return rows

    def stages(self) -> list[tuple[str, int, int]]:
        """For a dry run: the least and the most runs that are repeated, if none is stored."""
        return [("repeating", 1, 1)] if self._is_on else []

    def finished(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with their `repeat_changes`, after the last of the runs that decide."""
        self._say()
        unrepeated, self._unrepeated = self._unrepeated, {}
        first = next((row for row in unrepeated.values() if row["status"] == "ok"), None)
        if self._is_on and first and self._noise is None:
            again = self._again(first)
            if again["status"] in NO_EVIDENCE:
                message = f"{_run(first)} failed when it was repeated: {again['reason']}"
                warnings.warn(message, MinwidthWarning, stacklevel=3)
            else:
                self._noise = _changes(first, again)
        if self._noise is None:
            return rows
        column = {"repeat_changes": json.dumps(self._noise)}
        self._runner.amend(list(unrepeated), column)
        return rows.fillna(column)

    def _review(self, cases: list[str]) -> None:
        """Leave each of these stored rows with today's key if it holds, and another if not."""
        stored = self._stored_of(cases)
        if stored.empty:
            return
        if self._runner.given.force:
            self._note("they were forced")
            if self._is_on and not self._is_checked:
                self._check(stored)  # the folder's other rows may be out of date too
            self._redone += len(stored)
            return
        unchanged = stored[stored["key"].isin(self._unedited_keys(stored))]
        if len(unchanged) and not self._is_on:
            self._note("no run was repeated to check them")
        elif len(unchanged) and not self._is_checked:
            self._check(unchanged)
        reused = sum(self._stays[key] for key in self._stored_of(cases)["key"])
        self._reused += reused
        self._redone += len(stored) - reused

    def _stored_of(self, cases: list[str]) -> pd.DataFrame:
        stored = self._runner.stored
        return stored[stored.index.isin(cases)]

    def _unedited_keys(self, stored: pd.DataFrame) -> list[str]:
        """The keys of today's code. The rows of any other are judged by one run of each."""
        unknown = stored[~stored["key"].isin(self._stays)]
        witnesses = {row["case_id"]: row for row in _witnesses(unknown)}
        unedited = []
        for job, rows in self._runner.tried([self._jobs[case] for case in witnesses]):
            witness = witnesses[job.rows[0]["case_id"]]
            self._stays[witness["key"]] = not rows
            if rows:
                self._after_an_edit(job, witness, rows[0])
            else:
                unedited.append(witness["key"])
        return unedited

    def _after_an_edit(self, job: Job, witness: Row, again: Row) -> None:
        stored = self._runner.stored
        alike = stored[stored["key"] == witness["key"]]
        if doubt := self._doubt(witness, again, alike):
            self._note(f"after a change, {doubt}", witness["activation"])
            self._runner.keep(job, [again])
            return
        # A run that diverged keeps its old key and is redone, as the edit may be its cure.
        stamp = {name: again[name] for name in _STAMP} | {"files_read": None}
        self._runner.amend(list(alike.index[alike["status"] == "ok"]), stamp)
        self._stays[again["key"]] = True
        self._note("after a change, a repeated run returned the same", witness["activation"])
        if (alike["status"] != "ok").any():
            self._note("runs that diverged get another try", witness["activation"])

    def _doubt(self, witness: Row, again: Row, alike: pd.DataFrame) -> str:
        """Why the repeat does not vouch for the other runs, or "" if it does."""
        noise = json.loads(witness.get("repeat_changes", "{}"))
        if not self._is_on:
            return "no run was repeated"
        if again["status"] in NO_EVIDENCE:
            return "a repeated run failed"
        if "loss" in noise:
            return "one run cannot vouch for others whose loss never repeats exactly"
        if changed := [name for name in _changes(witness, again) if name not in noise]:
            return f"a repeated run returned a different {changed[0]}"
        losses = alike.loc[alike["status"] == "ok", "loss"]
        if losses.nunique() <= _LEAST_DISTINCT * len(losses):
            return "the loss takes so few values that a repeat may agree by chance"
        return ""

    def _check(self, stored: pd.DataFrame) -> None:
        """Repeat the oldest run, since whatever changed after any run changed after that one."""
        self._is_checked = True
        in_order = as_rows(stored.sort_values("time", kind="stable"))
        oldest = next((row for row in in_order if row["status"] == "ok"), in_order[0])
        again = self._again(oldest)
        is_comparable = again.get("key") == oldest["key"] and again["status"] not in NO_EVIDENCE
        if self._runner.given.force and not is_comparable:
            return
        moved = self._moved(oldest, self._required(again))
        if not moved:
            if not self._runner.given.force:
                self._note("the code is the same, and a repeated run agreed")
            return
        where = " on another processor or number of threads" * _is_elsewhere(oldest, again)
        self._note(f"the code is the same, but {_run(oldest)} returns a different {moved}{where}")
        self._noise = None
        self._outdate()
        self._runner.keep(self._jobs[oldest["case_id"]], [again])

    def _moved(self, stored: Row, again: Row) -> str:
        """The name of a number that has changed by more than the function's noise, or ""."""
        changes = _changes(stored, again)
        if "repeat_changes" in stored:
            noise = json.loads(stored["repeat_changes"])
        elif "loss" in changes:  # its score never got to its end, so the noise is measured now
            noise = self._noise = _changes(again, self._required(self._again(stored)))
        else:
            return ""
        rows = self._runner.stored
        rows = rows[rows["options"] == stored["options"]]
        if "loss" in noise:
            limit = noise_limit(rows, stored["activation"])
            if changes.get("loss", 0) > min(limit, chance_limit(noise["loss"], freedom=1)):
                return "loss"
        elif _is_elsewhere(stored, again):  # every number may be rounded differently there
            return "loss" if changes.get("loss", 0) > negligible(rows, stored["activation"]) else ""
        # Text is left out, as it may name the host or the process.
        return next((k for k, size in changes.items() if size and k not in noise), "")

    def _outdate(self) -> None:
        """Mark the setting's stored rows, so that none pools with new ones or is reused unseen."""
        stored = self._runner.stored
        for key, alike in stored[stored["setting"] == self._setting.name].groupby("key"):
            marks = {"key": digest(key), "method_digest": digest(alike["method_digest"].iloc[0])}
            self._runner.amend(list(alike.index), marks)
            self._stays[marks["key"]] = False

    def _again(self, row: Row) -> Row:
        ((_, (again,)),) = self._runner.tried([self._jobs[row["case_id"]]], even_if_stored=True)
        return again

    def _required(self, again: Row) -> Row:
        if again["status"] in NO_EVIDENCE:
            raise InputError(
                f"{_run(again)} was repeated to check the stored runs, and failed: "
                f"{again['reason']}. Mend that, or reuse them unchecked with repeats=False "
                "(--no-repeats)"
            )
        return again

    def _note(self, cause: str, *activations: str) -> None:
        self._causes.setdefault(cause, []).extend(activations)

    def _say(self) -> None:
        if self._reused or self._redone:
            causes = (
                f"{cause} ({', '.join(sorted(set(names)))})" if names else cause
                for cause, names in self._causes.items()
            )
            counts = f"{self._reused} stored runs reused, {self._redone} redone"
            print(f"{self._setting.name}: {counts}: {'; '.join(causes)}", file=sys.stderr)
        self._reused = self._redone = 0


def _witnesses(stored: pd.DataFrame) -> list[Row]:
    """For each key, the run whose repeat says most.

    Its loss is finite and like no other's, so that it will not come out the same by chance. Of
    those it is the newest, which any state that leaked between runs has changed most.
    """
    telling = (stored["status"] == "ok") & ~stored.duplicated(["key", "loss"], keep=False)
    order = pd.DataFrame({"telling": telling, "time": stored["time"]})
    ordered = stored.loc[order.sort_values(["telling", "time"]).index]
    return as_rows(ordered.drop_duplicates("key", keep="last"))


def _changes(before: Row, after: Row) -> Row:
    """By how much each value that the function returned has changed. For text that is None."""
    changes: Row = {}
    for name in dict.fromkeys(["loss", *before, *after]):
        old, new = before.get(name), after.get(name)
        if name in FILLED_IN or (pd.isna(old) and pd.isna(new)) or old == new:
            continue
        if (
            isinstance(old, int | float)
            and isinstance(new, int | float)
            and math.isfinite(old - new)
        ):
            changes[name] = abs(old - new)
        else:
            changes[name] = math.inf if name == "loss" else None
    return changes


def _is_elsewhere(stored: Row, again: Row) -> bool:
    return any(stored.get(name) != again.get(name) for name in ("cpu", "threads"))


def _run(row: Row) -> str:
    return f"the run of {row['activation']} with seed {row['seed']}"
