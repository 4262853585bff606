"""A time as a multiple of a fixed reference workload, which is steady on a shared machine.

Three things move a time there, and each has its remedy:

- Another process takes the core. So the clock counts this process's own work alone.
- The core's speed drifts. So the reference runs between the calls and every few milliseconds within
  them, and a call is divided by what the reference took meanwhile.
- The core's other thread is busy, which slows one kind of code by 25% and another by 120%. No ratio
  cancels that. So the work is paused until the reference runs as it does on a quiet core.
"""

import gc
import itertools
import json
import os
import platform
import random
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from .roster import SCRATCH

#: The reference runs this often within a call.
_EVERY_S = 0.01
#: The core is quiet if the reference takes at most this many times what is usual on a quiet one.
#: A busy neighbour adds about 40%.
_QUIET = 1.18
#: A call is clean if its wall time is at most this many times its processor time. One that was
#: paused or pushed off the core finds the caches cold, and takes up to a third longer.
_CLEAN = 1.1
#: The measure ends once the clean calls have taken the first time, or all calls the second.
_ENOUGH_S, _PLENTY_S = 0.5, 4.0
#: If no core is quiet for this long, the benchmark fails, and gives no misleading ratio.
_PATIENCE_S = 600.0
#: On a new machine, the reference runs alone for this long to find its quiet time.
_FIRST_LOOK_S = 60.0
#: Each core has neighbours of its own. Only Linux lets a process move to another.
_CORES = sorted(os.sched_getaffinity(0)) if platform.system() == "Linux" else [None]
_USUAL = SCRATCH / "reference.json"

_WEIGHT = torch.tensor([[1, 0.1], [0, 1]], dtype=torch.float64)
_BIAS = torch.zeros(2, 1, dtype=torch.float64)
_INPUTS = torch.linspace(-2, 2, 2048, dtype=torch.float64).reshape(2, -1)
_HIDDEN = torch.empty_like(_INPUTS)


def reference() -> float:
    """The seconds of 16 narrow layers in plain torch. Never change it: every ratio rests on it.

    The better of two passes counts, as the first may find its data out of the cache.
    """
    times = []
    for _ in range(2):
        start = time.process_time()
        for activate in [torch.relu_, torch.relu_, torch.relu_, torch.tanh_] * 4:
            activate(torch.addmm(_BIAS, _WEIGHT, _INPUTS, out=_HIDDEN))
        times.append(time.process_time() - start)
    return min(times)


def _on_each_core(seconds: float) -> Iterator[None]:
    """For this long, sleep a little and wake on the next core."""
    end, cores = time.monotonic() + seconds, itertools.cycle(_CORES)
    while time.monotonic() < end:
        if (core := next(cores)) is not None:
            os.sched_setaffinity(0, [core])
        time.sleep(_EVERY_S)
        yield


def _once_quiet(limit: float) -> float:
    """Wait until the reference takes at most `limit`, and return its time."""
    if (seconds := reference()) <= limit:
        return seconds
    for _ in _on_each_core(_PATIENCE_S):
        # A neighbour that rests for a moment is not gone, so one quiet pass is not enough.
        if all(reference() <= limit for _ in range(5)):
            return reference()
    raise TimeoutError(f"no core was quiet for {_PATIENCE_S:g} s; on new hardware, delete {_USUAL}")


class _Call(NamedTuple):
    """A call's own processor time, and each time that the reference took before and within it."""

    seconds: float
    references: list[float]
    is_clean: bool


def _alternated(work: Callable[[], object], limit: float) -> _Call:
    references, interruptions = [_once_quiet(limit)], []

    def interrupt(*_: object) -> None:
        start = time.process_time()
        with _disable_current_modes():  # `mw.convert` watches operations, which would slow these
            references.append(_once_quiet(limit))
        interruptions.append(time.process_time() - start)
        signal.setitimer(signal.ITIMER_REAL, _EVERY_S)

    # Where arrays happen to lie changes a time by a tenth, so each call finds other room for them.
    _ballast = [np.empty(random.randrange(2**13)) for _ in range(16)][::2]
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, _EVERY_S)
    start, wall_start = time.process_time(), time.monotonic()
    try:
        work()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    seconds, wall = time.process_time() - start, time.monotonic() - wall_start
    return _Call(seconds - sum(interruptions), references, wall <= _CLEAN * seconds)


def _usual_reference(latest: float | None = None) -> float:
    """The reference's time on a quiet core of this machine, updated by a benchmark's `latest`.

    It is a running mean. The best time ever would not do, as a rare high clock rate would set it.
    """
    known = json.loads(_USUAL.read_text()) if _USUAL.exists() else {}
    machine = f"{platform.node()} {torch.__version__}"
    if machine not in known:
        looks = [np.median([reference() for _ in range(9)]) for _ in _on_each_core(_FIRST_LOOK_S)]
        known[machine] = np.quantile(looks, 0.05)
    if latest is not None:
        known[machine] += (latest - known[machine]) / 4
    _USUAL.write_text(json.dumps(known))
    return float(known[machine])


def steady_ratio(work: Callable[[], object]) -> float:
    """How many references a call of `work` takes. Noise only adds, so the quickest calls count."""
    torch.set_num_threads(1)
    gc.freeze()  # otherwise some calls would pay for a search of all torch for garbage
    limit, calls, clean, total = _QUIET * _usual_reference(), [], 0.0, 0.0
    while clean < _ENOUGH_S and total < _PLENTY_S:
        calls.append(call := _alternated(work, limit))
        clean += call.seconds * call.is_clean
        total += call.seconds
    _usual_reference(float(np.quantile([r for call in calls for r in call.references], 0.25)))
    ratios = [call.seconds / np.median(call.references) for call in calls]
    return float(np.quantile(ratios, 0.1, method="lower"))


def ratio_of(timed: Callable[..., None]) -> Callable[..., float]:
    """The benchmark beside `time_NAME`. `mw.load_history` needs it named `track_NAME_ratio`."""

    def track(benchmark: Any, *parameters: Any) -> float:
        return steady_ratio(lambda: timed(benchmark, *parameters))

    vars(track).update(unit="references", timeout=3600)
    return track
