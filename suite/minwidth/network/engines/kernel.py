"""The compiled loop of the fused engine, which runs a deep and narrow network on the CPU.

With two or three neurons to a layer, moving values to and from memory costs more than the
arithmetic. So a few samples stay in the CPU's vector registers while many layers pass over them.
That loop is written in LLVM's instructions, and numba compiles the code around it.

- A *register* is one neuron's values for all the samples of a tile.
- A *tile* is the samples that go through together, and a *lane* is one sample's place in it.
- `shape` holds the numbers of the activation's `Table`: where its tails start, and its lines.
- A *sweep* is a layer whose weights only add multiples of one register to the others. A *scaled*
  sweep also multiplies each register by a number of its own.
- A layer's *pattern* is _DENSE, or for a sweep twice the swept register's number, plus 1 if scaled.

The vector loop applies straight lines only. If σ has a curved part and some sample falls on it, the
loop stops, that one layer is activated sample by sample, and the loop goes on.

In a constructed network nearly all such samples have one value: that which a neuron gets after the
one before it was clipped. So a *memo* keeps each neuron's last value on the curve, with σ of it,
and the vector loop goes on if no other value lies there.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from minwidth.network.engines.compiling import compiled
from minwidth.network.engines.formulas import FORMULAS, HIGH, LEFT, RIGHT, SHAPE_SIZE, Lines
from minwidth.network.engines.vectors import Vectors, address, value_and_slope, vector_bytes

#: In place of an index into FORMULAS, this says that no activation comes before the affine maps.
_NOTHING = -1
#: The most layers in one run. Their weights stay in cache while every tile passes through them.
_LAYERS_AT_ONCE = 256
#: Where fewer sweeps than this follow each other, this many layers are run as dense ones.
_SHORTEST_RUN = 16
#: Most layers of a constructed network are sweeps. Up to this width, sweeps get loops of their
#: own, which skip the products with 0 and 1.
_WIDEST_SWEEP = 4
#: The pattern of layers that are not sweeps.
_DENSE = -1
#: The leading 32 bits of a float, less its sign.
_NO_SIGN = 2**31 - 1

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
        """Whether any lane of any register is nearer to 0 than `radius`, or very nearly so.

        It compares the leading 32 bits of the floats as integers. Twice as many of those fit in a
        vector, and they leave the CPU's float units free for the layer itself.
        """
        builder, native = self.builder, vector_bytes() // 4
        words = Vectors(builder, cgutils.int32_t, native)

        def leading_words(register: Any) -> list[Any]:
            count = _in_flight(len(registers)) * native
            whole = builder.bitcast(register, ir.VectorType(cgutils.int32_t, count))
            parts = [
                words.picked(whole, whole, range(start, start + native))
                for start in range(0, count, native)
            ]
            if count > self.count:  # a float64 has two words, of which the second leads
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [words.unzip_within_quads(*pair)[1] for pair in pairs]
            return [builder.and_(part, words.constant(_NO_SIGN)) for part in parts]

        sizes = [part for z in registers for part in leading_words(z)]
        # Take the minimum in pairs, so that a single comparison with the radius is left.
        while len(sizes) > 1:
            a, b, *rest = sizes
            sizes = [*rest, words.call("smin", a, b)]
        mask = builder.icmp_signed("<=", sizes[0], leading_words(radius)[0])
        return cgutils.is_true(builder, builder.bitcast(mask, ir.IntType(native)))

    def recall(self, z: list[Any], h: list[Any], memo: Any) -> tuple[list[Any], list[Any]]:
        """`h` with the memo's σ in each lane that has the memo's z, and `z` with inf there."""
        recalled, others = [], []
        for i, (register, straight) in enumerate(zip(z, h, strict=True)):
            known, value = self.broadcast(memo, 2 * i), self.broadcast(memo, 2 * i + 1)
            recalled.append(self.where(register, "==", known, value, straight))
            others.append(self.where(register, "==", known, self.constant(np.inf), register))
        return recalled, others

    def affine(self, weight: Any, bias: Any, h: list[Any], pattern: int) -> list[Any]:
        """Apply one affine map, and skip the products with the 0s and 1s that its pattern has."""
        size = len(h)

        def mapped(i: int, sources: Iterable[int]) -> Any:
            total = self.broadcast(bias, i)
            for j in sources:
                total = self.multiply_add(self.broadcast(weight, i * size + j), h[j], total)
            return total

        if pattern == _DENSE:
            return [mapped(i, range(size)) for i in range(size)]
        swept, is_scaled = divmod(pattern, 2)
        z = list(h)
        # The swept register comes last, so that its result can take its place in the CPU.
        for i in [*range(swept), *range(swept + 1, size), swept]:
            added = [] if i == swept else [swept]
            if is_scaled:
                z[i] = mapped(i, [i, *added])
            else:
                z[i] = self.builder.fadd(h[i], mapped(i, added))
        return z


_literal_intrinsic: Callable[[Any], Callable[..., int]] = intrinsic(prefer_literal=True)


@_literal_intrinsic
def _advance(
    _: Any, arrays: Any, span: Any, width: Any, count: Any, formula: Any, curved: Any
) -> Any:
    """Run the maps in `span` on a tile, and return the index of the first that was not run.

    `arrays` is (tile, weights, biases, shape, memo), and `span` is (first, stop, pattern). If σ is
    `curved`, the loop stops early at a layer where some lane has a value between the tails that
    the memo lacks. `width`, `count` (the lanes), `formula` and `curved` are constants at compile
    time.
    """
    signature = numba.intp(arrays, span, width, count, formula, curved)
    size, stride = width.literal_value, count.literal_value

    def emit(context: Any, builder: Any, _: Any, arguments: list[Any]) -> Any:
        tile, weights, biases, numbers, memo = (
            address(context, builder, kind, array)
            for kind, array in zip(arrays, cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        )
        first, stop, wanted = cgutils.unpack_tuple(builder, arguments[1])
        vectors = _Layers(builder, context.get_value_type(arrays[0].dtype), stride)
        shape = [vectors.broadcast(numbers, index) for index in range(SHAPE_SIZE)]
        homes = [vectors.at(tile, i * stride) for i in range(size)]
        state = [cgutils.alloca_once_value(builder, builder.load(home, align=1)) for home in homes]
        layer = cgutils.alloca_once_value(builder, first)

        def activated(z: list[Any]) -> list[Any]:
            if formula.literal_value == _NOTHING:
                return z
            return [FORMULAS[formula.literal_value](Lines(vectors, shape), each) for each in z]

        def apply_map(h: list[Any], pattern: int, then: Any) -> None:
            k = builder.load(layer)
            weight = builder.gep(weights, [builder.mul(k, k.type(size * size))])
            bias = builder.gep(biases, [builder.mul(k, k.type(size))])
            for slot, total in zip(state, vectors.affine(weight, bias, h, pattern), strict=True):
                builder.store(total, slot)
            builder.store(builder.add(k, k.type(1)), layer)
            builder.branch(then)

        def loop(pattern: int) -> Any:
            """Emit the loop over layers of one pattern, and return its entry block."""
            test = builder.append_basic_block("test")
            with builder.goto_block(test):
                k, z = builder.load(layer), [builder.load(slot) for slot in state]
                with builder.if_then(builder.icmp_signed(">=", k, stop), likely=False):
                    builder.branch(done)
                if curved.literal_value:
                    with builder.if_then(vectors.any_within(z, shape[HIGH]), likely=False):
                        row = builder.mul(
                            builder.urem(k, k.type(_LAYERS_AT_ONCE)), k.type(2 * size)
                        )
                        recalled, others = vectors.recall(z, activated(z), builder.gep(memo, [row]))
                        with builder.if_then(vectors.any_within(others, shape[HIGH])):
                            builder.branch(done)
                        apply_map(recalled, pattern, then=test)
                apply_map(activated(z), pattern, then=test)
            return test

        done = builder.append_basic_block("done")
        # Emit a loop for each pattern. `span` picks one at run time.
        switch = builder.switch(wanted, loop(_DENSE))
        for pattern in range(2 * size if size <= _WIDEST_SWEEP else 0):
            switch.add_case(pattern, loop(pattern))
        builder.position_at_end(done)
        for home, slot in zip(homes, state, strict=True):
            builder.store(builder.load(slot), home, align=1)
        return builder.load(layer)

    return signature, emit


@cache
def kernel_for(width: int, dtype: str, formula: int, curved: bool) -> Kernel:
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
            _advance(arrays, (0, 1, _DENSE), width, count, _NOTHING, False)
        stop = 1
        while stop < len(weights):
            length, pattern = _leading_sweep(weights[stop : stop + _LAYERS_AT_ONCE])
            if length < _SHORTEST_RUN:
                length, pattern = min(_SHORTEST_RUN, len(weights) - stop), _DENSE
            first, stop = stop, stop + length
            for tile in tiles:
                arrays = (tile, weights, biases, shape, memo)
                k = _advance(arrays, (first, stop, pattern), width, count, formula, curved)
                # The loop stopped at layer k, where some lane lies on σ's curved part.
                while curved and k < stop:
                    _activate_each(tile, table, memo[k % _LAYERS_AT_ONCE])
                    _advance(arrays, (k, k + 1, pattern), width, count, _NOTHING, False)
                    k = _advance(arrays, (k + 1, stop, pattern), width, count, formula, curved)
        return _empty(tiles, inputs, outputs, width, count, huge)

    # numba names its cache files after the function, so this gives each variant its own. If they
    # shared one index file, two processes could store one kernel under another's key.
    run.__qualname__ = f"run_{width}x{count}_{dtype}_{formula}_{curved}"
    options: Any = {"nogil": True, "_nrt": False, "fastmath": {"contract"}}
    return compiled(run, uses=(Vectors, Lines), **options)


@numba.njit(inline="always")
def _leading_sweep(weights: Any) -> tuple[int, int]:
    """How many maps at the start of `weights` are sweeps of one register, and their pattern.

    Plain sweeps also run as scaled ones, but a long run of them is kept apart.
    """
    swept, is_scaled = -1, False
    for k, weight in enumerate(weights):
        for i in range(len(weight)):
            for j in range(len(weight)):
                if weight[i, j] == (i == j):
                    continue
                if i == j and (is_scaled or k < _SHORTEST_RUN):
                    is_scaled = True
                elif i != j and swept in (-1, j):
                    swept = j
                else:
                    return k, 2 * max(swept, 0) + is_scaled
    return len(weights), 2 * max(swept, 0) + is_scaled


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
            elif abs(z) < shape[HIGH]:
                if z != last:
                    last, value = z, value_and_slope(z, pieces, cells, cell_bits)[0]
                tile[i, lane] = value
            else:
                line = LEFT if z < 0 else RIGHT
                tile[i, lane] = shape[line] * z + shape[line + 1]
        if not is_known and not np.isnan(last):
            memo[i, 0], memo[i, 1] = last, value
