"""The compiled Levenberg–Marquardt step. `reference.py` is the same step in plain torch.

Every array has the points along its last axis, so that each inner loop is one vector operation.
numba renews its disk cache only when this file changes, so all of the step's compiled code lives
here, and its constants come as an argument.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from minwidth.network.engines.compiling import compiled

#: The bits of 1.0 in float64.
_ONE_BITS = 0x3FF << 52
#: Sums may be reordered, and NaN still spreads.
_FAST = {"contract", "reassoc", "nsz", "arcp"}
_OPTIONS: Any = {"_nrt": False, "fastmath": _FAST, "error_model": "numpy", "nogil": True}
#: JᵀJ is summed in square blocks of 4 rows, over this many points at a time, which stay in cache.
BLOCK, _POINTS_AT_ONCE = 4, 512

_compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(**_OPTIONS)


@_compiled
def _activate(z: Any, slopes: Any, table: Any) -> None:
    """σ in place, and its slope. Beyond the table both are NaN, and the step is turned down.

    This is `engines.vectors.value_and_slope` for a table of one known degree, with unsigned
    indices, which spare numba its check for negative ones.
    """
    radius, rows, cells, cell_bits = table
    for n in range(len(z)):
        x = z[n]
        if not abs(x) < radius:
            z[n] = slopes[n] = np.nan
            continue
        cell = (np.float64(abs(x) + 1.0).view(np.int64) - _ONE_BITS) >> (52 - cell_bits)
        k = np.uint64(cells[np.uint64(x > 0), np.uint64(cell)])
        k += np.uint64(x >= rows[k, 0])
        while x >= rows[k, 0]:
            k += np.uint64(1)
        t, value, slope = (x - rows[k, 1]) * rows[k, 2], rows[k, 9], 0.0
        for column in range(8, 2, -1):
            value, slope = value * t + rows[k, column], slope * t + value
        z[n], slopes[n] = value, slope * rows[k, 2]


@numba.njit(inline="always")
def _add_multiple(total: Any, factor: float, row: Any) -> None:
    for n in range(len(total)):
        total[n] += factor * row[n]


@numba.njit(inline="always")
def _dot(first: Any, second: Any) -> float:
    total = 0.0
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@_compiled
def _forward(weights: Any, sizes: Any, states: Any, slopes: Any, table: Any) -> None:
    """From `states[0]` to every later layer. The last is the output."""
    at = 0
    for layer in range(len(sizes) - 1):
        inputs = sizes[layer]
        for i in range(sizes[layer + 1]):
            z, first = states[layer + 1, i], states[layer, 0]
            weight, bias = weights[at], weights[at + inputs]
            for n in range(len(z)):
                z[n] = weight * first[n] + bias
            for j in range(1, inputs):
                _add_multiple(z, weights[at + j], states[layer, j])
            if layer < len(sizes) - 2:
                _activate(z, slopes[layer + 1, i], table)
            at += inputs + 1


@_compiled
def _error(outputs: Any, y: Any, shares: Any, p: float) -> float:
    total = 0.0
    for k in range(len(y)):
        if p == 2:
            for n in range(len(shares)):
                total += shares[n] * (outputs[k, n] - y[k, n]) ** 2
        else:
            for n in range(len(shares)):
                total += shares[n] * abs(outputs[k, n] - y[k, n]) ** p
    return float(total ** (1 / p)) if total < np.inf else np.inf


@_compiled
def _whiten(h: Any, count: int, white: Any, frame: Any, ridge: float) -> None:
    """Gram–Schmidt: white[j] = frame[j, :count]·h + frame[j, count], of mean 0 and variance 1."""
    points, spread = h.shape[1], 0.0
    for j in range(count):
        mean, row, source = 0.0, white[j], h[j]
        for n in range(points):
            mean += source[n]
        mean /= points
        for n in range(points):
            row[n] = source[n] - mean
            spread += row[n] * row[n]
        for i in range(count):
            frame[j, i] = i == j
        frame[j, count] = -mean
    ridge = ridge * spread / (points * count) + 1e-300
    for j in range(count):
        row = white[j]
        for k in range(j):
            overlap = _dot(row, white[k]) / points
            _add_multiple(row, -overlap, white[k])
            for i in range(count + 1):
                frame[j, i] -= overlap * frame[k, i]
        factor = 1 / np.sqrt(_dot(row, row) / points + ridge)
        for n in range(points):
            row[n] *= factor
        for i in range(count + 1):
            frame[j, i] *= factor


@_compiled
def _jacobian(weights: Any, sizes: Any, states: Any, slopes: Any, work: Any, ridge: float) -> None:
    """A row for each weight of a layer's whitened input, by a backward pass for each output."""
    jacobian, emphasis, frames, white, deltas = work
    points, at, last = states.shape[2], len(weights), len(sizes) - 2
    for layer in range(last, -1, -1):
        inputs, outputs = sizes[layer], sizes[layer + 1]
        at -= outputs * (inputs + 1)
        _whiten(states[layer], inputs, white, frames[layer], ridge)
        for k in range(sizes[-1]):
            delta, below, start = deltas[layer % 2, k], deltas[1 - layer % 2, k], k * points
            for i in range(outputs):
                row, own = at + i * (inputs + 1), delta[i]
                if layer == last:
                    for n in range(points):
                        own[n] = emphasis[k, n] * (i == k)
                for j in range(inputs):
                    into, source = jacobian[row + j, start : start + points], white[j]
                    for n in range(points):
                        into[n] = own[n] * source[n]
                into = jacobian[row + inputs, start : start + points]
                for n in range(points):
                    into[n] = own[n]
            for j in range(inputs if layer else 0):
                total, slope, weight = below[j], slopes[layer, j], weights[at + j]
                for n in range(points):
                    total[n] = weight * delta[0, n]
                for i in range(1, outputs):
                    _add_multiple(total, weights[at + i * (inputs + 1) + j], delta[i])
                for n in range(points):
                    total[n] *= slope[n]


@_compiled
def _gram(jacobian: Any, gram: Any) -> None:
    """The lower half of JᵀJ. Sixteen sums in registers share eight loads."""
    for i in range(len(gram)):
        for j in range(len(gram)):
            gram[i, j] = 0.0
    for start in range(0, jacobian.shape[1], _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        for i in range(0, len(gram), BLOCK):
            a0, a1 = jacobian[i][part], jacobian[i + 1][part]
            a2, a3 = jacobian[i + 2][part], jacobian[i + 3][part]
            for j in range(0, i + 1, BLOCK):
                b0, b1 = jacobian[j][part], jacobian[j + 1][part]
                b2, b3 = jacobian[j + 2][part], jacobian[j + 3][part]
                s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
                for n in range(len(a0)):
                    b = b0[n], b1[n], b2[n], b3[n]
                    s0, s1 = _plus(s0, a0[n], b), _plus(s1, a1[n], b)
                    s2, s3 = _plus(s2, a2[n], b), _plus(s3, a3[n], b)
                for k in range(BLOCK):
                    gram[i, j + k] += s0[k]
                    gram[i + 1, j + k] += s1[k]
                    gram[i + 2, j + k] += s2[k]
                    gram[i + 3, j + k] += s3[k]


@numba.njit(inline="always")
def _plus(sums: Any, a: float, b: Any) -> tuple[float, float, float, float]:
    return sums[0] + a * b[0], sums[1] + a * b[1], sums[2] + a * b[2], sums[3] + a * b[3]


@_compiled
def _penalise(weights: Any, sizes: Any, frames: Any, penalty: float, gram: Any, pull: Any) -> None:
    """Add the curvature of penalty·|weights|² to `gram`, and put its gradient into `pull`.

    A step s moves a neuron's weights by s·frame, so they are frame·frameᵀ and frame·weights.
    """
    at = 0
    for layer in range(len(sizes) - 1):
        size, frame = sizes[layer] + 1, frames[layer]
        for i in range(size):
            frame[size - 1, i] = i == size - 1
        for _ in range(sizes[layer + 1]):
            for j in range(size):
                pull[at + j] = penalty * _dot(frame[j, :size], weights[at:])
                for i in range(j + 1):
                    gram[at + j, at + i] += penalty * _dot(frame[j, :size], frame[i])
            at += size


@_compiled
def _add_prior(
    weights: Any, sizes: Any, frames: Any, prior: Any, share: float, gram: Any, pull: Any
) -> None:
    """After `_penalise`, add the same for share·Σ prior·weights², with a factor for each weight."""
    at = 0
    for layer in range(len(sizes) - 1):
        size, frame = sizes[layer] + 1, frames[layer]
        for _ in range(sizes[layer + 1]):
            for j in range(size):
                for k in range(size):
                    factor = share * prior[at + k] * frame[j, k]
                    pull[at + j] += factor * weights[at + k]
                    for i in range(j + 1):
                        gram[at + j, at + i] += factor * frame[i, k]
            at += size


@_compiled
def _cholesky(gram: Any, damping: float, factor: Any) -> None:
    """The factor of JᵀJ + damping, with the reciprocals on its diagonal; NaN if there is none."""
    for j in range(len(factor)):
        head = factor[j, :j]
        factor[j, j] = 1 / np.sqrt(gram[j, j] + damping - _dot(head, head))
        for i in range(j + 1, len(factor)):
            factor[i, j] = (gram[i, j] - _dot(head, factor[i])) * factor[j, j]


@_compiled
def _solve(jacobian: Any, factor: Any, residuals: Any, step: Any) -> None:
    """step = −(factor·factorᵀ)⁻¹·(Jᵀ·residuals + step)."""
    for i in range(len(step)):
        slope = step[i] + _dot(residuals, jacobian[i])
        step[i] = (-slope - _dot(step[:i], factor[i])) * factor[i, i]
    for i in range(len(step) - 1, -1, -1):
        step[i] *= factor[i, i]
        _add_multiple(step[:i], -step[i], factor[i])


@_compiled
def _move(weights: Any, sizes: Any, frames: Any, step: Any, share: float, moved: Any) -> None:
    """Add a share of a step, which is in each layer's whitened frame."""
    at = 0
    for layer in range(len(sizes) - 1):
        inputs = sizes[layer]
        for _ in range(sizes[layer + 1]):
            for i in range(inputs + 1):
                change = step[at + inputs] if i == inputs else 0.0
                for j in range(inputs):
                    change += step[at + j] * frames[layer, j, i]
                moved[at + i] = weights[at + i] + share * change
            at += inputs + 1


@_compiled
def _reweight(outputs: Any, points: Any, error: float, least: float, work: Any, into: Any) -> None:
    """Newton's method for the L^p error is least squares with these weights and residuals."""
    (y, shares, p), emphasis = points, work[1]
    for k in range(len(y)):
        own, residuals = emphasis[k], into[k * len(shares) :]
        for n in range(len(shares)):
            own[n] = np.sqrt(shares[n])
        if p != 2:
            for n in range(len(shares)):
                own[n] *= max(abs(outputs[k, n] - y[k, n]) / error, least) ** (p / 2 - 1)
        for n in range(len(shares)):
            residuals[n] = own[n] * (outputs[k, n] - y[k, n]) / max(p - 1, 1)


def _advance(
    weights: Any,
    damping: float,
    steps: int,
    sizes: Any,
    points: Any,
    prior: Any,
    table: Any,
    space: Any,
    rules: Any,
) -> tuple[float, float]:
    """Take `steps` steps in place, and return the damping and the error.

    `space` is workspace, in which the first layer of both sets of states holds the inputs.
    """
    least_damping, most_damping, ease, stiffen, probe, most_acceleration, ridge, least = rules[:8]
    fixed_penalty, relative_penalty, rough, penalty = rules[8], rules[9], rules[10], 0.0
    states, slopes, work, gram, factor, vectors, lines = space
    jacobian, emphasis, frames = work[:3]
    step, acceleration, trial, pull = vectors[0], vectors[1], vectors[2], vectors[3]
    residuals, curvature = lines[0], lines[1]
    now, count, stale = 0, len(points[1]), True
    _forward(weights, sizes, states[now], slopes[now], table)
    error = _error(states[now, -1], *points)
    for _ in range(steps if 0 < error < np.inf else 0):
        if stale:
            _reweight(states[now, -1], points, error, least, work, residuals)
            _jacobian(weights, sizes, states[now], slopes[now], work, ridge)
            _gram(jacobian, gram)
            penalty = fixed_penalty + relative_penalty * min(error, rough) ** 2 / len(weights)
            _penalise(weights, sizes, frames, penalty / max(points[2] - 1, 1), gram, pull)
            if len(prior):
                _add_prior(weights, sizes, frames, prior, 1 / max(points[2] - 1, 1), gram, pull)
        _cholesky(gram, damping, factor)
        for i in range(len(step)):
            step[i], acceleration[i] = pull[i], 0.0
        _solve(jacobian, factor, residuals, step)

        _move(weights, sizes, frames, step, probe, trial)
        _forward(trial, sizes, states[1 - now], slopes[1 - now], table)
        for k in range(sizes[-1]):
            near, here, into = states[1 - now, -1, k], states[now, -1, k], curvature[k * count :]
            for n in range(count):
                into[n] = emphasis[k, n] * (near[n] - here[n]) * (2 / probe**2)
        for i in range(len(step)):
            _add_multiple(curvature, -2 / probe * step[i], jacobian[i])
        _solve(jacobian, factor, curvature, acceleration)
        if _dot(acceleration, acceleration) < most_acceleration**2 * _dot(step, step):
            _add_multiple(step, 0.5, acceleration)

        _move(weights, sizes, frames, step, 1.0, trial)
        _forward(trial, sizes, states[1 - now], slopes[1 - now], table)
        found = _error(states[1 - now, -1], *points)
        growth = penalty * (_dot(trial, trial) - _dot(weights, weights))
        for i in range(len(prior)):
            growth += prior[i] * (trial[i] ** 2 - weights[i] ** 2)
        stale = found**2 + growth < error**2
        if stale:
            now, error = 1 - now, found
            for i in range(len(weights)):
                weights[i] = trial[i]
        damping = min(
            max(damping / ease if stale else damping * stiffen, least_damping), most_damping
        )
    return damping, error


advance = compiled(_advance, **_OPTIONS)
