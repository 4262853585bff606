"""The work of a training function: one seeded run, under watch for what would make it worthless."""

import gc
import inspect
import json
import random
import sysconfig
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError, describe
from minwidth.methods.working_form import form_columns, standardised
from minwidth.network.threads import one_thread
from minwidth.plugins.batches import same_draws_afterwards
from minwidth.plugins.columns import Row
from minwidth.plugins.scale import LossScale
from minwidth.plugins.swap import refusing_calls_left
from minwidth.runner.loaders import allowing_children
from minwidth.runner.returned import BadReturn, returned_columns

#: A row holds at most this many values of one learnt parameter.
_MOST_VALUES = 64


@dataclass(frozen=True)
class Trainer:
    """A training function with its options. `name` is its setting's."""

    name: str
    train: Callable[..., Any]
    options: Mapping[str, Any]
    standardise: bool

    @property
    def takes_device(self) -> bool:
        return "device" in inspect.signature(self.train).parameters


@dataclass(frozen=True)
class Training:
    """One run. It may take days, so it has no time limit of its own."""

    trainer: Trainer
    seed: int
    targets = ()
    time_limit = None
    needs_own_process = True

    @property
    def code(self) -> list[Trainer]:
        return [self.trainer]

    def __call__(self, activation: Activation, places: list[int], device: str) -> list[Row]:
        trainer, form = self.trainer, {}
        if trainer.standardise:
            with one_thread():
                form = form_columns(activation)
                activation = standardised(activation, torch.get_default_dtype())
        options = {**trainer.options, **({"device": device} if trainer.takes_device else {})}
        watched, use = _watched(activation)
        # torch compiles a model's code for eight activations, and runs any further one eagerly.
        # This also imports what the first optimiser would, so that no run's time includes that.
        torch.compiler.reset()
        start = time.perf_counter()
        with _collecting(), _seeded(self.seed), allowing_children(), refusing_calls_left():
            try:
                with _scriptable(), register_optimizer_step_pre_hook(use.note_seed):
                    returned = returned_columns(trainer.train(watched, self.seed, **options))
            except (Exception, SystemExit) as error:
                raise InputError(f"{trainer.name} {_what_happened(error)}") from None
            use.note_seed()  # for a function that has no optimiser
            seconds = time.perf_counter() - start
        learnt = use.learnt()
        use.require_training(trainer.name, activation.name)
        row = {"status": "ok", "reason": "", "threads": torch.get_num_threads(), **form, **returned}
        if LossScale.diverged(row):
            row |= {"status": "diverged", "reason": f"the loss was {row['loss']}"}
        return [{**row, "build_s": seconds, "torch_seed": use.seed, "learnt": learnt}]


def _what_happened(error: BaseException) -> str:
    """A row has no room for a traceback, so it names the last line of the user's own code."""
    if isinstance(error, BadReturn):
        return str(error)
    libraries = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    last = (own or frames)[-1]
    return f"raised {describe(error)} (in {last.name}, line {last.lineno})"


class _Use:
    """What a run does with its activation. It is the forward hook of each of its layers.

    A copy of a model shares it, so that a copy counts too. Users' checkpoints name this class.
    """

    ran = False
    #: torch's seed at the first step of training, which is another if the function set its own.
    seed: int | None = None
    #: Under the id of each parameter of a layer: the parameter, and its values at its first
    #: gradient. It is None once the run is over, and in a checkpoint.
    starts: dict[int, tuple[Tensor, Tensor | None]] | None = None
    #: The same parameters by name, for each layer.
    layers: tuple[dict[str, Tensor], ...] = ()

    def __call__(self, layer: nn.Module | None = None, *_: object) -> None:
        self.ran = True
        if layer is not None and not torch.compiler.is_compiling():
            self.follow(layer)  # it may be a copy, or have made its lazy parameters just now

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Use":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Use, ()

    def note_seed(self, *_: object) -> None:
        if self.seed is None:
            self.seed = torch.initial_seed() % 2**63

    def follow(self, layer: nn.Module) -> None:
        if self.starts is None:
            return
        new: dict[str, Tensor] = {}
        for name, each in layer.named_parameters():
            learns = each.requires_grad and each.is_leaf and not nn.parameter.is_lazy(each)
            if learns and id(each) not in self.starts:
                self.starts[id(each)] = each, None
                each.register_post_accumulate_grad_hook(self._note_gradient)
                new[name] = each
        self.layers += (new,) if new else ()

    def learnt(self) -> str | None:
        """The parameters of each layer that trained, as JSON. A large tensor gives its mean."""

        def values(tensor: Tensor) -> Any:
            tensor = tensor.detach().double().squeeze()
            return (tensor if tensor.numel() <= _MOST_VALUES else tensor.mean()).tolist()

        starts = self.starts or {}
        trained = [
            {name: values(each) for name, each in layer.items()}
            for layer in self.layers
            if any(starts[id(each)][1] is not None for each in layer.values())
        ]
        return json.dumps(trained) if trained else None

    def _note_gradient(self, parameter: Tensor) -> None:
        is_first = self.starts and self.starts[id(parameter)][1] is None
        if self.starts and is_first and parameter.grad is not None and parameter.grad.any():
            self.starts[id(parameter)] = parameter, parameter.detach().clone()

    def require_training(self, function: str, activation: str) -> None:
        """Refuse a run whose loss is not that of the activation as its author meant it."""
        starts, self.starts, self.layers = self.starts or {}, None, ()
        if not self.ran:
            raise InputError(
                f"{function} never ran {activation!r}, so its loss says nothing about it; "
                "put activation.layer() into the model, or use mw.swap"
            )
        stayed = [now.equal(start.to(now)) for now, start in starts.values() if start is not None]
        if stayed and all(stayed):
            raise InputError(
                f"the parameters of {activation!r} got gradients in {function} and never moved; "
                "make the optimiser after the activation is in the model, or freeze them with "
                "requires_grad_(False)"
            )


class _Watched(Activation):
    """An activation that tells `use` when it runs, or any module that is made of it."""

    use: _Use

    def layer(self) -> nn.Module:
        return self._hooked(super().layer())

    def module(self, dtype: torch.dtype, device: torch.device | str = "cpu") -> nn.Module:
        return self._hooked(super().module(dtype, device))

    def __call__(self, z: torch.Tensor) -> torch.Tensor:
        self.use()
        return super().__call__(z)

    def _hooked(self, module: nn.Module) -> nn.Module:
        if isinstance(module, torch.jit.ScriptModule):  # a script takes no hooks
            module = nn.Sequential(module)
        module.register_forward_hook(self.use)
        self.use.follow(module)
        return module


@contextmanager
def _scriptable() -> Iterator[None]:
    """Take the hook off a layer that `torch.jit.script` compiles, and count that as running it.

    torch asks each module for this method. On the layer itself, it would end up in checkpoints.
    """

    def without_hook(layer: nn.Module) -> nn.Module:
        for number, hook in list(layer._forward_hooks.items()):
            if isinstance(hook, _Use):
                hook(layer)
                del layer._forward_hooks[number]
        return layer

    with patch.object(nn.Module, "__prepare_scriptable__", without_hook, create=True):
        yield


def _watched(activation: Activation) -> tuple[Activation, _Use]:
    """The class holds the hook, so that a gate that is made of the activation has it too."""
    use = _Use()
    use.starts = {}
    kind = type("Activation", (_Watched,), {"use": use})
    return kind(**{f.name: getattr(activation, f.name) for f in fields(activation) if f.init}), use


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch, numpy and `random`, and afterwards give the caller its own streams back."""
    with same_draws_afterwards():
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        yield


@contextmanager
def _collecting() -> Iterator[None]:
    """Free a run's model at once, although it is often part of a cycle of references.

    What is older than the run is frozen meanwhile, so that the search takes a millisecond.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.collect()
        gc.unfreeze()
