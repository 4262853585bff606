"""Compact against unbounded domains, for a target that is 0 outside its box (Park et al., 2021)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from minwidth.errors import InputError, ToleranceMissed, Unsupported
from minwidth.network.measurement.error import Measurement, measure_with
from minwidth.network.measurement.modules import record_accuracy
from minwidth.network.measurement.sample import REPLICATES, draw
from minwidth.network.module import Network
from minwidth.network.threads import plain_defaults
from minwidth.paper.construction.blueprint.block import Block, affine, compose
from minwidth.paper.construction.blueprint.blueprint import Blueprint, Strips, assemble
from minwidth.paper.construction.blueprint.decoder import decoder
from minwidth.paper.construction.blueprint.lemma1 import sweep
from minwidth.paper.construction.design import Design, find_design
from minwidth.paper.construction.planning.choice import strip_difficulties
from minwidth.paper.construction.planning.layouts import CellLayout, slivers_of
from minwidth.paper.construction.planning.segments import grid
from minwidth.plugins.catalogue import Plugins, find_target
from minwidth.problem import MAX_DEPTH
from minwidth.problem.arrays import Array, Stream, norm
from minwidth.problem.target import Target
from minwidth.problem.task import Task, spreads


def clamped(blueprint: Blueprint, box: Array) -> Blueprint:
    """Send each input to the nearest point of `box` first: two ReLU layers, at the same width."""
    width = blueprint.block.weights.shape[1]
    padded = np.pad(box, ((0, width - len(box)), (0, 0)))
    (low, high), same = padded.T, np.eye(width)
    clamp = Block(
        np.stack([same, -same, -same]),
        np.stack([-low, high - low, high]),
        np.full((2, width), math.inf),
        padded,
    )
    return replace(blueprint, block=compose(clamp, blueprint.block))


def flagging_encoder(width: int, strips: Sequence[Strips], margin: float) -> Block:
    """The cell's number in register 0, and more than the number of cells on any face.

    The flag rises across a `margin` at each face. It needs a spare register: width > d_in.
    Two layers a gap, and three an axis.
    """
    flag, stride = math.prod(cut.count for cut in strips) + 1, 1
    blocks = [affine(np.outer(np.arange(width) < len(strips), [0.0, 1.0]), np.eye(width))]
    for axis, cut in reversed(list(enumerate(strips))):
        knots = np.concatenate([[0, margin], cut.gaps.ravel(), [1 - margin, 1]])
        values = np.zeros((len(knots), width))
        values[:, -1] = stride * np.clip((np.arange(len(knots)) - 1) // 2, 0, cut.count - 1)
        values[[0, -1], -1] += flag
        blocks.append(sweep(blocks[-1].box, axis, knots, values))
        stride *= cut.count
    return compose(*blocks, affine(blocks[-1].box, np.eye(width, k=width - 1)))


@dataclass(frozen=True)
class UnboundedLayout(CellLayout):
    """What lies outside is clamped onto a face, flagged past the last cell, and decoded to 0."""

    @property
    def width(self) -> int:
        return max(self.task.target.d_in + 1, self.task.target.d_out)

    def build(self, budget: float, gap_share: float) -> Blueprint:
        target, (strips, fold) = self.task.target, self._plan(budget, gap_share / 2)
        narrowest = min(np.diff(cut.edges).min() for cut in strips)
        margin = 2.0 ** math.floor(math.log2(min(gap_share / target.d_in, narrowest) / 4))
        encode = flagging_encoder(self.width, strips, margin)
        values = np.pad(target.at(grid([cut.centres for cut in strips])), ((0, 2), (0, 0)))
        codes = np.append(np.arange(len(values) - 1.0), encode.box[0, 1] + 1)
        decode = decoder(encode.box, codes, values, fold and replace(fold, exact_last=True))
        faces = [Strips(np.vstack([[0, margin], cut.gaps, [1 - margin, 1]])) for cut in strips]
        return clamped(assemble(target, [encode, decode], faces, slivers_of(strips)), target.box)


def unbounded_design(task: Task) -> Design:
    if task.target.tokens or math.isinf(task.p):
        raise Unsupported("the unbounded construction takes a plain target and a finite p")
    return find_design(task, UnboundedLayout(task, strip_difficulties(task)))


@plain_defaults()
def construct_unbounded(
    target: Target | str,
    tolerance: float = 1e-2,
    p: float = 2,
    *,
    max_depth: int = MAX_DEPTH,
    plugins: Plugins = (),
) -> Network:
    """A ReLU network of width max(d_in + 1, d_out): the target on its box, and 0 outside it.

    That 0 is exact only up to rounding, in float64.

    Args:
        target: A `mw.Target` or its name.
        tolerance: The relative error to meet.
        p: The norm's exponent.
        max_depth: A task that needs more layers is refused.
        plugins: Plugin files that register the names.

    Returns:
        A `mw.Network`.

    Examples:
        >>> net = mw.construct_unbounded("runge", 0.1)
        >>> abs(net(torch.tensor([[50.0]]).double()).item()) < 1e-6
        True
    """
    design = unbounded_design(Task(find_target(target, plugins), tolerance, p, max_depth=max_depth))
    measured = measure_with(design.meter(Stream.REPORT), design.relu)
    record_accuracy(design.relu, design.task.target)
    if not measured.meets(tolerance):
        message = f"error {measured.error:.3g} against a tolerance of {tolerance:g}"
        raise ToleranceMissed(message, design.relu)
    return design.relu


@plain_defaults()
def unbounded_errors(
    target: Target | str,
    radii: Iterable[float] = (1, 10, 100, 1e3, 1e4),
    tolerance: float = 5e-2,
    *,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """The L² error over [−R, R]^d_in against R, in units of the target's spread on its box.

    `compact` is the network of Theorem 1 and `unbounded` that of `construct_unbounded`. Both
    clamp their input with ReLU layers. Each cube must hold the target's box.

    Args:
        target: A `mw.Target` or its name.
        radii: The values of R.
        tolerance: The relative error that both networks meet on the box.
        plugins: Plugin files that register the names.

    Returns:
        A row for each radius.

    Examples:
        >>> errors = mw.unbounded_errors("runge", [1, 1000], 0.1)
        >>> bool(errors["unbounded"].iloc[-1] < 0.1 < errors["compact"].iloc[-1])
        True
    """
    task, radii = Task(find_target(target, plugins), tolerance), list(radii)
    if not all(np.abs(task.target.box).max() <= radius < math.inf for radius in radii):
        raise InputError(f"each cube [-R, R] must hold the target's box, {task.target.domain}")
    wide, narrow = unbounded_design(task), find_design(task)
    narrow = replace(narrow, blueprint=clamped(narrow.blueprint, task.target.box))
    errors = {}
    for name, design in (("compact", narrow), ("unbounded", wide)):
        inside = measure_with(design.meter(Stream.REPORT), design.relu)
        errors[name] = [on_cube(design, inside, radius).error for radius in radii]
    return pd.DataFrame(errors, index=pd.Index(radii, name="R"))


def on_cube(design: Design, inside: Measurement, radius: float) -> Measurement:
    """The error `inside` the box, and the network's L^p norm on the rest of the cube, together."""
    task, box = design.task, design.task.target.box
    cube = replace(task.target, domain=(-radius, radius))
    sample = draw(cube, replace(design.origin, slivers=tuple(box[:, None])), Stream.REPORT)
    x = cube.locate(sample.points.reshape(-1, len(box)))
    outside = ((x < box[:, 0]) | (x > box[:, 1])).any(axis=1)
    weights = sample.weights.ravel() * outside * np.prod(2 * radius / np.diff(box)) / REPLICATES
    outputs = design.relu(torch.tensor(x), engine="torch").numpy()
    beyond = norm(outputs, task.p, weights[:, None], axis=0) / spreads(task.target, task.p)
    errors = norm(
        np.array([[part.error for part in inside.parts], beyond]), task.p, axis=0
    ).tolist()
    return replace(
        inside,
        error=max(errors),
        parts=tuple(replace(part, error=e) for part, e in zip(inside.parts, errors, strict=True)),
        output_errors=dict(zip(inside.output_errors, errors, strict=True)),
    )
