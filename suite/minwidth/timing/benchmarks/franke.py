"""Franke's function at 1e-2 in float64, on one thread.

A plugin that is unsupported or absent is skipped. One that misses the tolerance fails.
"""

import math
import os
import typing
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import torch

import minwidth as mw

from . import TARGET, TOLERANCE
from .roster import INSTALLED, SCRATCH, require, roster
from .steady import ratio_of
from .units import in_unit

BATCH = 4096
#: A quick construction at this tolerance loads the code before the timed one.
WARM_UP = 0.2


def _construct(name: str, tolerance: float = TOLERANCE) -> mw.Network:
    torch.set_num_threads(1)
    try:
        return mw.construct(TARGET, require(name), tolerance)
    except mw.Unsupported as error:
        raise NotImplementedError(name) from error


def _file(name: str) -> Path:
    """Where the timed construction saves its network, so that `Forward` need not build it again."""
    commit = os.environ.get("ASV_COMMIT", "local")
    return SCRATCH / "networks" / commit / f"{roster().index(name)}.pickle"


@cache
def _network(name: str) -> Any:
    file = _file(name)
    return cloudpickle.loads(file.read_bytes()) if file.exists() else _construct(name)


class _Benchmark:
    params: tuple[list[str], ...] = (roster(),)
    param_names: tuple[str, ...] = ("activation",)
    timeout = 600
    # asv's own version covers a method's text, but not the task that it runs. Give this a new
    # value whenever what is measured changes: results of different versions are not compared.
    version = "3d151952b40e4f63684a2449da41a06e4bea08dcc6edf5c3beeafcb9c8802dbc"


class Construct(_Benchmark):
    """All of `mw.construct`: the blueprint, the search for a level and the verification."""

    number, repeat, rounds, warmup_time = 1, 1, 1, 0

    def setup(self, name: str) -> None:
        _construct(name, WARM_UP)

    def time_construct(self, name: str) -> None:
        self.net = _construct(name)

    track_construct_ratio = ratio_of(time_construct)

    def peakmem_construct(self, name: str) -> None:
        """The whole process, torch included."""
        self.net = _construct(name)

    def teardown(self, name: str) -> None:
        if hasattr(self, "net"):
            _file(name).parent.mkdir(parents=True, exist_ok=True)
            _file(name).write_bytes(cloudpickle.dumps(self.net))


class Forward(_Benchmark):
    """One pass over 4,096 points."""

    params = (roster(), ["torch", "fused"])
    param_names = ("activation", "engine")
    number, repeat, rounds, warmup_time = 1, (2, 9, 0.5), 1, 0

    def setup(self, name: str, engine: Any) -> None:
        # An older commit may lack an engine. The type hint of `forward` lists those that it has.
        engines = typing.get_type_hints(mw.Network.forward)["engine"]  # those of this commit
        if engine not in typing.get_args(engines):
            raise NotImplementedError(engine)
        torch.set_num_threads(1)
        self.net = _network(name)
        self.inputs = torch.rand(BATCH, 2, generator=torch.Generator().manual_seed(0)).double()
        try:
            self.net(self.inputs[:1], engine)
        except mw.Unsupported as error:
            raise NotImplementedError(engine) from error

    def time_forward(self, name: str, engine: Any) -> None:
        self.net(self.inputs, engine)

    track_forward_ratio = ratio_of(time_forward)


class Emulation(_Benchmark):
    """Whether a plugin can be constructed at all. This is quick, so `make bench` asks all."""

    def setup(self, name: str) -> None:
        if mw.emulation_table([require(name)])["kind"].item() == "none":
            raise NotImplementedError(name)

    def track_emulation(self, name: str) -> float:
        return 1.0


class Row(_Benchmark):
    """Columns of the plugin's result row."""

    def setup_cache(self) -> dict[str, dict[str, float]]:
        table = mw.run(INSTALLED.values(), TARGET, TOLERANCE).set_index("activation")
        met = table[table["status"] == "ok"]
        columns = {name: met[name].astype(float) for name in ("depth", "emulation_gain", "error")}
        return {name: dict(zip(met.index, cells, strict=True)) for name, cells in columns.items()}

    def setup(self, columns: dict[str, dict[str, float]], name: str) -> None:
        require(name)

    @in_unit("layers")
    def track_depth(self, columns: dict[str, dict[str, float]], name: str) -> float:
        return float(columns["depth"].get(name, math.nan))

    @in_unit("gain")
    def track_gain(self, columns: dict[str, dict[str, float]], name: str) -> float:
        return float(columns["emulation_gain"].get(name, math.nan))

    @in_unit("relative error")
    def track_error(self, columns: dict[str, dict[str, float]], name: str) -> float:
        return float(columns["error"].get(name, math.nan))
