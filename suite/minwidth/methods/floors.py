"""The columns that set a fixed width against the paper's lower bound."""

from functools import lru_cache

from minwidth.activation.emulation.traits import verified_monotone
from minwidth.paper.theory.floors import Floor, error_floors
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Case
from minwidth.problem.task import SameTask

FLOOR_COLUMNS = {"floor": float, "floor_exact": bool}


@lru_cache(maxsize=8)
def _floors(same: SameTask, width: int) -> list[Floor]:
    return list(error_floors(same.task.target, width).values())


def floor_columns(case: Case, width: int) -> Row:
    """The highest floor that binds this activation at this width, if there is one."""
    if case.p != 2 or width >= case.task.width or not case.target.everywhere:
        return {}
    floors = _floors(SameTask.of(case.task), width)
    stays_monotone = not case.activation.learn and verified_monotone(case.activation)
    binding = [floor for floor in floors if floor.reason != "monotone" or stays_monotone]
    highest = max(binding, key=lambda floor: floor.error, default=None)
    return {} if highest is None else {"floor": highest.error, "floor_exact": highest.exact}
