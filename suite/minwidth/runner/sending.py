"""Sending jobs to other processes: an executor of the caller's, or a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle
import loky

from minwidth.activation.definition.portable import pickled
from minwidth.errors import InputError, MinwidthError, MinwidthWarning, describe
from minwidth.plugins.columns import Row
from minwidth.runner.evaluation import evaluate, lost_rows
from minwidth.runner.job import Job

#: Every job once, with its new rows, in the order in which the jobs end.
Outcomes = Generator[tuple[Job, list[Row]], None, None]
#: A way to run jobs.
Dispatch = Callable[[Iterable[Job]], Outcomes]

#: The seconds that a run waits for a new worker after the cluster has lost all that it had.
GRACE_S = 60.0


def submit(executor: Executor, work: Callable[[Job], Any], job: Job) -> Future[Any]:
    """Send a job as bytes, with the code of loose files inside: the worker needs none of them."""
    try:
        return executor.submit(_on_bytes, work, pickled(job))
    except Exception as error:
        failed: Future[Any] = Future()
        failed.set_exception(error)
        return failed


def _on_bytes(work: Callable[[Job], Any], job: bytes) -> Any:
    return work(cloudpickle.loads(job))


def unanswered(job: Job, due: Sequence[int], error: Exception) -> list[Row]:
    """Rows for the places in `due`. The others have stored rows that still hold."""
    status, reason = "failed", f"no answer from the worker: {describe(error)}"
    if isinstance(error, TimeoutError):
        status, reason = "timeout", str(error)
    elif isinstance(error, loky.BrokenProcessPool):
        reason = "the worker process died: a crash, or out of memory"
    if job.stored and (job.force or job.stored.keys() & set(due)):
        name = job.activation.name
        message = f"{name!r} was not redone ({reason}), so the folder keeps its earlier rows"
        warnings.warn(message, MinwidthWarning, stacklevel=2)
    return lost_rows(job, due, {"status": status, "reason": reason})


def on_executor(
    executor: Executor, jobs: Iterable[Job], check: Callable[[], None] = lambda: None
) -> Outcomes:
    """A job that gets no answer is tried again alone, since another may have killed its worker.

    `check` is called every second while nothing ends, and may raise.
    """
    futures, to_repeat = {submit(executor, evaluate, job): job for job in jobs}, []
    try:
        for future in _as_completed(futures, check):
            if future.cancelled() or future.exception():
                to_repeat.append(futures[future])
            else:
                yield futures[future], future.result()
        for job in to_repeat:
            futures[again := submit(executor, evaluate, job)] = job
            try:
                rows = next(_as_completed([again], check)).result()
            except MinwidthError:
                raise
            except Exception as error:
                rows = unanswered(job, job.places, error)
            yield job, rows
    finally:
        for future in futures:
            future.cancel()


def _as_completed(
    futures: Iterable[Future[Any]], check: Callable[[], None]
) -> Iterator[Future[Any]]:
    waiting = set(futures)
    while waiting:
        done, waiting = wait(waiting, 1, FIRST_COMPLETED)
        yield from done
        if not done:
            check()


@contextmanager
def dask_client(address: str) -> Iterator[Any]:
    """A client of a running Dask scheduler."""
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise InputError("a scheduler needs Dask: install minwidth with its extra `dask`") from None
    try:
        client = Client(resolve_address(address), timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach the Dask scheduler at {address}: {describe(error)}"
        ) from None
    with client:
        yield client


def on_dask(client: Any) -> Dispatch:
    """Jobs on Dask, which hands a lost worker's jobs to another."""
    return partial(on_executor, client.get_executor(pure=False), check=watchdog(client))


def watchdog(client: Any) -> Callable[[], None]:
    """A check that raises once the cluster's workers are gone for good.

    A cluster's jobs may wait in a queue for hours. So there is no time limit before the first
    worker, nor ever if dask-jobqueue manages the cluster.
    """
    last_seen: float | None = None

    def check() -> None:
        nonlocal last_seen
        if client.nthreads():
            last_seen = time.monotonic()
        elif last_seen is not None and time.monotonic() - last_seen > GRACE_S:
            manager = client.get_metadata("cluster-manager-info", {}).get("type", "")
            if manager.startswith("dask_jobqueue"):
                last_seen = None
                message = "the cluster has no worker now, so the runs wait for its next job"
                warnings.warn(message, MinwidthWarning, stacklevel=2)
                return
            raise MinwidthError(
                f"the Dask cluster has had no worker for {GRACE_S:g} s; start one and run again. "
                "A results folder keeps the finished cases"
            )

    check()
    return check
