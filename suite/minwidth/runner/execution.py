"""Carrying out jobs: do the rows that are missing, and store each at once."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

import pandas as pd
from pydantic import BeforeValidator
from tqdm.auto import tqdm

from minwidth.arguments import Count, Keys, Positive, Several, checked
from minwidth.errors import InputError
from minwidth.plugins.columns import Row
from minwidth.plugins.method import require_device
from minwidth.problem.fingerprint import digest
from minwidth.runner.evaluation import evaluate
from minwidth.runner.job import Job
from minwidth.runner.keys import Fingerprints
from minwidth.runner.schema import NO_EVIDENCE, UNFINISHED, as_table, joined
from minwidth.runner.sending import Dispatch, Outcomes, on_dask, on_executor
from minwidth.runner.store import Store
from minwidth.runner.workers import Workers

#: Seconds between lines of progress in a log, where each stays for good.
_LOG_EVERY_S = 60


class Running(TypedDict, total=False):
    """Where and how `mw.run`, `mw.score` and `mw.study` do their work.

    Args:
        out: A folder that stores each row as it ends. Stored rows are kept unless they changed.
        force: Redo the stored rows too.
        workers: The number of processes. By default, the work is done in this one.
        timeout: The seconds that a worker gets for one run, or for one batch of cases.
        executor: A `concurrent.futures` executor to run on.
        scheduler: The address of a Dask scheduler to run on.
        device: Where to fit and train. Several devices get a worker each, or share `workers`.
        progress: Show a progress bar.
    """

    out: str | Path | None
    force: bool
    workers: int | None
    timeout: float | None
    executor: Executor | None
    scheduler: str | None
    device: str | Sequence[str]
    progress: bool


class _Checked(Keys):
    out: Any = None
    force: Any = False
    workers: Count | None = None
    timeout: Positive | None = None
    executor: Any = None
    scheduler: str | None = None
    device: Several[Annotated[str, BeforeValidator(str)]] = ["cpu"]
    progress: Any = False


class Runner:
    """Executes one list of jobs after another, with the same workers and the same folder.

    It does no row twice. Nothing starts and no folder is made before the first list.
    """

    def __init__(self, running: Running) -> None:
        self.given = given = checked(_Checked, running)
        self.is_local = not (given.executor or given.scheduler)
        self.device = given.device[0]
        if given.timeout and not self.is_local:
            raise InputError(
                "a timeout cannot be enforced on an executor or a Dask scheduler; remove it, or "
                "use `workers`"
            )
        self._workers = given.workers or len(given.device)
        self._has_workers = bool(given.workers or given.timeout or len(given.device) > 1)
        if self._has_workers + bool(given.executor) + bool(given.scheduler) > 1:
            raise InputError("choose one of: workers or several devices, an executor, a scheduler")
        if len({device.partition(":")[0] for device in given.device}) > 1:
            raise InputError("the devices must be of one kind, so that every pair of runs is alike")
        self._store = None if given.out is None else Store(given.out)
        self._done: dict[str, Row | None] = {}  # None for a stored row that still holds
        self._fingerprints, self._stack = Fingerprints(), ExitStack()

    def require_devices(self, dtype: str) -> None:
        """A cluster's devices need not exist here, so they go unchecked."""
        for device in self.given.device if self.is_local else []:
            require_device(device, dtype)

    def __enter__(self) -> Self:
        self._stack.callback(self._fingerprints.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def execute(self, jobs: Sequence[Job], title: str = "") -> pd.DataFrame:
        """The jobs' rows in their order, stored or new. `title` names the bar of progress."""
        ids = list(dict.fromkeys(row["case_id"] for job in jobs for row in job.rows))
        dispatch, stored = self._dispatch, self._stored  # a cluster must answer before we write
        missing = sum(case_id not in self._done for case_id in ids)
        with self._bar(title, missing) as bar:
            ready = list(self._ready(jobs))  # all fingerprints come before any work
            with closing(dispatch(ready)) as outcomes:
                for job, rows in outcomes:
                    self._keep(job, rows)
                    bar.update(len(job.places))
        fresh = [row for case_id in ids if (row := self._done[case_id])]
        kept = stored.loc[[case_id for case_id in ids if not self._done[case_id]]]
        table = joined([kept, as_table(fresh)]).set_index("case_id", drop=False)
        return table.loc[ids].reset_index(drop=True)

    def _keep(self, job: Job, rows: list[Row]) -> None:
        workers = self._workers if self.is_local else None
        rows = [{**row, "workers": workers} for row in rows]
        if self._store:
            self._store.add(rows)
        self._done |= dict.fromkeys(job.rows[place]["case_id"] for place in job.places)
        self._done |= {row["case_id"]: row for row in rows}
        if job.essential and (lost := [row for row in rows if row["status"] in NO_EVIDENCE]):
            raise InputError(
                f"the baseline {job.activation.name!r} has no result in {lost[0]['setting']}, so "
                f"nothing can be compared with it: {lost[0]['reason']}"
            )

    def _ready(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """The jobs that lack some row, with what the worker needs to make their keys."""
        taken = self._fingerprints.of
        for job in jobs:
            ids = {k: row["case_id"] for k, row in enumerate(job.rows)}
            if places := tuple(k for k, case_id in ids.items() if case_id not in self._done):
                own, targets = taken(job.activation), job.work.targets
                code = digest(*map(taken, job.work.code))
                yield replace(
                    job,
                    rows=tuple({**row, "method_digest": code} for row in job.rows),
                    places=places,
                    prints={k: (own, taken(targets[k]) if targets else "") for k in places},
                    stored={k: self._finished[ids[k]] for k in places if ids[k] in self._finished},
                    force=bool(self.given.force),
                )

    @cached_property
    def _stored(self) -> pd.DataFrame:
        table = self._store.open() if self._store else as_table([])
        if self._store:
            self._stack.callback(self._store.consolidate)
        return table[table["case_id"].notna()].set_index("case_id", drop=False)

    @cached_property
    def _finished(self) -> dict[Any, Any]:
        rows = self._stored[~self._stored["status"].isin(UNFINISHED) & self._stored["key"].notna()]
        return rows[["key", "files_read"]].fillna("").to_dict("index")

    @cached_property
    def _dispatch(self) -> Dispatch:
        given = self.given
        if given.scheduler:
            return self._stack.enter_context(on_dask(given.scheduler))
        if given.executor:
            return partial(on_executor, given.executor)
        if self._has_workers:
            devices = [given.device[k % len(given.device)] for k in range(self._workers)]
            return self._stack.enter_context(closing(Workers(devices, given.timeout)))
        return _in_this_process

    def _bar(self, title: str, total: int) -> "tqdm[Any]":
        every = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else _LOG_EVERY_S
        return tqdm(
            desc=title,
            total=total,
            unit="row",
            mininterval=every,
            maxinterval=10 * every,
            disable=not (self.given.progress and total),
        )


def _in_this_process(jobs: Iterable[Job]) -> Outcomes:
    for job in jobs:
        yield job, evaluate(job)
