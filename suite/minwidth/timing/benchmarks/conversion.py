"""Converting a small seeded model. A commit without `mw.convert` is skipped."""

import inspect
from typing import Any

import torch
from torch import nn

import minwidth as mw

from .roster import require, roster
from .steady import ratio_of
from .units import in_unit


class Convert:
    """Three convolutions, on 8 batches of 16 images. An activation that misses is skipped."""

    params = (roster(),)
    param_names = ("activation",)
    number, repeat, rounds, warmup_time = 1, 3, 1, 0
    #: Give this a new value whenever what is measured changes.
    version = "1"

    def setup(self, name: str) -> None:
        if not hasattr(mw, "convert"):
            raise NotImplementedError("mw.convert")
        torch.set_num_threads(1)
        torch.manual_seed(0)
        blocks = (nn.Sequential(nn.Conv2d(size, 32, 3), nn.ReLU()) for size in (3, 32, 32))
        self.model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(32 * 10 * 10, 10))
        self.activation, self.batches = require(name), torch.randn(8, 16, 3, 16, 16).unbind()
        try:
            self.done: Any = mw.convert(self.model, self.activation, self.batches).conversion
        except (mw.Unsupported, mw.ToleranceMissed) as error:
            raise NotImplementedError(str(error)) from error

    def time_convert(self, name: str) -> None:
        mw.convert(self.model, self.activation, self.batches)

    track_convert_ratio = ratio_of(time_convert)

    @in_unit("relative error")
    def track_error(self, name: str) -> float:
        return float(self.done.error)

    @in_unit("gain")
    def track_gain(self, name: str) -> float:
        return float(self.done.gain)


class Sum:
    """A SiLU network of two hidden layers becomes one of ReLUs, on 6 batches of 256 rows."""

    number, repeat, rounds, warmup_time = 1, 3, 1, 0
    version = "1"

    def setup(self) -> None:
        if not hasattr(mw, "convert") or "old" not in inspect.signature(mw.convert).parameters:
            raise NotImplementedError("mw.convert with `old`")
        torch.set_num_threads(1)
        torch.manual_seed(0)
        blocks = (nn.Sequential(nn.Linear(size, 128), nn.SiLU()) for size in (8, 128))
        self.model = nn.Sequential(*blocks, nn.Linear(128, 10))
        self.activation, self.batches = require("relu"), torch.randn(6, 256, 8).unbind()
        self.done: Any = self._converted().conversion

    def _converted(self) -> nn.Module:
        return mw.convert(self.model, self.activation, self.batches, 0.01, nn.SiLU)

    def time_convert(self) -> None:
        self._converted()

    @in_unit("copies")
    def track_width(self) -> float:
        return float(self.done.width)
