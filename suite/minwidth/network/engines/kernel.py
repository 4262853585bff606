"""The compiled loop of the fused engine, which runs a deep and narrow network on the CPU.

With two or three neurons to a layer, moving values to and from memory costs more than the
arithmetic. So a few samples stay in the CPU's vector registers while many layers pass over them.
That loop is written in LLVM's instructions, and numba compiles the code around it.

- A *register* is one neuron's values for all the samples of a tile.
- A *tile* is the samples that go through together, and a *lane* is one sample's place in it.
- `shape` holds the numbers of the activation's `Table`: where its tails start, and its lines.
- A *sweep* is a layer whose weights only add multiples of one register to the others.

The vector loop applies straight lines only. If σ has a curved part and some sample falls on it, the
loop stops, that one layer is activated sample by sample, and the loop goes on.

In a constructed network nearly all such samples have one value: that which a neuron gets after the
one before it was clipped. So a *memo* keeps each neuron's last value on the curve, with σ of it,
and the vector loop goes on if no other value lies there.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from minwidth.network.engines.compiling import compiled
from minwidth.network.engines.vectors import Vectors, address, value_and_slope, vector_bytes

#: What the vector loop applies to a register before each affine map.
NOTHING, RELU, TWO_LINES, THREE_LINES = range(4)
#: Positions in `shape`. Each of the three lines takes two: its slope, and then its offset.
_LOW, _HIGH, _LEFT, _RIGHT, _MIDDLE = 0, 1, 2, 4, 6
#: The most layers in one run. Their weights stay in cache while every tile passes through them.
_LAYERS_AT_ONCE = 256
#: Where fewer sweeps than this follow each other, this many layers are run as dense ones.
_SHORTEST_RUN = 16
#: Most layers of a constructed network are sweeps. Up to this width, sweeps get loops of their
#: own, which skip the products with 0 and 1.
_WIDEST_SWEEP = 4
#: In place of the number of a swept register, this says that the layers are not sweeps.
_DENSE = -1

Kernel = Callable[..., bool]


def lanes(width: int, dtype: str) -> int:
    """The samples in a tile."""
    return _in_flight(width) * vector_bytes() // np.dtype(dtype).itemsize


def blank_memo(width: int, dtype: str) -> Any:
    """(z, σ(z)) for each neuron of a run. An entry stays true when another run takes its place."""
    return np.full((_LAYERS_AT_ONCE, width, 2), np.nan, dtype)


def _in_flight(width: int) -> int:
    """How many of the CPU's vectors make up one register.

    With several, the CPU works on one while it waits for another. All must still fit in the CPU.
    """
    return 4 if width <= 2 else 2


class _Layers(Vectors):
    """What a layer does to the registers that hold a tile."""

    def any_within(self, registers: list[Any], radius: Any) -> Any:
        """Whether any lane of any register is nearer to 0 than `radius`."""
        native = self.count // _in_flight(len(registers))

        def part(vector: Any, start: int) -> Any:
            return self.picked(vector, vector, range(start, start + native))

        starts = range(0, self.count, native)
        sizes = [part(self.call("fabs", z), start) for z in registers for start in starts]
        # Take the minimum in pairs, so that a single comparison with the radius is left.
        while len(sizes) > 1:
            a, b, *rest = sizes
            sizes = [*rest, self.where(a, "<", b, a, b)]
        mask = self.builder.fcmp_ordered("<", sizes[0], part(radius, 0))
        return cgutils.is_true(self.builder, self.builder.bitcast(mask, ir.IntType(native)))

    def recall(self, z: list[Any], h: list[Any], memo: Any) -> tuple[list[Any], list[Any]]:
        """`h` with the memo's σ in each lane that has the memo's z, and `z` with inf there."""
        recalled, others = [], []
        for i, (register, straight) in enumerate(zip(z, h, strict=True)):
            known, value = self.broadcast(memo, 2 * i), self.broadcast(memo, 2 * i + 1)
            recalled.append(self.where(register, "==", known, value, straight))
            others.append(self.where(register, "==", known, self.constant(np.inf), register))
        return recalled, others

    def affine(self, weight: Any, bias: Any, h: list[Any], swept: int) -> list[Any]:
        """Apply one affine map: a sweep of the register `swept`, or any map if that is _DENSE."""
        z = []
        size = len(h)
        for i in range(size):
            total = self.broadcast(bias, i)
            if swept == _DENSE:
                sources = list(range(size))
            elif i == swept:  # a sweep adds the swept register to every register but itself
                sources = []
            else:
                sources = [swept]
            for j in sources:
                total = self.multiply_add(self.broadcast(weight, i * size + j), h[j], total)
            z.append(total if swept == _DENSE else self.builder.fadd(h[i], total))
        return z

    def activate(self, z: Any, mode: int, shape: list[Any]) -> Any:
        """Apply the straight lines of σ to a register. A NaN stays NaN in every mode."""
        if mode == NOTHING:
            return z
        if mode == RELU:
            # The 0 is read from `shape`, as the left line's offset. LLVM then emits a single `max`
            # instruction, where a literal 0 would give two instructions.
            return self.where(shape[_LEFT + 1], ">", z, shape[_LEFT + 1], z)
        left, right, middle = (
            self.multiply_add(shape[line], z, shape[line + 1]) for line in (_LEFT, _RIGHT, _MIDDLE)
        )
        rest = right if mode == TWO_LINES else self.where(z, ">=", shape[_HIGH], right, middle)
        return self.where(z, "<=", shape[_LOW], left, rest)


_literal_intrinsic: Callable[[Any], Callable[..., int]] = intrinsic(prefer_literal=True)


@_literal_intrinsic
def _advance(_: Any, arrays: Any, span: Any, width: Any, count: Any, mode: Any, curved: Any) -> Any:
    """Run the maps in `span` on a tile, and return the index of the first that was not run.

    `arrays` is (tile, weights, biases, shape, memo), and `span` is (first, stop, swept register).
    If σ is `curved`, the loop stops early at a layer where some lane has a value between the tails
    that the memo lacks. `width`, `count` (the lanes), `mode` and `curved` are constants at compile
    time.
    """
    signature = numba.intp(arrays, span, width, count, mode, curved)
    size, stride = width.literal_value, count.literal_value

    def emit(context: Any, builder: Any, _: Any, arguments: list[Any]) -> Any:
        tile, weights, biases, numbers, memo = (
            address(context, builder, kind, array)
            for kind, array in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        )
        first, stop, pattern = cgutils.unpack_tuple(builder, arguments[1])
        vectors = _Layers(builder, context.get_value_type(arrays[0].dtype), stride)
        shape = [vectors.broadcast(numbers, index) for index in range(_MIDDLE + 2)]
        homes = [vectors.at(tile, i * stride) for i in range(size)]
        state = [cgutils.alloca_once_value(builder, builder.load(home, align=1)) for home in homes]
        layer = cgutils.alloca_once_value(builder, first)

        def apply_map(h: list[Any], swept: int, then: Any) -> None:
            k = builder.load(layer)
            weight = builder.gep(weights, [builder.mul(k, k.type(size * size))])
            bias = builder.gep(biases, [builder.mul(k, k.type(size))])
            for slot, total in zip(state, vectors.affine(weight, bias, h, swept), strict=True):
                builder.store(total, slot)
            builder.store(builder.add(k, k.type(1)), layer)
            builder.branch(then)

        def loop(swept: int) -> Any:
            """Emit the loop over layers for one swept register, and return its entry block."""
            test = builder.append_basic_block("test")
            with builder.goto_block(test):
                k, z = builder.load(layer), [builder.load(slot) for slot in state]
                with builder.if_then(builder.icmp_signed(">=", k, stop), likely=False):
                    builder.branch(done)
                h = [vectors.activate(register, mode.literal_value, shape) for register in z]
                if curved.literal_value:
                    with builder.if_then(vectors.any_within(z, shape[_HIGH]), likely=False):
                        row = builder.mul(
                            builder.urem(k, k.type(_LAYERS_AT_ONCE)), k.type(2 * size)
                        )
                        recalled, others = vectors.recall(z, h, builder.gep(memo, [row]))
                        with builder.if_then(vectors.any_within(others, shape[_HIGH])):
                            builder.branch(done)
                        apply_map(recalled, swept, then=test)
                apply_map(h, swept, then=test)
            return test

        done = builder.append_basic_block("done")
        # Emit the dense loop and one for each register's sweeps. `span` picks one at run time.
        loops = {r: loop(r) for r in range(_DENSE, size if size <= _WIDEST_SWEEP else 0)}
        switch = builder.switch(pattern, loops.pop(_DENSE))
        for swept, start in loops.items():
            switch.add_case(swept, start)
        builder.position_at_end(done)
        for home, slot in zip(homes, state, strict=True):
            builder.store(builder.load(slot), home, align=1)
        return builder.load(layer)

    return signature, emit


@cache
def kernel_for(width: int, dtype: str, mode: int, curved: bool) -> Kernel:
    """Compile the loop, or load it from disk.

    It maps `inputs` to `outputs`, both (n, width), in a `space` of tiles and a memo. A sample that
    is huge or not finite at either end gets NaN, and the loop returns whether there was one.
    """
    count, huge = lanes(width, dtype), float(np.finfo(dtype).max) ** 0.25

    def run(inputs: Any, outputs: Any, space: Any, weights: Any, biases: Any, table: Any) -> bool:
        (tiles, memo), shape = space, table[0]
        _fill(tiles, inputs, width, count)
        for tile in tiles:
            # The first map acts on the inputs, so no activation comes before it.
            arrays = (tile, weights, biases, shape, memo)
            _advance(arrays, (0, 1, _DENSE), width, count, NOTHING, False)
        stop = 1
        while stop < len(weights):
            length, swept = _leading_sweep(weights[stop : stop + _LAYERS_AT_ONCE])
            if length < _SHORTEST_RUN:
                length, swept = min(_SHORTEST_RUN, len(weights) - stop), _DENSE
            first, stop = stop, stop + length
            for tile in tiles:
                arrays = (tile, weights, biases, shape, memo)
                k = _advance(arrays, (first, stop, swept), width, count, mode, curved)
                # The loop stopped at layer k, where some lane lies on σ's curved part.
                while curved and k < stop:
                    _activate_each(tile, table, memo[k % _LAYERS_AT_ONCE])
                    _advance(arrays, (k, k + 1, swept), width, count, NOTHING, False)
                    k = _advance(arrays, (k + 1, stop, swept), width, count, mode, curved)
        return _empty(tiles, inputs, outputs, width, count, huge)

    # numba names its cache files after the function, so this gives each variant its own. If they
    # shared one index file, two processes could store one kernel under another's key.
    run.__qualname__ = f"run_{width}x{count}_{dtype}_{mode}_{curved}"
    options: Any = {"nogil": True, "_nrt": False, "fastmath": {"contract"}}
    return compiled(run, uses=(Vectors,), **options)


@numba.njit(inline="always")
def _leading_sweep(weights: Any) -> tuple[int, int]:
    """How many maps at the start of `weights` are sweeps of one register, and which register."""
    swept = _DENSE
    for k, weight in enumerate(weights):
        for i in range(len(weight)):
            for j in range(len(weight)):
                if weight[i, j] != (i == j):
                    if i == j or swept not in (_DENSE, j):
                        return k, max(swept, 0)
                    swept = j
    return len(weights), max(swept, 0)


@numba.njit(inline="always")
def _fill(tiles: Any, inputs: Any, width: int, count: int) -> None:
    """Copy the samples into tiles. Spare lanes of the last tile repeat the last sample."""
    for index in range(len(tiles)):
        for lane in range(count):
            sample = min(index * count + lane, len(inputs) - 1)
            for i in range(width):
                tiles[index, i, lane] = inputs[sample, i]


@numba.njit(inline="always")
def _empty(tiles: Any, inputs: Any, outputs: Any, width: int, count: int, huge: float) -> bool:
    """Copy the tiles to `outputs`, and return whether any sample was marked for torch to redo.

    The mark is a NaN. A sample gets it if its input is huge or its output is not finite.
    """
    any_odd = False
    for sample in range(len(inputs)):
        for i in range(width):
            value = tiles[sample // count, i, sample % count]
            odd = not (abs(inputs[sample, i]) < huge and abs(value) < np.inf)
            outputs[sample, i] = np.nan if odd else value
            any_odd |= odd
    return any_odd


@numba.njit(inline="always")
def _activate_each(tile: Any, table: Any, memo: Any) -> None:
    """Apply σ to a tile in place, lane by lane, with the polynomial pieces between the tails.

    The memo keeps a value that the tile has too, since that one is likely to come again.
    """
    shape, pieces, cells, cell_bits = table
    for i in range(tile.shape[0]):
        last, value, is_known = np.nan, np.nan, False
        for lane in range(tile.shape[1]):
            z = tile[i, lane]
            if z == memo[i, 0]:
                tile[i, lane], is_known = memo[i, 1], True
            elif abs(z) < shape[_HIGH]:
                if z != last:
                    last, value = z, value_and_slope(z, pieces, cells, cell_bits)[0]
                tile[i, lane] = value
            else:
                line = _LEFT if z < 0 else _RIGHT
                tile[i, lane] = shape[line] * z + shape[line + 1]
        if not is_known and not np.isnan(last):
            memo[i, 0], memo[i, 1] = last, value
