"""Jobs in worker processes on this machine. One that hangs or dies costs only its own job."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from dataclasses import replace
from queue import LifoQueue
from typing import Any

import loky
import psutil
import torch

from minwidth.errors import MinwidthError, describe
from minwidth.plugins.columns import Row
from minwidth.runner.evaluation import evaluate, outdated
from minwidth.runner.job import Job
from minwidth.runner.sending import Outcomes, submit, unanswered

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
#: loky takes a worker that grows by 300 MB for a leak, and restarts it with a warning. A user's
#: libraries and data may well take more.
_ROOM_TO_GROW = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(10**11)}
#: Finding out whether a job's stored rows still hold may take this many seconds, however short
#: the job's own time limit is.
_CHECKING_S = 30
#: Seconds between a worker's looks at its parent.
_WATCH_EVERY_S = 1.0


class Workers:
    """A worker for each of `devices`. They share this process's threads evenly."""

    def __init__(self, devices: Sequence[str], timeout: float | None) -> None:
        threads = max(torch.get_num_threads() // len(devices), 1)
        self._all = [_Worker(device, threads, timeout) for device in devices]
        self._idle: LifoQueue[_Worker] = LifoQueue()  # the last to finish has started already
        for worker in reversed(self._all):
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(devices))  # each only waits for a worker

    def __call__(self, jobs: Iterable[Job]) -> Outcomes:
        futures = {self._threads.submit(self._rows, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()

    def _rows(self, job: Job) -> list[Row]:
        worker = self._idle.get()
        try:
            return worker.rows(job)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.close()


class _Worker:
    """A pool of one process, so that ending it touches no other job. It starts when needed."""

    def __init__(self, device: str, threads: int, timeout: float | None) -> None:
        self._device, self._threads, self._timeout = device, threads, timeout
        self._pool: Any = None
        self._closed = False
        self._lock = threading.Lock()  # another thread may close it while it starts

    def rows(self, job: Job) -> list[Row]:
        if job.device != "cpu":
            job = replace(job, device=self._device)
        pool, limit, due = self._started(), self._timeout or job.work.time_limit, job.places
        try:
            if job.stored and limit:
                due = _answer(pool, outdated, job, max(limit, _CHECKING_S))
            return _answer(pool, evaluate, job, limit) if due or job.force else []
        except Exception as error:
            if self._closed:
                return []
            if isinstance(error, TimeoutError | loky.BrokenProcessPool):
                self._stop()
            return unanswered(job, due, error)

    def _started(self) -> Any:
        with self._lock:
            if self._pool is not None or self._closed:
                return self._pool
            self._pool = pool = loky.ProcessPoolExecutor(
                max_workers=1,
                env=dict.fromkeys(_THREAD_VARIABLES, str(self._threads)) | _ROOM_TO_GROW,
                initializer=_settle_in,
                initargs=(os.getpid(), self._threads),
            )
            ready = pool.submit(os.getpid)
        if error := ready.exception():  # starting up does not count against a job's time limit
            raise MinwidthError(f"cannot start a worker process: {describe(error)}")
        return pool

    def _stop(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.shutdown(kill_workers=True)
            self._pool = None

    def close(self) -> None:
        self._closed = True
        self._stop()


def _answer(pool: Any, work: Callable[[Job], Any], job: Job, limit: float | None) -> Any:
    future = submit(pool, work, job)
    if not wait([future], limit).done:
        raise TimeoutError(f"over the time limit of {limit:g} s")
    return future.result()


def _settle_in(parent: int, threads: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(threads)
    # loky leaves its own start method here, with which a DataLoader cannot start its processes.
    multiprocessing.set_start_method(None, force=True)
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
