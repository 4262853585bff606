"""Carrying out a plan: do the jobs that are missing, and store each at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from minwidth.arguments import Count, Keys, Positive, checked
from minwidth.errors import InputError
from minwidth.plugins.columns import Row
from minwidth.problem.fingerprint import digest
from minwidth.runner.cluster import dask_executor
from minwidth.runner.job import Job
from minwidth.runner.keys import Helpers
from minwidth.runner.plan import Plan
from minwidth.runner.progress import usual_title, with_bars
from minwidth.runner.results.schema import UNFINISHED, as_table, joined
from minwidth.runner.results.store import Store
from minwidth.runner.workers import Outcomes, in_this_process, in_workers, on_executor

DEFAULT_TIMEOUT = 3600
_NO_TIMEOUT = (
    "a timeout cannot be enforced on an executor or a Dask scheduler; remove it, or use `workers`"
)


class _Limits(Keys):
    workers: Count | None
    timeout: Positive | None


@dataclass(frozen=True)
class Placement:
    """Where jobs run: here, in `workers` processes, on an `executor` or on a Dask `scheduler`."""

    workers: int | None = None
    timeout: float | None = None
    executor: Executor | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        checked(_Limits, {"workers": self.workers, "timeout": self.timeout})
        if self.timeout and (self.executor or self.scheduler):
            raise InputError(_NO_TIMEOUT)
        if sum(map(bool, (self.workers or self.timeout, self.executor, self.scheduler))) > 1:
            raise InputError("choose one of: workers (with a timeout), an executor, a scheduler")


@dataclass(frozen=True)
class Output:
    """The results folder, whether to redo what it holds, and whether to show progress."""

    folder: str | Path | None = None
    force: bool = False
    progress: bool = False


def execute(
    plan: Plan, placement: Placement, output: Output, titles: Sequence[str] | None = None
) -> pd.DataFrame:
    """The plan's rows in its order, stored or new. `titles` names each job's bar of progress."""
    if plan.timeout and (placement.executor or placement.scheduler):
        raise InputError(f"the suite sets `timeout`, but {_NO_TIMEOUT}")
    with ExitStack() as stack:
        if placement.scheduler:
            placement = Placement(executor=stack.enter_context(dask_executor(placement.scheduler)))
        store = None if output.folder is None else Store(output.folder)
        stored = store.open() if store else as_table([])
        jobs = list(_with_keys(plan.jobs, stored, output.force))
        outcomes, workers = _dispatch(replace(plan, jobs=jobs), placement)
        if store:
            stack.callback(store.consolidate)
        stack.enter_context(closing(outcomes))
        if output.progress:
            bars = with_bars(outcomes, jobs, titles or list(map(usual_title, jobs)))
            outcomes = stack.enter_context(closing(bars))
        fresh: list[Row] = []
        for _, rows in outcomes:
            rows = [{**row, "workers": workers} for row in rows]
            if store:
                store.add(rows)
            fresh += rows
    table = joined([stored, as_table(fresh)]).drop_duplicates("case_id", keep="last")
    table = table.set_index("case_id", drop=False)
    order = dict.fromkeys(case_id for job in jobs for case_id in job.ids)
    return table.loc[list(order)].reset_index(drop=True)


def _with_keys(jobs: list[Job], stored: pd.DataFrame, force: bool) -> Iterator[Job]:
    """Source files are read here, since a worker may not have them."""
    finished = stored[~stored["status"].isin(UNFINISHED) & stored["key"].notna()]
    keys, helpers = dict(zip(finished["case_id"], finished["key"], strict=True)), Helpers()
    for job in jobs:
        own = helpers.digest(job.cases[0].activation)
        yield replace(
            job,
            helpers=tuple(digest(own, helpers.digest(case.target)) for case in job.cases),
            stored={k: keys[case_id] for k, case_id in enumerate(job.ids) if case_id in keys},
            force=force,
        )


def _dispatch(plan: Plan, placement: Placement) -> tuple[Outcomes, int | None]:
    """The outcomes, and how many workers share a machine, if that is known."""
    if placement.executor is not None:
        return on_executor(plan.jobs, placement.executor), None
    workers, timeout = placement.workers or plan.workers, placement.timeout or plan.timeout
    if workers is None and timeout is None:
        return in_this_process(plan.jobs), 1
    count = min(workers or 1, len(plan.jobs))
    return in_workers(plan.jobs, count, timeout or DEFAULT_TIMEOUT), count
