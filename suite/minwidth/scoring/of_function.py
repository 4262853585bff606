"""The arena of a training function: a run is one call, with a seed of its own."""

import inspect
import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError
from minwidth.plugins.columns import COLUMN_TYPES, Row
from minwidth.problem.fingerprint import digest, fingerprint
from minwidth.runner.execution import Runner
from minwidth.runner.returned import own_columns
from minwidth.runner.training import Trainer, Training
from minwidth.scoring.arena import SEEDS_OF_A_SCORE, Arena

#: numpy takes seeds of 32 bits.
_LARGEST_SEED = 2**32 // SEEDS_OF_A_SCORE - 1
#: What the rows of every training function have for their set of problems.
SEEDS = "seeds"


class FunctionArena(Arena):
    @cached_property
    def trainer(self) -> Trainer:
        name, train = self.setting.name, self.setting.method
        if self.families is not None or self.targets is not None:
            raise InputError(f"{name} brings its own data, so it takes no families or targets")
        if self.seed > _LARGEST_SEED:
            raise InputError(f"the seed is too large for {name}, as numpy takes only 32 bits")
        if "device" in self.given_options:
            raise InputError(f"the device is no option of {name}; give it as `device`")
        try:
            inspect.signature(train).bind("activation", "seed", **self.given_options, **self._cpu)
        except TypeError as error:
            call = ", ".join(["activation", "seed", *(f"{k}=..." for k in self.given_options)])
            raise InputError(f"{name} cannot be called with ({call}): {error}") from None
        return Trainer(name, train, self.given_options, self.in_standard_form)

    @property
    def _cpu(self) -> Row:
        takes_device = "device" in inspect.signature(self.setting.method).parameters
        return {"device": "cpu"} if takes_device else {}

    @cached_property
    def _options(self) -> Row:
        """Those that were given, and the function's defaults for the rest that are plain values."""
        parameters = list(inspect.signature(self.trainer.train).parameters.values())[2:]
        defaults = {each.name: each.default for each in parameters if each.name != "device"}
        plain = {k: value for k, value in defaults.items() if type(value) in COLUMN_TYPES}
        return plain | self.given_options

    def device_on(self, runner: Runner) -> str:
        if runner.device != "cpu" and not self.trainer.takes_device:
            raise InputError(
                f"{self.setting.name} has no argument `device`, so it cannot be told to use "
                f"{runner.device}; add one"
            )
        runner.require_devices("float32")
        return runner.device

    @property
    def description(self) -> str:
        form = " Each activation was first brought to a standard scale and shift."
        return self.setting.described(self._options, "Each run was a call of {}.") + (
            form if self.in_standard_form else ""
        )

    def batches(self, activation: Activation, count: int) -> Iterator[tuple[Training, list[Row]]]:
        identity = self.identity(SEEDS)
        options = json.dumps({**self._options, **identity}, default=_as_text)
        plain = {k: value for k, value in self._options.items() if type(value) in COLUMN_TYPES}
        shared = {"target": self.setting.name, "method": self.setting.method_name}
        shared |= {**own_columns(plain), **identity, "options": options}
        for seed in range(self.seed * SEEDS_OF_A_SCORE, self.seed * SEEDS_OF_A_SCORE + count):
            row = {**shared, "seed": seed, "case_id": digest(activation.name, options, seed)}
            yield Training(self.trainer, seed), [row]


def _as_text(option: Any) -> str:
    """An option that JSON cannot hold. Its repr may have an address, which no key must have."""
    text = str(option)
    return (
        f"{type(option).__name__} {fingerprint(option)}"
        if "0x" in text or len(text) > 200
        else text
    )
