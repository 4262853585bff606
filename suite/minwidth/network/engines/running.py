"""Running a stack of maps: in torch with the plugin's own function, or fused with its table."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Function
from minwidth.activation.definition.pieces import CELL_BITS
from minwidth.activation.definition.table import Table, table_for
from minwidth.errors import Unsupported
from minwidth.network.engines import kernel
from minwidth.network.engines.formulas import cheapest
from minwidth.problem.arrays import Array

#: On a CPU, samples go through in groups small enough to stay in cache.
_SAMPLES_AT_ONCE = 2**14
#: The maps are split into single tensors this many at a time, and not all at once.
_LAYERS_AT_ONCE = 2**10

_DTYPES = {torch.float64: "float64", torch.float32: "float32"}
#: Work is counted in samples times layers. Each thread must get at least this much.
_WORK_FOR_A_THREAD = 2**21
#: The most samples in one call of the kernel, so that they stay in cache.
_SAMPLES_A_CALL = 2**12
#: The most work in one call of the kernel. Python can only act on Ctrl-C between calls.
_WORK_AT_ONCE = 2**28


def is_recorded() -> bool:
    """Whether torch is compiling or tracing this call, so that no step may depend on the batch."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]


def run_torch(
    weights: torch.Tensor, biases: torch.Tensor, sigma: Function, h: torch.Tensor
) -> torch.Tensor:
    """Run registers `h` of shape (width, n) through the affine maps, with `sigma` between them."""
    if not is_recorded() and h.is_cpu and h.shape[1] > _SAMPLES_AT_ONCE:
        groups = h.tensor_split(-(-h.shape[1] // _SAMPLES_AT_ONCE), dim=1)
        return torch.cat([run_torch(weights, biases, sigma, group) for group in groups], dim=1)
    columns = biases[:, :, None]
    for start in range(0, len(weights) - 1, _LAYERS_AT_ONCE):
        part = slice(start, min(start + _LAYERS_AT_ONCE, len(weights) - 1))
        for weight, bias in zip(weights[part].unbind(), columns[part].unbind(), strict=True):
            h = sigma(torch.addmm(bias, weight, h))
    return torch.addmm(columns[-1], weights[-1], h)


def _as_arrays(h: torch.Tensor, *maps: torch.Tensor) -> list[Array]:
    """The samples and the maps as numpy arrays; Unsupported if torch must see the operations."""
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in (h, *maps)):
        raise Unsupported("the fused engine has no gradients")
    if not all(tensor.is_cpu for tensor in (h, *maps)) or h.dtype not in _DTYPES:
        raise Unsupported("the fused engine takes float64 or float32 on a CPU")
    if not is_recorded() and torch.autograd.forward_ad.unpack_dual(h).tangent is None:
        with suppress(RuntimeError):  # under torch.func a tensor has no numbers of its own
            return [np.ascontiguousarray(t.numpy(force=True)) for t in (h.T, *maps)]
    raise Unsupported("torch cannot trace the fused engine")


def run_fused(
    weights: torch.Tensor, biases: torch.Tensor, activation: Activation, h: torch.Tensor
) -> torch.Tensor:
    """The result of `run_torch`, from the compiled loop. Raises Unsupported where that cannot run.

    Samples that overflow, or that leave the range of the table, are redone by torch.
    """
    inputs, *maps = _as_arrays(h, weights, biases)
    if (table := table_for(activation, _DTYPES[h.dtype])) is None:
        raise Unsupported(
            f"the fused engine cannot tabulate {activation.name!r} as accurately as rounding"
        )
    outputs, any_odd = _run_parts(inputs, maps, table, _DTYPES[h.dtype])
    result = torch.from_numpy(outputs.T)
    if any_odd:
        odd = result.isnan().any(dim=0)
        result[:, odd] = run_torch(weights, biases, activation.function(h.dtype), h[:, odd])
    return result


def _run_parts(inputs: Array, maps: list[Array], table: Table, dtype: str) -> tuple[Array, bool]:
    """Run the kernel on the samples in parts. Also return whether it marked any with NaN."""
    samples, width = inputs.shape
    layers = len(maps[0])
    outputs = np.empty_like(inputs)
    shape = np.array([table.low, table.high, *table.left, *table.right, *table.middle], dtype)
    formula = cheapest(tuple(shape.tolist()), table.curved, dtype)
    compiled = kernel.kernel_for(width, dtype, formula, table.curved)
    numbers = (shape, table.pieces, table.cells, CELL_BITS)
    lanes = kernel.lanes(width, dtype)
    threads = max(min(torch.get_num_threads(), samples * layers // _WORK_FOR_A_THREAD), 1)
    step = max(min(_SAMPLES_A_CALL, _WORK_AT_ONCE // layers, math.ceil(samples / threads)), lanes)

    def run(start: int) -> bool:
        part = slice(start, start + step)
        tiles = np.empty((math.ceil(len(inputs[part]) / lanes), width, lanes), dtype)
        space = tiles, kernel.blank_memo(width, dtype)
        return compiled(inputs[part], outputs[part], space, *maps, numbers)

    each = map if threads == 1 else _pool(threads, os.getpid()).map
    # `sum` waits for every part, where `any` would stop at the first that has a mark.
    return outputs, sum(each(run, range(0, samples, step))) > 0


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A shared pool. The process id is in the cache's key, as threads do not survive a fork."""
    return ThreadPoolExecutor(threads)
