"""Running a user's model on example batches, so that it is afterwards as it was before."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from minwidth.errors import InputError, describe


def batches_of(inputs: Any) -> list[Any]:
    """The batches in `inputs`. A tensor or a dict by itself is one batch."""
    if isinstance(inputs, Tensor | Mapping):
        return [inputs]
    if isinstance(inputs, str) or not isinstance(inputs, Iterable):
        raise InputError(
            "inputs must be an iterable of batches, such as x.split(32) or [first, second], "
            f"not a {type(inputs).__name__}"
        )
    if not (batches := list(inputs)):
        raise InputError("inputs holds no batch")
    return batches


def run(model: nn.Module, batch: Any, training: bool = False) -> Any:
    """What the model returns for one batch in the given mode, without gradients."""
    try:
        with torch.no_grad(), _in_mode(model, training):
            if isinstance(batch, Mapping):
                return model(**{name: _fresh(argument) for name, argument in batch.items()})
            return model(*map(_fresh, batch if isinstance(batch, tuple | list) else [batch]))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the model raised {describe(error)}; {_advice(batch)}") from error


def _fresh(argument: Any) -> Any:
    """The model gets copies of the tensors, since it may overwrite them."""
    return argument.clone() if isinstance(argument, Tensor) else argument


def _advice(batch: Any) -> str:
    advice = "each batch must be a tensor, or a tuple or a dict of the model's arguments"
    if isinstance(batch, tuple | list) and len(batch) == 2:
        return f"{advice}. To leave out labels, pass inputs=[x for x, label in loader]"
    return f"{advice}, as in inputs=[(source, target), ...]"


@contextmanager
def same_draws_afterwards(devices: Collection[torch.device] = ()) -> Iterator[None]:
    """Put back the generators of numpy, `random`, and torch on the CPU and on these devices."""
    of_numpy, of_python = np.random.get_state(), random.getstate()  # noqa: NPY002
    kind = next((device.type for device in devices), "cpu")
    try:
        with torch.random.fork_rng(list(devices), device_type=kind):
            yield
    finally:
        np.random.set_state(of_numpy)  # noqa: NPY002
        random.setstate(of_python)


@contextmanager
def _in_mode(model: nn.Module, training: bool) -> Iterator[None]:
    """Afterwards each part has its own mode again, and each buffer its values."""
    modes = {part: part.training for part in model.modules()}
    buffers = {name: b.clone() for name, b in model.named_buffers() if not nn.parameter.is_lazy(b)}
    try:
        model.train(training)
        yield
    finally:
        model.train(modes[model])  # a model's own `train` may do more than set the flags
        for part, mode in modes.items():
            part.training = mode
        for name, before in buffers.items():
            buffer = model.get_buffer(name)
            if buffer is not None and buffer.shape == before.shape and not buffer.equal(before):
                buffer.data.copy_(before)
