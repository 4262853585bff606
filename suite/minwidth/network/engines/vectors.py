"""What the kernels share: vector code as LLVM instructions, and reading a polynomial piece.

The instructions are written out, so that their speed does not rest on an optimiser's choices.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

_CACHE_LINE = 64

#: The bits of 1.0 in float64.
_ONE_BITS = 0x3FF << 52


@cache
def vector_bytes() -> int:
    """The size of this CPU's vectors. Where they are smaller still, LLVM splits ours."""
    return 64 if binding.get_host_cpu_features().get("avx512f") else 32


def aligned_zeros(*shape: int, dtype: Any = float) -> Any:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size, item = math.prod(shape), np.dtype(dtype).itemsize
    spare = np.zeros(size + _CACHE_LINE // item, dtype)
    start = -spare.ctypes.data % _CACHE_LINE // item
    return spare[start : start + size].reshape(shape)


def address(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """The pointer to the first element of an array that numba passes to an intrinsic."""
    return context.make_array(kind)(context, builder, array).data


class Vectors:
    """Arithmetic on `count` lanes of one type. An index is a Python int or an LLVM integer."""

    def __init__(self, builder: Any, scalar: Any, count: int) -> None:
        self.builder, self.count, self.type = builder, count, ir.VectorType(scalar, count)
        self.zero = ir.Constant(self.type, None)

    def call(self, name: str, *operands: Any) -> Any:
        """One of LLVM's own functions, lane by lane."""
        signature = ir.FunctionType(self.type, [self.type] * len(operands))
        full_name = f"llvm.{name}.v{self.count}{self.type.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return self.builder.call(function, operands)

    def constant(self, value: float) -> Any:
        return ir.Constant(self.type, [value] * self.count)

    def element(self, data: Any, *indices: Any) -> Any:
        """The pointer to the element at the sum of `indices`."""
        for index in indices:
            data = self.builder.gep(data, [cgutils.intp_t(index) if type(index) is int else index])
        return data

    def at(self, data: Any, *indices: Any) -> Any:
        return self.builder.bitcast(self.element(data, *indices), self.type.as_pointer())

    def load(self, data: Any, *indices: Any) -> Any:
        return self.builder.load(self.at(data, *indices), align=1)

    def store(self, vector: Any, data: Any, *indices: Any) -> None:
        self.builder.store(vector, self.at(data, *indices), align=1)

    def broadcast(self, data: Any, *indices: Any) -> Any:
        value = self.builder.load(self.element(data, *indices))
        first = self.builder.insert_element(self.zero, value, cgutils.int32_t(0))
        return self.picked(first, first, [0] * self.count)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.call("fmuladd", a, b, c)

    def subtract(self, a: Any, b: Any) -> Any:
        return self.builder.fsub(a, b)

    def where(self, a: Any, relation: str, b: Any, then: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(relation, a, b), then, otherwise)

    def picked(self, a: Any, b: Any, lanes: Iterable[int]) -> Any:
        """The given lanes of `a` followed by `b`."""
        picks = list(lanes)
        return self.builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(picks))(picks))

    def unzip_quads(self, a: Any, b: Any) -> tuple[Any, Any]:
        """The even and the odd quads of `a` followed by `b`. A quad is four lanes in a row."""
        even = [start + lane for start in range(0, 2 * self.count, 8) for lane in range(4)]
        return self.picked(a, b, even), self.picked(a, b, [lane + 4 for lane in even])

    def unzip_within_quads(self, a: Any, b: Any) -> tuple[Any, Any]:
        """In each quad, (a0, a2, b0, b2) and (a1, a3, b1, b3). A CPU does each in one step."""
        pattern = 0, 2, self.count, self.count + 2
        even = [start + lane for start in range(0, self.count, 4) for lane in pattern]
        return self.picked(a, b, even), self.picked(a, b, [lane + 1 for lane in even])


@numba.njit(inline="always")
def value_and_slope(z: float, rows: Any, cells: Any, cell_bits: int) -> tuple[float, float]:
    """The polynomial of the piece that holds `z`, which must lie within the table's radius."""
    cell = (np.float64(abs(z) + 1.0).view(np.int64) - _ONE_BITS) >> (52 - cell_bits)
    piece = cells[int(z > 0), cell]
    while z >= rows[piece, 0]:
        piece += 1
    t, value, slope = (z - rows[piece, 1]) * rows[piece, 2], 0.0, 0.0
    for column in range(rows.shape[1] - 1, 2, -1):
        value, slope = value * t + rows[piece, column], slope * t + value
    return value, slope * rows[piece, 2]
