"""A task's designs: that of the minimum width, and a wider one where that is out of reach."""

import math
import time
from dataclasses import dataclass, replace
from functools import cached_property

from minwidth.activation.emulation.emulator import Emulator
from minwidth.errors import ToleranceMissed
from minwidth.paper.construction.design import Design, find_design
from minwidth.paper.construction.level import Emulated, emulate, least_level
from minwidth.paper.construction.planning.jumps import Jump
from minwidth.paper.construction.planning.layouts import Layout
from minwidth.paper.construction.planning.ridges import RidgeLayout
from minwidth.problem.task import Task


@dataclass(frozen=True)
class Search:
    """What a search gave: a design or a refusal, and the seconds that it took."""

    outcome: Design | ToleranceMissed
    seconds: float


@dataclass(frozen=True)
class Found:
    """A plugin's network with its design, and the seconds that the design and the level took.

    `why_wider` says what stopped the network of the minimum width, if this is not it.
    """

    design: Design
    emulated: Emulated
    blueprint_s: float
    build_s: float
    why_wider: str = ""


@dataclass(frozen=True)
class Designs:
    """Each is searched for once, on first need, and then serves every activation."""

    task: Task

    @cached_property
    def narrowest(self) -> Search:
        return self._search(None)

    @cached_property
    def _ridges(self) -> Search | None:
        task = self.task
        has_grid = math.isinf(task.p) and task.target.d_in > 1
        if not has_grid or isinstance(self.narrowest.outcome, Jump):
            return None
        layout = RidgeLayout(task)
        return None if layout.is_hopeless() else self._search(layout)

    def _search(self, layout: Layout | None) -> Search:
        start = time.perf_counter()
        outcome: Design | ToleranceMissed
        try:
            outcome = find_design(self.task, layout)
        except ToleranceMissed as refusal:
            outcome = refusal
        return Search(outcome, time.perf_counter() - start)

    def network_for(self, emulator: Emulator) -> Found:
        """The narrowest network, even if it misses, unless the ridges then pass.

        Raises ToleranceMissed if the task is refused, and the ridges are no help.
        """
        narrowest = _emulated(self.narrowest, emulator)
        if narrowest is not None and not narrowest.emulated.obstacle:
            return narrowest
        wider = _emulated(self._ridges, emulator) if self._ridges else None
        if wider is not None and not wider.emulated.obstacle:
            cause = narrowest.emulated.obstacle if narrowest else str(self.narrowest.outcome)
            return replace(wider, why_wider=cause)
        if narrowest is None:
            raise ToleranceMissed(str(self.narrowest.outcome))
        return narrowest


def _emulated(search: Search, emulator: Emulator) -> Found | None:
    design = search.outcome
    if not isinstance(design, Design):
        return None
    # This compiles the kernel, outside the timing.
    emulate(design, emulator, 0)(design.choosing_meter.inputs[:1])
    start = time.perf_counter()
    emulated = least_level(design, emulator)
    return Found(design, emulated, search.seconds, time.perf_counter() - start)
