"""The levels that a model's sites allow, and the search for the least level or width."""

import math
from collections.abc import Callable, Sequence

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.chain import Chain
from minwidth.activation.emulation.emulator import Emulator, Level, distance_to_relu
from minwidth.network.threads import plain_defaults
from minwidth.paper.conversion.emulated import Limits
from minwidth.paper.conversion.survey import Site

#: A trial runs at most half of the batches, so a search stays within 13 passes over them.
_MOST_TRIALS = 26
#: The levels to keep past the one that is closest on [-1, 1], since small inputs gain from them.
_SPARE = 8
#: A step of the search aims to shrink the error by this factor at most, as large errors say little.
_LONGEST_STEP = 1e-3


@plain_defaults()
def usable_levels(emulator: Emulator, sites: Sequence[Site]) -> list[Level]:
    """The levels whose weights and values stay finite in the sites' dtype, up to their bounds."""
    dtype = max((site.dtype for site in sites), key=lambda each: torch.finfo(each).eps)
    bounds, levels = [site.bound for site in sites if site.dtype == dtype], []
    for level in emulator.levels(dtype, torch.finfo(dtype).eps * min(1.0, *bounds) / 16):
        chain = emulator.chain(level.number, max(bounds))
        if not overflows(emulator.activation, chain, max(bounds), dtype):
            levels.append(level)
    closest = min(range(len(levels)), key=lambda k: levels[k].error, default=0)
    return levels[: closest + 1 + _SPARE]


@plain_defaults()
def overflows(activation: Activation, chain: Chain, bound: float, dtype: torch.dtype) -> bool:
    """Whether the dtype cannot hold one of the chain's weights, or its values at ±bound."""
    largest = torch.finfo(dtype).max
    ends = torch.tensor([-bound, bound], dtype=torch.float64).clamp(-largest, largest).to(dtype)
    return chain.gain > largest or not chain(activation, ends).isfinite().all()


@plain_defaults()
def limits(activation: Activation, chain: Chain, bound: float, dtype: torch.dtype) -> Limits:
    """Close each side on which the chain stops following ReLU somewhere past its bound."""
    largest = torch.finfo(dtype).max
    bound = min(bound, largest)
    allowed = 2 * distance_to_relu(activation, chain, bound, dtype) / bound
    far = (bound * 2 ** torch.linspace(0, 16, 65, dtype=torch.float64)).clamp(max=largest).to(dtype)

    def follows(z: torch.Tensor) -> bool:
        off = ((chain(activation, z) - z.relu()) / z).abs()
        return bool(off.isfinite().all() and off.max() <= allowed + 4 * torch.finfo(dtype).eps)

    return None if follows(-far) else -bound, None if follows(far) else bound


def least(
    distances: list[float],
    error_at: Callable[[int], float],
    tolerance: float,
    may_rise: bool = True,
) -> int:
    """The index that meets the tolerance while the one below misses it, or else the best one.

    The error is expected to fall with `distances`. With `may_rise`, rounding may raise it again.
    """
    errors: dict[int, float] = {}
    k: int | None = 0
    while k is not None and len(errors) < _MOST_TRIALS:
        errors[k] = error_at(k)
        if not may_rise and k == len(distances) - 1 and min(errors.values()) > tolerance:
            break
        k = _next(distances, errors, tolerance)
    return min(errors, key=lambda k: (max(errors[k], tolerance), k))


def _next(distances: list[float], errors: dict[int, float], tolerance: float) -> int | None:
    """The index to try next, given the errors so far."""
    best, top = min(errors, key=lambda k: (max(errors[k], tolerance), k)), max(errors)
    passed = errors[best] <= tolerance
    if not passed and top < len(distances) - 1:
        # The model's error is about proportional to the distance. Steps grow, in case it is not.
        goal = distances[top] * max(tolerance / errors[top], _LONGEST_STEP)
        goal = max(goal, min(distances[top + 1 :]))
        aim = next(k for k in range(top + 1, len(distances)) if distances[k] <= goal)
        return min(max(aim, top + math.ceil(len(errors) ** 2 / 4)), len(distances) - 1)
    below = max((k for k in errors if k < best), default=best)
    if best - below > 1:
        return (below + best) // 2
    # Rounding makes the error rise again, so a step may have jumped over the levels that pass.
    above = min((k for k in errors if k > best), default=best)
    return (best + above) // 2 if not passed and above - best > 1 else None
