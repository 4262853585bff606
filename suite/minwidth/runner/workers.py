"""Where cases run: in this process, in worker processes, or on any executor.

Each way yields every job once, with its new rows.
"""

import gc
import io
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import cloudpickle
import loky
import psutil
import torch

from minwidth.activation.definition.adapters import script_bytes, script_from
from minwidth.errors import MinwidthError, MinwidthWarning, describe
from minwidth.plugins.columns import Row
from minwidth.plugins.discovery import LOOSE_PREFIX
from minwidth.runner.cluster import watchdog
from minwidth.runner.evaluation import evaluate, lost_rows, outdated
from minwidth.runner.job import Job

Outcomes = Generator[tuple[Job, list[Row]], None, None]

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
#: loky takes a worker that grows by 300 MB for a leak, and restarts it with a warning. Compiling a
#: kernel and then holding one job's points comes to about that.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(10**9)}
#: Finding out whether a job's stored rows still hold may take this many seconds, however short
#: the job's own time limit is.
_CHECKING_S = 30
#: Seconds between a worker's looks at its parent.
_WATCH_EVERY_S = 1.0


def in_this_process(jobs: Sequence[Job]) -> Outcomes:
    for job in jobs:
        yield job, evaluate(job)


def on_executor(jobs: Sequence[Job], executor: Executor) -> Outcomes:
    """A job that gets no answer is tried again alone, since another may have killed its worker."""
    check = watchdog(executor)
    futures, unanswered = {_submit(executor, evaluate, job): job for job in jobs}, []
    try:
        for future in _as_completed(futures, check):
            if future.cancelled() or future.exception():
                unanswered.append(futures[future])
            else:
                yield futures[future], future.result()
        for job in unanswered:
            futures[again := _submit(executor, evaluate, job)] = job
            yield job, _rows(job, next(_as_completed([again], check)), _every_case(job))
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


def _every_case(job: Job) -> list[int]:
    return list(range(len(job.cases)))


def _submit(executor: Executor, work: Callable[[Job], Any], job: Job) -> Future[Any]:
    """Send a job as bytes, with the code of loose plugins inside: the worker needs no files."""
    for name, module in list(sys.modules.items()):
        if name.startswith(LOOSE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    try:
        return executor.submit(_on_bytes, work, _pickled(job))
    except Exception as error:
        failed: Future[Any] = Future()
        failed.set_exception(error)
        return failed


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.ScriptFunction | torch.jit.ScriptModule):
            return script_from, (script_bytes(value),)
        if value is torch.ops:  # a module of a class of its own, which pickle does not know
            return import_module, ("torch.ops",)
        return super().reducer_override(value)


def _pickled(job: Job) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(job)
    return buffer.getvalue()


def _on_bytes(work: Callable[[Job], Any], job: bytes) -> Any:
    return work(cloudpickle.loads(job))


def _rows(job: Job, future: Future[list[Row]], due: list[int]) -> list[Row]:
    try:
        return future.result()
    except loky.BrokenProcessPool:
        return _lost(job, due, "failed", "the worker process died: a crash, or out of memory")
    except Exception as error:
        return _lost(job, due, "failed", f"no answer from the worker: {describe(error)}")


def _lost(job: Job, due: list[int], status: str, reason: str) -> list[Row]:
    """Rows for the cases in `due`. The others have stored rows that still hold."""
    if job.stored and (job.force or job.stored.keys() & set(due)):
        name = job.cases[0].activation.name
        message = f"{name!r} was not redone ({reason}), so the folder keeps its earlier rows"
        warnings.warn(message, MinwidthWarning, stacklevel=2)
    return lost_rows(job, due, status, reason)


@dataclass
class _Worker:
    """A pool of one process, so that ending it touches no other case. `job` is None at start.

    While it is `checking`, it finds out which cases are `due`: those with no stored row to reuse.
    """

    pool: Any
    future: Future[Any]
    job: Job | None = None
    due: list[int] = field(default_factory=list)
    checking: bool = False
    deadline: float = float("inf")

    @classmethod
    def start(cls) -> "_Worker":
        # The guards go in the initializer, not in a first job: loky replaces a process whose
        # memory grows, and only the initializer runs again in the new one.
        pool = loky.ProcessPoolExecutor(
            max_workers=1,
            env=_ONE_THREAD | _ROOM_TO_GROW,
            initializer=_settle_in,
            initargs=(os.getpid(),),
        )
        return cls(pool, pool.submit(os.getpid))

    def begin(self, job: Job, due: list[int], timeout: float, checking: bool) -> None:
        self.job, self.due, self.checking = job, due, checking
        self.future = _submit(self.pool, outdated if checking else evaluate, job)
        self.deadline = time.monotonic() + (max(timeout, _CHECKING_S) if checking else timeout)

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)


def _settle_in(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # all that is imported stays for good, so no collection need walk through it

    def watch() -> None:
        _wait_for_end(parent)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _wait_for_end(pid: int) -> None:
    """Ask after the process itself: on Windows, `os.getppid()` goes on naming a dead parent.

    psutil tells it from a later process with the same id. A zombie has ended too.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_EVERY_S)


def in_workers(jobs: Sequence[Job], count: int, timeout: float) -> Outcomes:
    """A worker that hangs or dies is replaced, and only its own case is lost."""
    waiting, workers = deque(jobs), [_Worker.start() for _ in range(count)]
    try:
        while workers:
            soonest = min(worker.deadline for worker in workers) - time.monotonic()
            wait([worker.future for worker in workers], min(max(soonest, 0), 60), FIRST_COMPLETED)
            for worker in list(workers):
                job, done = worker.job, worker.future.done()
                if not done and time.monotonic() < worker.deadline:
                    continue
                error = worker.future.exception() if done else None
                if job is None and error:
                    raise MinwidthError(f"cannot start a worker process: {describe(error)}")
                if job is not None and not done:
                    late = f"over the time limit of {timeout:g} s"
                    yield job, _lost(job, worker.due, "timeout", late)
                elif job is not None and (error or not worker.checking):
                    yield job, _rows(job, worker.future, worker.due)
                elif job is not None and (worker.future.result() or job.force):
                    worker.begin(job, worker.future.result(), timeout, checking=False)
                    continue
                elif job is not None:
                    yield job, []
                if waiting and done and not isinstance(error, loky.BrokenProcessPool):
                    job = waiting.popleft()
                    worker.begin(job, _every_case(job), timeout, checking=bool(job.stored))
                    continue
                worker.stop()
                workers.remove(worker)
                if waiting:
                    workers.append(_Worker.start())
    finally:
        for worker in workers:
            worker.stop()
