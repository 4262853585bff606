"""The method `trained` as the core sees it: its recipe, and a row for each start and seed."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import model_validator

from minwidth.activation.definition.gradient import slope_source
from minwidth.arguments import Count, Keys, Positive, Several, Steps
from minwidth.errors import Unsupported
from minwidth.methods.trained import recipes
from minwidth.methods.trained.descent import BATCH
from minwidth.methods.trained.normed import Normed
from minwidth.methods.trained.tuning import Trained, architecture_of, every_attempt
from minwidth.network.measurement.error import Measurement
from minwidth.paper.theory.floors import FLOOR_COLUMNS, floor_columns
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method, require_memory, require_plain_task
from minwidth.problem.data import DataTarget
from minwidth.problem.family import require_classes
from minwidth.problem.task import Task

#: A network whose outputs vary by less than this share of the target's spread is a constant.
_COLLAPSED = 1e-2
#: The names by which a score sets these options in any method.
_COMMON_NAMES = {"width": "widths", "depth": "depths", "budget": "steps"}
#: The most weights between the hidden layers of one network.
_MOST_WEIGHTS = 2**24
#: The most layers of one network. Each costs torch a graph's nodes, however narrow it is.
_MOST_LAYERS = 2**10
#: The bytes that training keeps for each weight of each attempt, and for each value of a batch.
_BYTES_A_WEIGHT, _BYTES_A_VALUE = 24, 48


class Recipe(Keys):
    """The table [training]. The default widths are w − 1, w, w + 1 and 2·w, for the minimum w.

    `start_scale` multiplies the start of every map that leads into σ. `gains` multiply the first
    layer's start, and are tuned only in the standard form.
    The `loss` "norm" is the mean of |error|^p.
    """

    widths: Several[Count] | None = None
    depths: Several[Count] = [2, 4, 8]
    inits: Several[Literal["he", "near_identity", "torch"]] = ["he", "near_identity"]
    learning_rates: Several[Positive] = [0.002, 0.006, 0.02, 0.06, 0.18, 0.54, 1.6]
    gains: Several[Positive] = [1.0]
    start_scale: Positive = 1.0
    standardise: bool = False
    steps: Steps = 500
    batch_size: Count = BATCH
    optimiser: Literal["adam", "adamw", "rmsprop", "sgd"] = "adam"
    network: Literal["plain", "residual", "normed", "convolutional"] = "plain"
    loss: Literal["norm", "cross_entropy"] = "norm"

    @model_validator(mode="before")
    @classmethod
    def _under_own_names(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {_COMMON_NAMES.get(name, name): value for name, value in given.items()}


def _build(case: Case) -> Built:
    """Trains a network of a given width and depth with Adam, at the best of several rates."""
    return _build_batch([case])[0]


def _build_batch(cases: Sequence[Case]) -> list[Built]:
    for case in cases:
        _require_trainable(case)
    _require_room(cases)
    attempts: dict[int, list[Trained]] = {id(case): [] for case in cases}
    for found in every_attempt(cases):
        attempts[id(found.attempt.case)].append(found)
    gradient = slope_source(cases[0].activation, not cases[0].options["standardise"])
    return [best_of(own, gradient) for own in attempts.values()]


def _require_trainable(case: Case) -> None:
    require_plain_task(case.task)
    options = case.options
    if math.isinf(case.p):
        raise Unsupported("training needs a finite p")
    if options["loss"] == "cross_entropy":
        require_classes(case.target)
    else:
        case.target.require_numbers()
    if options["init"] != "torch" and not _is_plain(case):
        raise Unsupported('only a plain stack without gates takes a start other than "torch"')
    if isinstance(architecture_of(case), Normed) and options["batch_size"] == 1:
        raise Unsupported("a batch norm needs batches of at least 2 points")


def _is_plain(case: Case) -> bool:
    return case.options["network"] == "plain" and not case.activation.gate


def _require_room(cases: Sequence[Case]) -> None:
    options = cases[0].options
    width, depth, batch_size = options["width"], options["depth"], options["batch_size"]
    if depth > _MOST_LAYERS:
        raise Unsupported(f"training takes a depth of at most {_MOST_LAYERS:,}, not {depth:,}")
    if width**2 * depth > _MOST_WEIGHTS:
        raise Unsupported(
            f"training takes at most {_MOST_WEIGHTS:,} for width² × depth, and the width "
            f"{width:,} with the depth {depth:,} is more"
        )
    attempts = len(cases) * len(options["learning_rates"]) * len(options["gains"])
    layer = max(architecture_of(case).values(case.target.d_in) for case in cases)
    values = batch_size * (layer * depth + attempts)
    needed = _BYTES_A_WEIGHT * attempts * width**2 * depth + _BYTES_A_VALUE * values
    require_memory(needed, batch_size=batch_size, width=width, depth=depth)


def best_of(attempts: Sequence[Trained], gradient: str) -> Built:
    """The attempt that did best on the choosing points, as a module in the target's own units."""
    best = min(attempts, key=lambda each: each.error)
    case, rate = best.attempt.case, best.attempt.rate
    rates, collapsed = case.options["learning_rates"], best.variation < _COLLAPSED
    columns: Row = {
        "learning_rate": rate,
        "rate_at_end": len(set(rates)) > 1 and rate in (min(rates), max(rates)),
        "start_gain": best.attempt.gain,
        "trials": _as_json(attempts) if len(attempts) > 1 else None,
        "collapsed": collapsed,
        "gradient": gradient,
    }
    architecture = architecture_of(case)
    if _is_plain(case):  # the floors hold for plain stacks
        columns |= floor_columns(case, architecture.width)
    shape = {"width": architecture.width, "depth": architecture.depth}
    return Built(best.network(), columns, partial(_reason, collapsed), shape=shape)


def _as_json(attempts: Sequence[Trained]) -> str:
    """Each rate and gain with its error on the choosing points, from which a study picks one."""
    listed = [
        {"rate": each.attempt.rate, "gain": each.attempt.gain, "error": float(f"{each.error:.3g}")}
        for each in attempts
    ]
    return json.dumps(listed, separators=(",", ":"))


def _reason(collapsed: bool, measured: Measurement) -> str:
    if math.isinf(measured.error):
        return "training diverged at every learning rate"
    if collapsed:
        return "the network collapsed to a constant"
    return "training did not reach the tolerance"


class _Trained(Method):
    version = 1
    implied = {
        "batch_size": BATCH,
        "optimiser": "adam",
        "standardise": False,
        "network": "plain",
        "start_scale": 1.0,
        "loss": "norm",
    }

    def batches(
        self, task: Task, options: Recipe, seeds: Sequence[int]
    ) -> Iterator[list[tuple[int, Row]]]:
        least, rates = task.width, tuple(options.learning_rates)
        widths = options.widths or [least - 1, least, least + 1, 2 * least]
        network = options.network
        if network == "convolutional" and isinstance(task.target, DataTarget):
            network = "normed"  # a table's columns have no order to convolve along
        shared = {
            "steps": options.steps,
            "batch_size": options.batch_size,
            "optimiser": options.optimiser,
            "network": network,
            "start_scale": options.start_scale,
            "loss": options.loss,
        }
        grids: Row = {"standardise": options.standardise, "learning_rates": rates}
        grids["gains"] = tuple(options.gains) if options.standardise else (1.0,)
        # Runs of one batch share their points, and each seed splits data in its own way.
        groups = [seeds] if task.target.everywhere else [[seed] for seed in seeds]
        for width, depth, group in itertools.product(widths, options.depths, groups):
            shape = {"width": width, "depth": depth, **shared}
            yield [
                (seed, {**shape, "init": init, **grids})
                for init in dict.fromkeys(options.inits)
                for seed in group
            ]

    def variant(self, case: Case) -> Row:
        given = super().variant(case)
        return {k: v for k, v in given.items() if k not in ("learning_rates", "gains")}

    def count_recipes(self, options: Mapping[str, Any]) -> int:
        return len(set(options["learning_rates"])) * len(set(options["gains"]))

    best_recipe = staticmethod(recipes.best_recipe)
    grid_ends = staticmethod(recipes.grid_ends)

    def build_batch(self, cases: Sequence[Case]) -> list[Built]:
        return _build_batch(cases)


TRAINED = _Trained(
    "trained",
    _build,
    options=Recipe,
    columns={
        "init": str,
        "steps": int,
        "learning_rate": float,
        "start_gain": float,
        "trials": str,
        "collapsed": bool,
        "rate_at_end": bool,
        "gradient": str,
        **FLOOR_COLUMNS,
    },
    seeds=8,
    section="training",
    caveat="This holds for one short recipe on small networks. It does not predict large ones.",
    takes_gates=True,
)
