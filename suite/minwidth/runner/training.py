"""The work of a training function: one seeded run, and the columns of what it returned."""

import gc
import inspect
import math
import random
import sysconfig
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError, describe
from minwidth.methods.working_form import form_columns, standardised
from minwidth.network.threads import one_thread
from minwidth.plugins.columns import BOARD_COLUMNS, COLUMN_TYPES, CORE_COLUMNS, Row
from minwidth.runner.files_read import files_read, watching_files
from minwidth.runner.schema import COLUMNS

#: The core's columns, less those on a network's size, which only a training function can know.
FILLED_IN = CORE_COLUMNS - {"width", "depth", "parameters"}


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

    @property
    def code(self) -> list[Trainer]:
        return [self.trainer]

    def __call__(self, activation: Activation, places: list[int], device: str) -> list[Row]:
        trainer, form = self.trainer, {}
        if trainer.standardise:
            with one_thread():
                activation, form = standardised(activation), form_columns(activation)
        options = {**trainer.options, **({"device": device} if trainer.takes_device else {})}
        watched, use = _watched(activation)
        reader, start = f"{trainer.name} {trainer.options}", time.perf_counter()
        with _collecting(), _seeded(self.seed), watching_files(reader):
            try:
                returned = _returned_columns(trainer.train(watched, self.seed, **options))
            except (Exception, SystemExit) as error:
                raise InputError(f"{trainer.name} {_what_happened(error)}") from None
        if not use.ran:
            raise InputError(
                f"{trainer.name} never ran {activation.name!r}, so its loss says nothing about it; "
                "put activation.layer() into the model, or use mw.swap"
            )
        row = {"status": "ok", "reason": "", "threads": torch.get_num_threads(), **form, **returned}
        if not math.isfinite(row["loss"]):
            row |= {"status": "diverged", "reason": f"the loss was {row['loss']}"}
        return [{**row, "build_s": time.perf_counter() - start, "files_read": files_read(reader)}]


class _BadReturn(InputError):
    """The function ran to its end, and what it returned cannot be stored."""


def _what_happened(error: BaseException) -> str:
    """A row has no room for a traceback, so it names the last line of the user's own code."""
    if isinstance(error, _BadReturn):
        return str(error)
    libraries = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib")))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    last = (own or frames)[-1]
    return f"raised {describe(error)} (in {last.name}, line {last.lineno})"


def _returned_columns(returned: Any) -> Row:
    """Plain values, so that a row keeps no tensor, and no graph behind one, alive."""
    columns = returned if isinstance(returned, Mapping) else {"loss": returned}
    values = {str(name): _plain(value) for name, value in columns.items()}
    loss = values.pop("loss", None)
    if type(loss) not in (int, float):
        found = f"the keys {', '.join(map(str, columns))}" if "loss" not in columns else repr(loss)
        raise _BadReturn(
            f"returned no loss, but {found[:80]}; return one number, or a dict with the key 'loss'"
        )
    for name, value in values.items():
        if value is not None and type(value) not in COLUMN_TYPES:
            values[name] = str(value)  # hours of training are not thrown away for a side column
    return {"loss": float(loss), **own_columns(values)}


def _plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return value.item() if math.prod(value.shape) == 1 else value.tolist()
    return value


def own_columns(values: Row) -> Row:
    """A user's values as columns. One whose name the core has a use for gets the prefix `own_`."""

    def is_free(name: str, value: Any) -> bool:
        if name in BOARD_COLUMNS or name in FILLED_IN:
            return False
        return name not in COLUMNS or COLUMNS[name] == COLUMN_TYPES.get(type(value))

    return {k if is_free(k, value) else f"own_{k}": value for k, value in values.items()}


class _Use:
    """A forward hook that notes a call. A copy of a model shares it, so that a copy counts too."""

    ran = False

    def __call__(self, *_: object) -> None:
        self.ran = True

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Use":
        return self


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
        return module


def _watched(activation: Activation) -> tuple[Activation, _Use]:
    """The class holds the hook, so that a gate that is made of the activation has it too."""
    use = _Use()
    kind = type("Activation", (_Watched,), {"use": use})
    return kind(**{f.name: getattr(activation, f.name) for f in fields(activation) if f.init}), use


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch, numpy and `random`, and afterwards give the caller its own streams back."""
    of_numpy, of_python = np.random.get_state(), random.getstate()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(of_numpy)  # noqa: NPY002
            random.setstate(of_python)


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
