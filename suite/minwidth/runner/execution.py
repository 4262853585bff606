"""Carrying out jobs: do the rows that are missing, and store each at once."""

import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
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
from minwidth.runner.schema import NO_EVIDENCE, UNFINISHED, as_rows, as_table, joined
from minwidth.runner.sending import Dispatch, Outcomes, dask_client, on_dask, on_executor
from minwidth.runner.store import Store
from minwidth.runner.workers import Workers

#: Seconds between lines of progress in a log, where each stays for good.
_LOG_EVERY_S = 60


class Running(TypedDict, total=False):
    """Where and how `mw.run`, `mw.score` and `mw.study` do their work.

    Args:
        out: A folder that stores each row as it ends. Stored rows are kept unless they changed.
        force: Redo the stored rows too.
        repeats: Repeat a few runs of a training function, to check its stored rows and to measure
            its noise. It is on by default.
        workers: The number of processes. By default, the work is done in this one.
        timeout: The seconds that a worker gets for one run, or for one batch of cases.
        executor: A `concurrent.futures` executor to run on, of processes and not of threads.
        scheduler: The address of a Dask scheduler to run on.
        device: Where to fit and train. Several devices get a worker each, or share `workers`.
        progress: Show a progress bar.
    """

    out: str | Path | None
    force: bool
    repeats: bool
    workers: int | None
    timeout: float | None
    executor: Executor | None
    scheduler: str | None
    device: str | Sequence[str]
    progress: bool


class _Checked(Keys):
    out: Any = None
    force: Any = False
    repeats: bool = True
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
        if not isinstance(given.executor, Executor | None):
            raise InputError(
                "executor must be one of concurrent.futures, and the "
                f"{type(given.executor).__name__} is not. For Slurm, start a cluster with "
                "dask-jobqueue, and give its address as `scheduler`"
            )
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
        missing = sum(case_id not in self._done for case_id in ids)
        ready = [self._ready(job, self._lacking(job), self.given.force) for job in jobs]
        with closing(self._outcomes(ready)) as outcomes, self._bar(title, missing) as bar:
            for job, rows in outcomes:
                self.keep(job, rows)
                bar.update(len(job.places))
        fresh = [row for case_id in ids if (row := self._done[case_id])]
        kept = self._finished.loc[[case_id for case_id in ids if not self._done[case_id]]]
        table = joined([kept, as_table(fresh)]).set_index("case_id", drop=False)
        return table.loc[ids].reset_index(drop=True)

    @property
    def stored(self) -> pd.DataFrame:
        """The folder's finished rows, under their `case_id`, less those that were redone since."""
        redone = [case_id for case_id, row in self._done.items() if row]
        return self._finished[~self._finished.index.isin(redone)]

    def tried(self, jobs: Sequence[Job], even_if_stored: bool = False) -> Outcomes:
        """Each job with its new rows, none of which is kept. A stored row that holds has none."""
        ready = [self._ready(job, range(len(job.rows)), force=False) for job in jobs]
        return self._outcomes(
            [replace(job, stored={}) for job in ready] if even_if_stored else ready
        )

    def amend(self, case_ids: Sequence[str], columns: Row) -> None:
        """Change these columns of finished rows, here and in the folder."""
        fresh = [row for case_id in case_ids if (row := self._done.get(case_id))]
        for row in fresh:
            row.update(columns)
        stored = [case_id for case_id in case_ids if not self._done.get(case_id)]
        for name, value in columns.items():
            self._finished.loc[stored, name] = value
        if self._store:
            for row in [*fresh, *as_rows(self._finished.loc[stored])]:
                self._store.add([row])

    def keep(self, job: Job, rows: list[Row]) -> None:
        """Store the rows of a job, and count it as done."""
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

    def _lacking(self, job: Job) -> list[int]:
        return [k for k, row in enumerate(job.rows) if row["case_id"] not in self._done]

    def _ready(self, job: Job, places: Sequence[int], force: bool) -> Job:
        """The job with what a worker needs to make the keys of the rows at these places."""
        if not places:
            return job
        taken, targets, keys = self._fingerprints.of, job.work.targets, self._finished["key"]
        own, code = taken(job.activation), digest(*map(taken, job.work.code))
        ids = {k: job.rows[k]["case_id"] for k in places}
        return replace(
            job,
            rows=tuple({**row, "method_digest": code} for row in job.rows),
            places=tuple(places),
            prints={k: (own, taken(targets[k]) if targets else "") for k in places},
            stored={k: keys[case_id] for k, case_id in ids.items() if case_id in keys.index},
            force=bool(force),
        )

    def _outcomes(self, ready: Sequence[Job]) -> Outcomes:
        due = [job for job in ready if job.places]
        if any(job.work.needs_own_process for job in due):
            self._refuse_threads()
        return self._dispatch(due)

    def _refuse_threads(self) -> None:
        cause = "whose runs would draw from one generator and lose their seeds"
        executor = self.given.executor
        if isinstance(executor, ThreadPoolExecutor) and executor._max_workers > 1:
            raise InputError(f"the executor has several threads, {cause}; use `workers`")
        if self.given.scheduler and max(self._client.nthreads().values(), default=1) > 1:
            raise InputError(
                f"a Dask worker has several threads, {cause}; start each with --nthreads 1"
            )

    @cached_property
    def _finished(self) -> pd.DataFrame:
        """The finished rows that the folder held at the start, under their `case_id`."""
        _ = self._dispatch  # a cluster must answer before we write
        table = self._store.open() if self._store else as_table([])
        if self._store:
            self._stack.callback(self._store.consolidate)
        usable = table["case_id"].notna() & table["key"].notna() & ~table["status"].isin(UNFINISHED)
        return table[usable].set_index("case_id", drop=False).rename_axis(index=None)

    @cached_property
    def _client(self) -> Any:
        return self._stack.enter_context(dask_client(self.given.scheduler or ""))

    @cached_property
    def _dispatch(self) -> Dispatch:
        given = self.given
        if given.scheduler:
            return on_dask(self._client)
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
