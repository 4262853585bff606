"""The bundled settings of a score."""

from collections.abc import Mapping
from typing import Any

import minwidth as mw
from minwidth_activations import classes, problems, signals

_ADAM = {"width": 32, "inits": "torch"}
_LAYERS = {
    "plain": "hidden layers of width {}",
    "residual": "pre-norm residual blocks of width {}",
    "normed": "dense layers of width {} with batch norm",
    "convolutional": "convolutions of {} channels with batch norm",
}


def _doubling(first: float, count: int) -> list[float]:
    return [first * 2**k for k in range(count)]


def _narrow(options: Mapping[str, Any]) -> str:
    width = f"width {options['width']}" if options["width"] else "the minimum width"
    return (
        f"Networks had {options['depth']} hidden layers of {width}, and took {options['budget']} "
        "Levenberg-Marquardt steps. The minimum width for universal approximation in Lp is "
        "max(inputs, outputs, 2) (Kim, Min and Park, ICLR 2024). The steps were shared among "
        "several starts, in float64, with geodesic acceleration (Transtrum and Sethna, 2012) and "
        "a small penalty on the weights."
    )


def _trained(options: Mapping[str, Any]) -> str:
    layers = _LAYERS[options["network"]].format(options["width"])
    networks, loss, start = "Networks", "", "PyTorch's default start"
    if options["loss"] == "cross_entropy":
        networks, loss = "Classifiers", " on the cross-entropy"
    if options["start_scale"] != 1:
        start += f", taken {options['start_scale']:g} times in the maps before the activation"
    return (
        f"{networks} had {options['depth']} {layers}, and took {options['steps']} Adam steps{loss}"
        f". Training was in float32 from {start}, on batches of {options['batch_size']} points "
        f"with cosine decay. {_grids(options)}"
    )


def _grids(options: Mapping[str, Any]) -> str:
    rates, gains = (", ".join(f"{x:g}" for x in options[k]) for k in ("learning_rates", "gains"))
    chosen = "chosen for each problem on separate points."
    if len(options["gains"]) > 1:
        return (
            f"The learning rate ({rates}) and a factor on the first layer's start ({gains}) were "
            f"{chosen}"
        )
    if len(options["learning_rates"]) > 1:
        return f"The learning rate ({rates}) was {chosen}"
    return f"The learning rate was {rates} for every activation and problem."


def _tuned(
    name: str, problem_set: str, count: int, typed_rates: list[float], **grids: list[float]
) -> mw.Setting:
    """A fit by Adam in the standard form, with the best recipe for each problem."""
    return mw.Setting(
        name,
        "trained",
        {**_ADAM, "depth": 3, "budget": 400, **grids},
        problem_set,
        problems=count,
        dtype="float32",
        scale_matters=True,
        description=_trained,
        as_typed={"learning_rates": typed_rates},
    )


def _classifier(name: str, count: int, precision: float, **options: Any) -> mw.Setting:
    """An ordinary recipe: the activation as typed, and one rate for all."""
    return mw.Setting(
        name,
        "trained",
        {**_ADAM, "budget": 750, "loss": "cross_entropy", **options},
        classes.PROBLEM_SET,
        problems=count,
        dtype="float32",
        standardise=False,
        description=_trained,
        measure=classes.CROSS_ENTROPY,
        precision=precision,
        margin=2 * precision,
        rounding=0.001,
        decimals=3,
        version=2,
    )


@mw.hookimpl
def minwidth_settings() -> list[mw.Setting]:
    """The grids lie around the best values of six activations, on problems of seed 100."""
    functions, short = problems.PROBLEM_SET, {"depth": 6, "budget": 108}
    return [
        _classifier("classify", 10, 0.02, network="convolutional", depth=3, learning_rates=0.02),
        _classifier(
            "residual", 30, 0.02, network="residual", depth=2, learning_rates=0.005, start_scale=2.5
        ),
        mw.Setting("narrow", "fitted", short, functions, problems=300, description=_narrow),
        _tuned(
            "wide",
            functions,
            100,
            typed_rates=_doubling(0.005, 7),
            learning_rates=_doubling(0.005, 4),
            gains=_doubling(0.5, 6),
        ),
        _tuned(
            "signals",
            signals.PROBLEM_SET,
            45,
            typed_rates=_doubling(0.005, 7),
            learning_rates=_doubling(0.01, 3),
            gains=_doubling(2, 5),
        ),
    ]
