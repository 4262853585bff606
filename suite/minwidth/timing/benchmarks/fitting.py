"""Timings of the fit and the score, on one thread. Commits from before they existed are skipped."""

import torch

import minwidth as mw

from .roster import require, roster
from .steady import ratio_of

STEPS, BATCH = 4000, 4096


class _Benchmark:
    params: tuple[list[str], ...] = (roster(),)
    param_names: tuple[str, ...] = ("activation",)
    timeout = 600
    number, repeat, rounds, warmup_time = 1, 3, 1, 0
    #: Give this a new value whenever what is measured changes.
    version = "1"

    def setup(self, name: str) -> None:
        if not hasattr(mw, "fit"):
            raise NotImplementedError(name)
        self.activation = require(name)
        self.net = mw.fit("franke", self.activation, depth=6, budget=1)


class Fit(_Benchmark):
    """All of `mw.fit` on Franke's function, at width 2 and depth 6."""

    def time_4000_steps(self, name: str) -> None:
        mw.fit("franke", self.activation, depth=6, budget=STEPS)

    track_4000_steps_ratio = ratio_of(time_4000_steps)


class Forward(_Benchmark):
    """One pass of a fitted network over 4,096 points. An activation needs no emulation for it."""

    number, repeat = 20, 9

    def setup(self, name: str) -> None:
        if not hasattr(self, "net"):  # asv calls this before each repeat
            super().setup(name)
        torch.set_num_threads(1)
        self.inputs = torch.rand(BATCH, 2, generator=torch.Generator().manual_seed(0)).double()
        self.net(self.inputs)

    def time_forward(self, name: str) -> None:
        self.net(self.inputs)

    track_forward_ratio = ratio_of(time_forward)


class Score(_Benchmark):
    """The standard score of one activation. The problems are drawn beforehand, and not timed."""

    repeat = 1

    def setup(self, name: str) -> None:
        super().setup(name)
        mw.score(self.activation, self.activation, budget=1)

    def time_score(self, name: str) -> None:
        mw.score(self.activation, self.activation)

    track_score_ratio = ratio_of(time_score)


class Setting(_Benchmark):
    """Five problems of each trained setting, at every rate and gain."""

    params = (roster(), ["wide", "signals", "classify", "residual"])
    param_names = ("activation", "setting")
    repeat = 1

    def setup(self, name: str, setting: str = "wide") -> None:
        if not hasattr(mw, "Measure" if setting in ("classify", "residual") else "Setting"):
            raise NotImplementedError(setting)
        self.activation = require(name)
        mw.score(self.activation, self.activation, setting=setting, problems=2, budget=1)

    def time_score(self, name: str, setting: str) -> None:
        mw.score(self.activation, self.activation, setting=setting, problems=5)

    track_score_ratio = ratio_of(time_score)
