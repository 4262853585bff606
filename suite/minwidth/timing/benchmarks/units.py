"""The unit of a tracked number, which asv reads from an attribute of its function."""

from collections.abc import Callable
from typing import Any, TypeVar

Tracker = TypeVar("Tracker", bound=Callable[..., Any])


def in_unit(unit: str) -> Callable[[Tracker], Tracker]:
    def mark(track: Tracker) -> Tracker:
        vars(track)["unit"] = unit
        return track

    return mark
