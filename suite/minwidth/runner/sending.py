"""Sending a job to another process, and the rows of one that gets no answer."""

import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import cloudpickle
import loky

from minwidth.activation.definition.portable import pickled
from minwidth.errors import MinwidthWarning, describe
from minwidth.plugins.columns import Row
from minwidth.runner.evaluation import lost_rows
from minwidth.runner.job import Job

#: Every job once, with its new rows, in the order in which the jobs end.
Outcomes = Generator[tuple[Job, list[Row]], None, None]
#: A way to run jobs.
Dispatch = Callable[[Iterable[Job]], Outcomes]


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
