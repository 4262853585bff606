"""A Dask cluster as an executor."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from minwidth.errors import InputError, MinwidthError, describe

#: The seconds that a run waits for a new worker after the cluster has lost all that it had.
GRACE_S = 60.0


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on a running Dask scheduler, which hands a lost worker's cases to another."""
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
        yield client.get_executor(pure=False)


def watchdog(executor: Executor) -> Callable[[], None]:
    """A check to call while waiting, which raises once a Dask cluster's workers are gone for good.

    A cluster that has never had a worker may be waiting in a job queue, so it has no time limit.
    For any other kind of executor, the function does nothing.
    """
    if not type(executor).__module__.startswith("distributed."):
        return lambda: None
    client = vars(executor)["_client"]
    last_seen: float | None = None

    def check() -> None:
        nonlocal last_seen
        if client.nthreads():
            last_seen = time.monotonic()
        elif last_seen is not None and time.monotonic() - last_seen > GRACE_S:
            raise MinwidthError(
                f"the Dask cluster has had no worker for {GRACE_S:g} s; start one and run again. "
                "A results folder keeps the finished cases"
            )

    check()
    return check
