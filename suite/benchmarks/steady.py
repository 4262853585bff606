"""A time as a multiple of a fixed reference workload, which is steady on a shared machine.

Three things move a time there, and each has its remedy:

- Another process takes the core. So the clock counts this process's own work alone.
- The core's speed drifts. So the reference runs between the calls and every few milliseconds within
  them, and a call is divided by what the reference took meanwhile.
- The core's other thread is busy, which slows one kind of code by 25% and another by 120%. No ratio
  cancels that. So a call counts only if the reference ran near its best speed on this machine.
"""

import json
import math
import platform
import random
import signal
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from .roster import SCRATCH

#: The reference runs this often within a call.
_EVERY_S = 0.01
#: A call is quiet if the reference took at most this many times its best meanwhile.
_QUIET = 1.15
#: The measure ends with three quiet calls that took the first time in all, or any that took the
#: second.
_ENOUGH_S, _PLENTY_S = 0.3, 1.5
#: After this long it makes do with the quietest calls that it has.
_PATIENCE_S = 30.0
#: On a new machine, the reference runs alone for this long to find its best.
_FIRST_LOOK_S = 10.0
_BEST = SCRATCH / "reference.json"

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


class _Call(NamedTuple):
    """The seconds of a call, and each time that the reference took around and within it."""

    seconds: float
    references: list[float]

    @property
    def ratio(self) -> float:
        return self.seconds / float(np.median(self.references))

    @property
    def load(self) -> float:
        return float(np.quantile(self.references, 0.8))


def _alternated(work: Callable[[], object]) -> _Call:
    references, interruptions = [reference()], []

    def interrupt(*_: object) -> None:
        start = time.process_time()
        references.append(reference())
        interruptions.append(time.process_time() - start)
        signal.setitimer(signal.ITIMER_REAL, _EVERY_S)

    # Where arrays happen to lie changes a time by a tenth, so each call finds other room for them.
    ballast = [np.empty(random.randrange(2**13)) for _ in range(16)][::2]
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, _EVERY_S)
    start = time.process_time()
    try:
        work()
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    seconds = time.process_time() - start - sum(interruptions)
    del ballast
    return _Call(seconds, [*references, reference()])


def _best_reference(seen: list[float]) -> float:
    """The reference's time on a quiet core, from these times and all earlier ones here."""
    known = json.loads(_BEST.read_text()) if _BEST.exists() else {}
    machine = f"{platform.node()} {torch.__version__}"
    if machine not in known:
        end = time.monotonic() + _FIRST_LOOK_S
        while time.monotonic() < end:
            seen.append(reference())
    best = min(known.get(machine, math.inf), float(np.quantile(seen, 0.05)) if seen else math.inf)
    _BEST.write_text(json.dumps({**known, machine: best}))
    return best


def steady_ratio(work: Callable[[], object]) -> float:
    """How many references a call of `work` takes: the lower quartile over the quiet calls."""
    torch.set_num_threads(1)
    limit, end = _QUIET * _best_reference([]), time.monotonic() + _PATIENCE_S
    calls, quiet, seconds = [], [], 0.0
    while seconds < (_PLENTY_S if len(quiet) < 3 else _ENOUGH_S) and time.monotonic() < end:
        calls.append(call := _alternated(work))
        if call.load <= limit:
            quiet.append(call)
            seconds += call.seconds
    _best_reference([each for call in calls for each in call.references])
    if not quiet:
        quiet = sorted(calls, key=lambda call: call.load)[: math.ceil(len(calls) / 10)]
    return float(np.quantile([call.ratio for call in quiet], 0.25))


def ratio_of(timed: Callable[..., None]) -> Callable[..., float]:
    """The benchmark beside `time_NAME`. `mw.load_history` needs it named `track_NAME_ratio`."""

    def track(benchmark: Any, *parameters: Any) -> float:
        return steady_ratio(lambda: timed(benchmark, *parameters))

    track.unit = "references"  # type: ignore[attr-defined]
    return track
