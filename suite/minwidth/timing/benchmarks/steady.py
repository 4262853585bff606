"""A time as a multiple of a fixed reference workload, which is steady on a shared machine.

Three things move a time there, and each has its remedy:

- Another process takes the core. So the clock counts this process's own work alone.
- The core's speed drifts. So the reference runs between the calls and every few milliseconds within
  them, and a call is divided by what the reference took meanwhile.
- The core's other thread is busy, which slows one kind of code by 25% and another by 120%. No ratio
  cancels that. So the work is paused until the reference runs as it does on a quiet core.

Where no quiet time comes, there is no ratio, as a wrong one would be taken for the code's.
"""

import gc
import itertools
import json
import math
import os
import platform
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import platformdirs
import torch
from torch.utils._python_dispatch import _disable_current_modes

#: The reference runs this often within a call.
_EVERY_S = 0.01
#: The core is quiet if the reference takes at most this many times what is usual on a quiet one.
#: A busy neighbour adds about 40%.
_QUIET = 1.18
#: A call is clean if its wall time, less its pauses, is at most this many times its processor time.
#: Otherwise it shared its core, found the caches cold, and took up to a third longer.
_CLEAN = 1.1
#: A sample is the quickest of the clean calls that fill this time.
_SAMPLE_S = 0.1
#: A measure has the first number of samples, or the second once they have taken this long.
_SAMPLES, _FEWEST_SAMPLES, _PLENTY_S = 5, 3, 2.0
#: The measure gives up if a sample has waited this long, in pauses or for its turn on the core.
_PATIENCE_S = float(os.environ.get("MINWIDTH_ASV_PATIENCE", 600))
#: On a new machine, the reference runs alone for this long to find its quiet time.
_FIRST_LOOK_S = 10.0
#: Each core has neighbours of its own. Only Linux lets a process move to another.
_CORES = sorted(os.sched_getaffinity(0)) if platform.system() == "Linux" else [None]
_USUAL = platformdirs.user_cache_path("minwidth") / "reference.json"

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


def _waited() -> float:
    """A clock that runs only while this process does not."""
    return time.monotonic() - time.process_time()


def _once_quiet(limit: float, deadline: float) -> float:
    """Wait until the reference takes at most `limit`, and return its time, or NaN at `deadline`."""
    # One slow pass may be a passing interruption, and a pause would leave the caches cold.
    for _ in range(3):
        if (seconds := reference()) <= limit:
            return seconds
    for _ in _on_each_core(deadline - _waited()):
        # A neighbour that rests for a moment is not gone, so one quiet pass is not enough.
        if all(reference() <= limit for _ in range(5)):
            return reference()
    return math.nan


class _Call(NamedTuple):
    """A call's own processor time, and each time that the reference took before and within it."""

    seconds: float
    references: list[float]
    is_clean: bool


def _alternated(work: Callable[[], object], limit: float, deadline: float) -> _Call:
    references, interruptions, pauses = [_once_quiet(limit, deadline)], [], []

    def interrupt(*_: object) -> None:
        start, wall_start = time.process_time(), time.monotonic()
        # `mw.convert` watches torch's operations, which would slow the reference.
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            references.append(_once_quiet(limit, deadline))
        interruptions.append(time.process_time() - start)
        pauses.append(time.monotonic() - wall_start)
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
    seconds = time.process_time() - start - sum(interruptions)
    wall = time.monotonic() - wall_start - sum(pauses)
    is_clean = wall <= _CLEAN * seconds and math.isfinite(sum(references))
    return _Call(seconds, references, is_clean)


def _usual_reference(latest: float | None = None) -> float:
    """The reference's time on a quiet core of this machine, updated by a benchmark's `latest`.

    It is a running mean. The best time ever would not do, as a rare high clock rate would set it.
    """
    known = {}
    with suppress(OSError, ValueError):
        known = json.loads(_USUAL.read_text())
    machine = f"{platform.node()} {torch.__version__}"
    if machine not in known:
        looks = [np.median([reference() for _ in range(9)]) for _ in _on_each_core(_FIRST_LOOK_S)]
        known[machine] = np.quantile(looks, 0.05)
    if latest is not None:
        known[machine] += (latest - known[machine]) / 4
    with suppress(OSError):  # without a cache, each measure takes a first look
        _USUAL.parent.mkdir(parents=True, exist_ok=True)
        _USUAL.write_text(json.dumps(known))
    return float(known[machine])


def _clean_calls(work: Callable[[], object], limit: float) -> list[_Call]:
    """Enough for one sample, or fewer if the patience runs out."""
    calls: list[_Call] = []
    deadline = _waited() + _PATIENCE_S
    while sum(call.seconds for call in calls) < _SAMPLE_S and _waited() < deadline:
        if (call := _alternated(work, limit, deadline)).is_clean:
            calls.append(call)
    return calls


def steady_ratios(work: Callable[[], object]) -> list[float]:
    """Samples of how many references a call of `work` takes, or none if the machine is busy.

    Noise only adds, so each sample is the quickest of its calls.
    """
    if not hasattr(signal, "SIGALRM"):  # the reference cannot run within a call
        return []
    torch.set_num_threads(1)
    gc.freeze()  # otherwise some calls would pay for a search of all torch for garbage
    limit, ratios, references, spent = _QUIET * _usual_reference(), [], [], 0.0
    for count in range(_SAMPLES):
        if count >= _FEWEST_SAMPLES and spent > _PLENTY_S:
            break
        if not (calls := _clean_calls(work, limit)):
            return []
        ratios.append(min(call.seconds / float(np.median(call.references)) for call in calls))
        references += [seconds for call in calls for seconds in call.references]
        spent += sum(call.seconds for call in calls)
    _usual_reference(float(np.quantile(references, 0.25)))
    return ratios


def ratio_of(timed: Callable[..., None]) -> Callable[..., Any]:
    """The benchmark beside `time_NAME`. `mw.load_history` needs it named `track_NAME_ratio`."""

    def track(benchmark: Any, *parameters: Any) -> Any:
        ratios = steady_ratios(lambda: timed(benchmark, *parameters))
        # Of samples, asv keeps the median and its interval. It takes a NaN as skipped.
        return {"samples": ratios, "number": 1} if ratios else math.nan

    vars(track).update(unit="references", timeout=3600)
    return track
