"""Theorem 2: put a width-1 chain in place of every ReLU, and merge the affine maps that meet."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Chain
from minwidth.errors import Unsupported
from minwidth.network.stack import Recurrence, Stack
from minwidth.paper.construction.blueprint.blueprint import Blueprint
from minwidth.problem.arrays import Array, Indices

#: The largest relative error at which a cell can still tell the codes of two sequences apart.
_WORST = 1e-6
#: Errors below this are rounding noise, and count as equal.
_ROUNDING = 4 * float(np.finfo(float).eps)

_LAYERS_AT_ONCE = 2**15


@lru_cache(maxsize=8)
def identity_chain(activation: Activation, largest: float) -> Chain:
    """The chain w1·σ(w0·v + b0) that is nearest to v on [1, largest], relative to v.

    It has no last bias, because a state of 0 must stand for "nothing yet". So b0 must be a place
    where the line through some straight stretch of σ crosses 0. Every such b0 is tried with every
    power of 2 as w0. Among equally exact chains, the one with w0 nearest ±1 and b0 nearest 0 wins.
    """
    if activation.identity is None:
        sizes = 2 ** torch.arange(-24, 44, 1 / 2, dtype=torch.float64)
        low = torch.cat([sizes, -sizes])
        high = low * 1.125
    else:
        ends = torch.tensor(activation.identity, dtype=torch.float64).clamp(-(2.0**40), 2.0**40)
        low, high = torch.lerp(ends[0], ends[1], torch.tensor([[0.25], [0.75]]).double())
    zeros = low - activation(low) * (high - low) / (activation(high) - activation(low))
    zeros = zeros[zeros.isfinite()].unique()
    powers = 2 ** torch.arange(-64, 48, dtype=torch.float64)
    bias, gain = torch.cartesian_prod(zeros, torch.cat([powers, -powers])).T

    # Screen all the candidates on 3 points, and then judge the best 256 of them on 129.
    for count in (3, 129):
        v = torch.from_numpy(np.geomspace(1, max(largest, 2), count))
        ratios = activation(gain[:, None] * v + bias[:, None]) / v
        errors = (ratios / ratios[:, -1:] - 1).abs().amax(dim=1).nan_to_num(torch.inf, torch.inf)
        mildness = gain.abs().log2().abs() + bias.abs().log1p()
        order = np.lexsort([mildness.numpy(), errors.clamp(min=_ROUNDING).numpy()])[:256]
        bias, gain, errors = bias[order], gain[order], errors[order]
        slopes = ratios[order, -1]
    if not len(errors) or not errors[0] <= _WORST:
        raise Unsupported(
            f"{activation.name!r} has no stretch that can serve as the identity in a recurrent "
            f"cell: none is straight, on a line through 0, over a ratio of {largest:.3g}"
        )
    return Chain([(float(gain[0]), float(bias[0])), (1 / float(slopes[0]), 0.0)])


def substitute(
    blueprint: Blueprint,
    chain_for: Callable[[float], Chain],
    identity_for: Callable[[float], Chain],
    dtype: str,
) -> Stack:
    """The blueprint's function with another activation: same width, depth times the chain's.

    `chain_for(bound)` is asked once for each distinct bound. A layer needs chains of one depth, so
    if the answers differ, the one for the largest bound serves every neuron. A recurrent
    layer keeps its single σ, and takes `identity_for(bound)`.
    """
    (bounds, classes), block = blueprint.bound_classes, blueprint.block
    chains = [chain_for(float(bound)) for bound in bounds] or [chain_for(1.0)]
    if len({chain.depth for chain in chains}) > 1:
        chains = [chains[-1]] * len(chains)
    maps, recurrence = np.array([chain.maps for chain in chains]), blueprint.recurrence
    with np.errstate(over="ignore", invalid="ignore"):
        if recurrence is None:
            weights, biases = _expand(block.weights, block.biases, maps, classes)
        else:
            at = recurrence.layer
            head = _expand(block.weights[: at + 1], block.biases[: at + 1], maps, classes[:at])
            tail = _expand(block.weights[at + 1 :], block.biases[at + 1 :], maps, classes[at + 1 :])
            weights, biases = np.concatenate([head[0], tail[0]]), np.concatenate([head[1], tail[1]])
            (enter, shift), (leave, _) = identity_for(float(block.bounds[at, 0])).maps
            at *= chains[0].depth
            weights[at] *= enter
            biases[at] = biases[at] * enter + shift
            weights[at + 1] *= leave
            recurrence = Recurrence(at, tuple(enter * leave * w for w in recurrence.feedback))
        weights, biases = weights.astype(dtype, copy=False), biases.astype(dtype, copy=False)
    return Stack(weights, biases, blueprint.d_in, blueprint.d_out, recurrence)


def _expand(weights: Array, biases: Array, maps: Array, classes: Indices) -> tuple[Array, Array]:
    """`maps[classes[k, i]]` is the chain, as (weight, bias) rows, for neuron i of layer k."""
    depth, width = classes.shape
    repeats = maps.shape[1] - 1
    new_weights = np.zeros((depth * repeats + 1, width, width))
    new_biases = np.empty((depth * repeats + 1, width))
    merged_weights, merged_biases = new_weights[::repeats], new_biases[::repeats]
    merged_weights[:], merged_biases[:] = weights, biases

    parts = [slice(k, min(k + _LAYERS_AT_ONCE, depth)) for k in range(0, depth, _LAYERS_AT_ONCE)]
    for part in parts:  # a chain's last map goes into the next layer
        weight, bias = maps[:, -1, 0][classes[part]], maps[:, -1, 1][classes[part]]
        merged_biases[1:][part] += np.einsum("kij,kj->ki", weights[1:][part], bias)
        merged_weights[1:][part] *= weight[:, None, :]
    for part in parts:  # and its first map into its own
        weight, bias = maps[:, 0, 0][classes[part]], maps[:, 0, 1][classes[part]]
        merged_weights[part] *= weight[:, :, None]
        merged_biases[part] = merged_biases[part] * weight + bias
    diagonal = np.arange(width)
    for step in range(1, repeats):
        new_weights[step::repeats, diagonal, diagonal] = maps[:, step, 0][classes]
        new_biases[step::repeats] = maps[:, step, 1][classes]
    return new_weights, new_biases
