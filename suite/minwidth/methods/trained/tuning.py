"""Training each case at every rate and gain, and judging each model on the choosing points."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from minwidth.activation.definition.adapters import seeded
from minwidth.activation.definition.learning import learnable, with_parameters
from minwidth.activation.definition.training_mode import trains_alone
from minwidth.activation.standard.in_form import hidden_module
from minwidth.activation.standard.standard_form import AS_TYPED, StandardForm
from minwidth.methods.trained.architecture import Architecture, Residual
from minwidth.methods.trained.compiled import CompiledTrainer, table_for_training
from minwidth.methods.trained.descent import Models, Trainer, trainable, trained_alone
from minwidth.methods.trained.lesson import Lesson
from minwidth.methods.trained.normed import Convolutional, Normed
from minwidth.methods.trained.start import initial
from minwidth.methods.working_form import working_form
from minwidth.plugins.method import Case
from minwidth.problem.arrays import Array
from minwidth.problem.data import split_seed
from minwidth.problem.task import Task

#: On a CPU, models that torch runs together have about this many values in a layer, to stay in
#: cache. A GPU takes `_DEVICE_FACTOR` times as many.
_VALUES_AT_ONCE, _DEVICE_FACTOR = 2**17, 64
#: The points on which a start is checked for running away.
_START_POINTS = 256
#: The points from which a trained network's batch norms take their statistics.
_NORM_POINTS = 2**11
_NETWORKS = {
    "plain": Architecture,
    "residual": Residual,
    "normed": Normed,
    "convolutional": Convolutional,
}


@dataclass(frozen=True)
class Weights:
    """One model: its affine maps around the working form, and the activation's own parameters."""

    maps: list[Array]
    own: Array


@dataclass(frozen=True, eq=False)
class Attempt:
    """One training: which case it is for, and where on the two grids it lies."""

    case: Case
    lesson: Lesson
    start: Weights
    rate: float
    gain: float


@dataclass(frozen=True)
class Trained:
    """`error` is on the choosing points, relative to a constant's, and inf after divergence.

    `variation` is the largest deviation of a scaled output there. `network` makes the module, in
    the target's own units.
    """

    attempt: Attempt
    network: Callable[[], nn.Module]
    error: float
    variation: float


def architecture_of(case: Case) -> Architecture:
    options = case.options
    return _NETWORKS[options["network"]](options["width"], options["depth"], case.activation.gate)


def every_attempt(cases: Sequence[Case]) -> Iterator[Trained]:
    """The cases share an activation and a recipe, and may differ in target, seed and start."""
    first, options = cases[0], cases[0].options
    form = working_form(first.activation, options["standardise"])
    trainer = Trainer(
        trainable(first.activation, form, getattr(torch, first.dtype), first.device),
        architecture_of(first),
        options["steps"],
        options["batch_size"],
        options["optimiser"],
        first.p,
        options["loss"] == "cross_entropy",
    )
    if form == AS_TYPED and trains_alone(first.activation):
        yield from (_alone(trainer, each) for each in _attempts(cases, trainer, form))
        return
    table = None
    if (first.dtype, first.device) == ("float32", "cpu"):
        table = table_for_training(first.activation, form, trainer)
    alike: dict[tuple[int, ...], list[Attempt]] = {}
    for attempt in _attempts(cases, trainer, form):
        points = attempt.lesson.fitting
        alike.setdefault((*points.x.shape, *points.y.shape), []).append(attempt)
    for attempts in alike.values():
        target, done = attempts[0].case.target, {}
        if table:
            shapes = trainer.architecture.shapes(target.d_in, target.d_out)
            done = _by_the_kernel(CompiledTrainer(trainer, table, shapes), attempts)
        done |= _by_torch(trainer, [each for each in attempts if each not in done])
        for _, together in itertools.groupby(attempts, lambda each: each.lesson):
            yield from _judged(trainer, form, {each: done[each] for each in together})


def _attempts(cases: Sequence[Case], trainer: Trainer, form: StandardForm) -> Iterator[Attempt]:
    lessons: dict[tuple[Task, int], Lesson] = {}
    curve, own = partial(form.of, cases[0].activation), learnable(cases[0].activation)
    for case in cases:
        options, target = case.options, case.target
        key = case.task, split_seed(target, case.seed)
        lesson = lessons.setdefault(key, Lesson(*key, trainer.batch_size, trainer.cross_entropy))
        shapes = trainer.architecture.shapes(target.d_in, target.d_out)
        x = lesson.fitting.x[:_START_POINTS].T
        drawn = initial(shapes, options["init"], case.seed, curve, x)
        first, *rest = trainer.architecture.start(drawn, options["start_scale"])
        for rate, gain in itertools.product(options["learning_rates"], options["gains"]):
            yield Attempt(case, lesson, Weights([gain * first, *rest], own), rate, gain)


def _by_the_kernel(trainer: CompiledTrainer, attempts: Sequence[Attempt]) -> dict[Attempt, Weights]:
    """The attempts whose values stayed on the table. The others are left to torch."""
    done = {}
    for each in attempts:
        points = each.lesson.fitting
        if maps := trainer.descend(each.start.maps, each.rate, points.x, points.y):
            done[each] = Weights(maps, each.start.own)
    return done


def _by_torch(trainer: Trainer, attempts: Sequence[Attempt]) -> dict[Attempt, Weights]:
    done, reach = {}, trainer.steps * trainer.batch_size
    by_rate = sorted(attempts, key=lambda each: each.rate)
    for batch in _in_batches(by_rate, trainer.architecture, trainer.batch_size):
        case, points = batch[0].case, [each.lesson.fitting for each in batch]
        x = _stacked([each.x[:reach].T for each in points], case)
        y = _stacked([each.y[:reach].T for each in points], case)
        start = _as_models([each.start for each in batch], case)
        *parts, own = trainer.descend(start, [each.rate for each in batch], x, y)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        maps = [torch.cat(pair, dim=2).numpy(force=True) for pair in pairs]
        for k, each in enumerate(batch):
            done[each] = Weights([layer[k] for layer in maps], own[k].double().numpy(force=True))
    return done


def _in_batches(
    attempts: Sequence[Attempt], architecture: Architecture, points: int
) -> Iterator[Sequence[Attempt]]:
    """Even batches that stay in cache, where each model takes this many points."""
    if attempts:
        values = points * architecture.values(attempts[0].case.target.d_in)
        room = _VALUES_AT_ONCE * (1 if attempts[0].case.device == "cpu" else _DEVICE_FACTOR)
        size = math.ceil(len(attempts) / math.ceil(len(attempts) * values / room))
        yield from (attempts[k : k + size] for k in range(0, len(attempts), size))


def _stacked(arrays: Sequence[Array], case: Case) -> Tensor:
    return torch.from_numpy(np.stack(arrays)).to(case.device, getattr(torch, case.dtype))


def _as_models(models: Sequence[Weights], case: Case) -> Models:
    maps = [_stacked(layer, case) for layer in zip(*(each.maps for each in models), strict=True)]
    parts = [part for affine in maps for part in (affine[..., :-1], affine[..., -1:])]
    return [*parts, _stacked([each.own for each in models], case)]


def _alone(trainer: Trainer, attempt: Attempt) -> Trained:
    case, lesson = attempt.case, attempt.lesson
    x, y = (_stacked([part.T], case) for part in (lesson.fitting.x, lesson.fitting.y))
    with seeded(case.seed, case.device), torch.inference_mode(False):
        network = trained_alone(trainer, case.activation, attempt.start.maps, attempt.rate, (x, y))
        network = _in_own_units(network.cpu(), attempt)
    with torch.no_grad():
        outputs = network[1](torch.tensor(lesson.choosing[0].x)).T[None].to(case.device)
    return Trained(attempt, lambda: network, *_figures(trainer, attempt, outputs)[0])


def _judged(
    trainer: Trainer, form: StandardForm, models: dict[Attempt, Weights]
) -> Iterator[Trained]:
    """Models of one lesson. They run with the plugin's own function, whatever trained them."""
    attempts = list(models)
    case, (points, _) = attempts[0].case, attempts[0].lesson.choosing
    x = _stacked([points.x.T], case)
    for batch in _in_batches(attempts, trainer.architecture, len(points.x)):
        stacked = _as_models([models[each] for each in batch], case)
        with torch.no_grad():
            outputs = trainer.outputs(stacked, x.expand(len(batch), -1, -1))
        for each, figures in zip(batch, _figures(trainer, batch[0], outputs), strict=True):
            yield Trained(each, partial(_network, each, models[each], form), *figures)


def _figures(trainer: Trainer, attempt: Attempt, outputs: Tensor) -> list[tuple[float, float]]:
    """Each model's error and variation, from its outputs on the choosing points of `attempt`."""
    case, (points, shares) = attempt.case, attempt.lesson.choosing
    outputs, y = outputs.double(), _stacked([points.y.T], case).double()
    weights = torch.from_numpy(shares).to(case.device)
    constant = (y @ weights / weights.sum())[..., None]
    if trainer.cross_entropy:
        constant = constant.clamp(min=torch.finfo(y.dtype).tiny).log()
    unit = float(trainer.losses(constant.expand_as(y), y) @ weights) or 1.0
    root = 1 if trainer.cross_entropy else trainer.p
    errors = (trainer.losses(outputs, y) @ weights / unit) ** (1 / root)
    errors, variations = errors.nan_to_num(math.inf, math.inf), outputs.std(dim=2).amax(dim=1)
    return list(zip(errors.tolist(), variations.tolist(), strict=True))


def _network(attempt: Attempt, weights: Weights, form: StandardForm) -> nn.Module:
    case, activation = attempt.case, attempt.case.activation
    architecture, dtype = architecture_of(case), getattr(torch, case.dtype)
    if weights.own.size:
        activation = with_parameters(activation, weights.own)
    hidden = [hidden_module(activation, form, dtype)] * architecture.depth
    if isinstance(architecture, Normed):
        return _in_own_units(architecture.module(weights.maps, hidden, dtype), attempt)
    return architecture.module(attempt.lesson.scaling.folded(AS_TYPED, weights.maps), hidden, dtype)


def _in_own_units(network: nn.Module, attempt: Attempt) -> nn.Sequential:
    """A trained network between its scalings, and with the statistics for its batch norms."""
    if isinstance(architecture_of(attempt.case), Normed):
        update_bn([torch.tensor(attempt.lesson.fitting.x[:_NORM_POINTS])], network)
    return attempt.lesson.scaling.around(network)
