"""`mw.cost`: the time and the memory that an activation takes in a step of training."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from types import FunctionType, ModuleType
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.adapters import Gate, OneChannel
from minwidth.arguments import Count, Keys, checked
from minwidth.errors import InputError, Unsupported, describe
from minwidth.network.threads import one_thread
from minwidth.plugins.catalogue import Plugins
from minwidth.plugins.method import require_device
from minwidth.problem.arrays import Array
from minwidth.scoring.board import BASELINE
from minwidth.scoring.contestants import Subjects, contestants

COST_COLUMNS = [
    *["forward_ns", "forward_low", "forward_high", "forward_ratio"],
    *["backward_ns", "backward_low", "backward_high", "backward_ratio"],
    *["time_ratio", "time_low", "time_high", "saved_bytes", "saved_ratio", "reason"],
]
#: Elements in a call, unless told: enough to dwarf the call's own overhead on a CPU.
SIZE = 2**18
#: How often each activation is timed, unless told.
ROUNDS = 15
#: The most elements in a call. In float64 that is 1 GB for each tensor.
_MOST_ELEMENTS = 2**27
#: A round repeats an activation's two passes for this many seconds, and keeps the fastest of each.
_TIMING_S = 0.01
#: glibc hands freed memory back to the system, and pays for its pages again in the next call, until
#: it has once freed a block of this many bytes. A real training soon has.
_SETTLING_BYTES = 31 * 2**20
#: torch runs a function eagerly once it has compiled its code this often, and plugins share code.
_COMPILES = dict.fromkeys(["cache_size_limit", "accumulated_cache_size_limit"], 10_000)


class _Options(Keys):
    dtype: Literal["float64", "float32", "float16", "bfloat16"]
    size: Annotated[Count, Field(le=_MOST_ELEMENTS)]
    rounds: Annotated[Count, Field(le=10_000)]
    compile: bool


def cost(
    activations: Subjects | None = None,
    baseline: Activation | str = BASELINE,
    *,
    dtype: str | torch.dtype = "float32",
    size: int = SIZE,
    device: str | torch.device = "cpu",
    rounds: int = ROUNDS,
    compile: bool = False,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """What each activation costs in training: its `layer()`, on one thread.

    Args:
        activations: Activations, gates, their names or plugin files. The default is all installed.
        baseline: The activation that the ratios are to.
        dtype: "float64", "float32", "float16" or "bfloat16".
        size: The elements in one call, at most 2²⁷. A gate's element is one output, of two inputs.
        device: Where the tensors are.
        rounds: How often each is timed, at most 10,000. In a round, all take their turn.
        compile: Time each under `torch.compile`, which takes some seconds for each.
        plugins: Plugin files that register the names.

    Returns:
        A row for each activation. `forward_ns` and `backward_ns` are medians for an element, in
        training mode and on normal inputs. `forward_low`, `forward_high`, `backward_low` and
        `backward_high` are their quartiles. `saved_bytes` is what autograd keeps of an element,
        with shared memory counted once and parameters not at all. `forward_ratio`,
        `backward_ratio`, `saved_ratio` and `time_ratio`, for both passes, are over the baseline's.
        From six rounds on, `time_low` to `time_high` is the sign test's 95% interval, for this
        machine and size. An activation that cannot run has a `reason`.

    Examples:
        >>> table = mw.cost("relu", dtype="bfloat16", size=1024, rounds=3)
        >>> table["saved_bytes"].to_dict()
        {'gelu': 2.0, 'relu': 2.0}
    """
    dtype_name = str(dtype).removeprefix("torch.")
    given = checked(
        _Options, {"dtype": dtype_name, "size": size, "rounds": rounds, "compile": compile}
    )
    require_device(str(device), given.dtype)
    _, chosen, (rival,) = contestants(activations, [baseline], plugins)
    chosen = list(dict.fromkeys([rival, *chosen]))
    limits = torch._dynamo.config.patch(_COMPILES) if compile else nullcontext()
    with one_thread(), limits, torch.inference_mode(False), torch.enable_grad():
        units, reasons = _measured(chosen, given, str(device))
    if reason := reasons.get(rival.name):
        raise InputError(f"the baseline {rival.name!r} has no cost to compare with: {reason}")
    names = pd.Index([each.name for each in chosen], name="activation")
    rows = [_row(units[name], units[rival.name]) if name in units else {} for name in names]
    table = pd.DataFrame(rows, names, COST_COLUMNS, float)
    table["reason"] = [reasons.get(name, "") for name in names]
    table.attrs = {**dict(given), "baseline": rival.name, "device": str(device)}
    table.attrs["torch_version"] = str(torch.__version__)
    return table


def _normal_draws(given: _Options, device: str) -> list[Tensor]:
    """An input, the second input of a gate, and the gradient that comes from the next layer."""
    generator = torch.Generator().manual_seed(0)
    draws = (torch.randn(given.size, generator=generator) for _ in range(3))
    try:
        return [draw.to(device, getattr(torch, given.dtype)) for draw in draws]
    except (RuntimeError, TypeError) as error:
        what = f"{given.size:,} elements of {given.dtype}"
        raise InputError(f"cannot put {what} on {device!r}: {describe(error)}") from None


class _Unit:
    """An activation's layer on its inputs. `rounds` has the nanoseconds an element of each pass."""

    def __init__(self, activation: Activation, draws: list[Tensor], compile: bool) -> None:
        z, _, self.upstream = draws
        activation(z)  # it names a wrong shape or dtype
        layer, adapted = activation.layer(), activation.module(z.dtype)
        sigma = layer.sigma if isinstance(layer, Gate) else layer
        if isinstance(adapted, OneChannel):
            sigma = OneChannel(sigma, adapted.channels, adapted.rank)
        self.module = sigma.to(z.device, z.dtype)
        self.forward = torch.compile(self._apply, dynamic=False) if compile else self._apply
        self.inputs = [each.detach().requires_grad_() for each in draws[: 1 + activation.gate]]
        self.saved_bytes = self._saved_bytes()
        self._seconds()  # the first backward pass may compile
        self.rounds: list[Array] = []

    def _apply(self, z: Tensor, second: Tensor | None = None) -> Tensor:
        outputs: Tensor = self.module(z)
        return outputs if second is None else outputs * second

    def time_a_round(self) -> None:
        calls = [self._seconds()]
        while np.sum(calls) < _TIMING_S:
            calls.append(self._seconds())
        self.rounds.append(1e9 * np.min(calls, axis=0) / self.upstream.numel())

    def _seconds(self) -> tuple[float, float]:
        """Each pass gets new tensors and a new graph, as it may overwrite or free them."""
        inputs, upstream = [each.clone() for each in self.inputs], self.upstream.clone()
        leaves = [*self.inputs, *(p for p in self.module.parameters() if p.requires_grad)]
        start = _clock(upstream.device)
        outputs = self.forward(*inputs)
        between = _clock(upstream.device)
        torch.autograd.grad(outputs, leaves, upstream, allow_unused=True)
        return between - start, _clock(upstream.device) - between

    def _saved_bytes(self) -> float:
        """Memory that several saved tensors share counts once, and the module's own not at all."""
        saved: list[Tensor] = []

        def keep(tensor: Tensor) -> Tensor:
            saved.append(tensor.detach())
            return saved[-1]

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            outputs = self.forward(*(each.clone() for each in self.inputs))
        if not outputs.requires_grad:
            raise Unsupported("autograd gives it no gradient, so it has no backward pass")
        sizes = dict(_memory_in([saved, outputs.grad_fn]))
        for tensor in [*self.module.parameters(), *self.module.buffers()]:
            sizes.pop(tensor.untyped_storage().data_ptr(), None)
        return sum(sizes.values()) / self.upstream.numel()


def _measured(
    activations: Sequence[Activation], given: _Options, device: str
) -> tuple[dict[str, _Unit], dict[str, str]]:
    """Those that ran, and why the others did not. They take turns, so that a machine that slows
    down slows them all alike."""
    torch.empty(_SETTLING_BYTES, dtype=torch.uint8)
    draws = _normal_draws(given, device)
    units: dict[str, _Unit] = {}
    reasons: dict[str, str] = {}
    for _ in range(given.rounds):
        for each in (each for each in activations if each.name not in reasons):
            try:
                if each.name not in units:
                    units[each.name] = _Unit(each, draws, given.compile)
                units[each.name].time_a_round()
            except (Exception, SystemExit) as error:
                reasons[each.name] = describe(error)
                units.pop(each.name, None)
    return units, reasons


def _row(unit: _Unit, baseline: _Unit) -> dict[str, float]:
    """A ratio is the median of the rounds' own ratios. Its interval is that of the sign test."""
    from scipy.stats import quantile_test  # slow to import

    times, others = np.array(unit.rounds), np.array(baseline.rounds)
    ratios = times.sum(axis=1) / others.sum(axis=1)
    interval: Any = quantile_test(ratios).confidence_interval(0.95)
    row = {"time_ratio": np.median(ratios), "time_low": interval.low, "time_high": interval.high}
    for which, own, other in zip(("forward", "backward"), times.T, others.T, strict=True):
        columns = f"{which}_low", f"{which}_ns", f"{which}_high"
        row |= dict(zip(columns, np.quantile(own, [0.25, 0.5, 0.75]), strict=True))
        row[f"{which}_ratio"] = np.median(own / other)
    saved_ratio = unit.saved_bytes / (baseline.saved_bytes or math.nan)
    return {**row, "saved_bytes": unit.saved_bytes, "saved_ratio": saved_ratio}


def _memory_in(waiting: list[Any]) -> Iterator[tuple[int, int]]:
    """The address and the bytes of each tensor and array that these objects hold, however deep.

    An `autograd.Function` can keep anything on its `ctx`, where the hooks do not see it.
    """
    seen: dict[int, Any] = {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, type | ModuleType | nn.Module | str | bytes):
            continue
        seen[id(value)] = value
        if isinstance(value, Tensor):
            if value.dim() > 0:
                yield value.untyped_storage().data_ptr(), value.untyped_storage().nbytes()
        elif isinstance(value, np.ndarray):
            yield value.ctypes.data, value.nbytes
        elif isinstance(value, FunctionType):
            waiting += [cell.cell_contents for cell in value.__closure__ or ()]
        elif isinstance(value, Collection):
            waiting += value.values() if isinstance(value, Mapping) else value
        else:
            waiting += [getattr(value, "__dict__", ()), getattr(value, "next_functions", ())]


def _clock(device: torch.device) -> float:
    """An accelerator works behind the program's back, so its queue is emptied first."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()
