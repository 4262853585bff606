"""A row's key. A rerun redoes a row if its key has changed.

A key has two halves. The calling process takes the fingerprints of the code. The worker adds the
values of the activation and the target on fixed points, since calling a plugin may hang or crash.
"""

import hashlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import seeded
from minwidth.activation.definition.shape import values_at
from minwidth.errors import describe
from minwidth.plugins.columns import CURVE_INPUTS, Row
from minwidth.problem.fingerprint import digest, fingerprint
from minwidth.runner.job import Job

#: The libraries that do the arithmetic.
_LIBRARIES = ("torch", "numpy", "scipy", "numba", "llvmlite")
#: For each fingerprint that some work left behind, the one from before that work.
_before_the_work: dict[str, str] = {}


class Fingerprints:
    """Each object's fingerprint, taken once and before any work has run it.

    Work may change what it rests on, as by adding to a log or filling a cache. That is no edit, so
    after `close` the changed object has its earlier fingerprint for the rest of this process.
    """

    def __init__(self) -> None:
        self._taken: dict[int, tuple[Any, str]] = {}

    def of(self, item: Any) -> str:
        if id(item) not in self._taken:
            found = fingerprint(item)
            self._taken[id(item)] = item, _before_the_work.get(found, found)
        return self._taken[id(item)][1]

    def close(self) -> None:
        for item, before in self._taken.values():
            if (after := fingerprint(item)) != before:
                _before_the_work[after] = before


def stamps(job: Job) -> dict[int, Row]:
    """The key of each row that is needed, the digests that it is made of, and the curve."""
    probed, curve, found = _probed(job.activation), _curve(job.activation), {}
    for place in job.places:
        of_activation, of_target = job.prints[place]
        stamp = {"activation_curve": curve, "activation_digest": digest(of_activation, probed)}
        if job.work.targets:
            values = hashlib.sha256(job.work.targets[place].probe()).digest()
            stamp["target_digest"] = digest(of_target, values)
        parts = stamp["activation_digest"], stamp.get("target_digest")
        kind_of_device = job.device.partition(":")[0]  # any GPU may take over another's rows
        key = digest(*parts, job.rows[place]["method_digest"], kind_of_device, _releases())
        found[place] = {**stamp, "key": key}
    return found


def _probed(activation: Activation) -> list[object]:
    """The values from tiny inputs to huge ones, and the first few chains.

    They show what a fingerprint cannot, such as an edited data file that the function reads.
    """
    sizes = torch.cat([2 ** torch.linspace(-40, 70, 441), torch.linspace(0, 32, 1031)]).double()
    z, emulation = torch.cat([-sizes, sizes]), activation.emulation
    probed: list[object] = []
    try:
        with seeded():  # a random function must keep its key too
            probed.append(activation(z).numpy(force=True).tobytes())
        if callable(emulation):
            probed += [emulation(level, bound).maps for level in range(4) for bound in (1.0, 64.0)]
    except Exception as error:
        probed.append(describe(error))
    return probed


def _curve(activation: Activation) -> str | None:
    """The activation's values as text, from which a report can draw it without its plugin."""
    with suppress(Exception):  # the work then fails too, with the reason
        return " ".join(f"{value:.4g}" for value in values_at(activation, CURVE_INPUTS))
    return None


@cache
def _releases() -> list[str]:
    return [metadata.version(name) for name in _LIBRARIES]
