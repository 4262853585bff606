"""The error of a piecewise linear network with one input, with no sampling in it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minwidth.activation.definition.shape import values_at
from minwidth.activation.definition.table import table_for
from minwidth.errors import Unsupported
from minwidth.network.module import Network
from minwidth.problem.arrays import Array
from minwidth.problem.target import Target

_ACCURACY = 1e-7


def pieces(net: Network, low: float, high: float) -> tuple[Array, Array]:
    """The inputs between which the network is straight, and its outputs there.

    Layer by layer, a knot is added wherever a neuron's input crosses a corner.
    """
    table = table_for(net.activation, "float64")
    if net.d_in != 1 or table is None or table.curved:
        raise Unsupported("only a piecewise linear network with one input can be followed exactly")
    *hidden, output = ([part.double().numpy(force=True) for part in each] for each in net.layers())
    x = np.array([low, high])
    h = x[:, None]
    for weight, bias in hidden:
        z = h @ weight.T + bias
        offsets = np.hstack([z - corner for corner in {table.low, table.high}])
        piece, neuron = np.nonzero(offsets[:-1] * offsets[1:] < 0)
        before, after = offsets[piece, neuron], offsets[piece + 1, neuron]
        share = before / (before - after)
        order = np.lexsort([share, piece])
        piece, share, rows = piece[order], share[order, None], np.column_stack([x, z])
        rows = np.insert(rows, piece + 1, rows[piece] + share * (rows[piece + 1] - rows[piece]), 0)
        x, h = rows[:, 0], values_at(net.activation, rows[:, 1:])
    return x, h @ output[0].T + output[1]


def exact_error(net: Network, target: Target, p: float = 2) -> float:
    """The worst output's relative L^p error, by adaptive quadrature on all the pieces at once."""
    from scipy.integrate import quad_vec  # slow to import, and most commands never need it

    x, outputs = pieces(net, *target.box[0])
    lengths = np.diff(x)[:, None] / (x[-1] - x[0])

    def wanted(t: float) -> Array:
        return target((x[:-1] + t * np.diff(x))[:, None])

    def found(t: float) -> Array:
        return np.asarray(outputs[:-1] + t * np.diff(outputs, axis=0))

    def total(t: float) -> Any:
        return (lengths * wanted(t)).sum(axis=0)

    mean = np.asarray(quad_vec(total, 0, 1, epsrel=_ACCURACY)[0])

    def power(other: Callable[[float], Array], k: int) -> float:
        def part(t: float) -> float:
            return float((lengths * np.abs(wanted(t) - other(t)) ** p)[:, k].sum())

        return float(quad_vec(part, 0, 1, epsrel=_ACCURACY, limit=200)[0])

    ratios = (power(found, k) / power(lambda _: mean, k) for k in range(target.d_out))
    return float(max(ratios) ** (1 / p))
