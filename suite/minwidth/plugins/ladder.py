"""A ladder: options that rise together, such as steps and width. Each set of values is a rung."""

import math
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

from minwidth.arguments import as_list, plain
from minwidth.errors import InputError
from minwidth.plugins.columns import BOARD_COLUMNS, COLUMN_TYPES, Row

Ladder = Mapping[str, Any]


def rungs_of(ladder: Ladder, fixed: Collection[str] = ()) -> list[Row]:
    """The options of each rung, lowest first. No ladder is one rung that changes nothing.

    `fixed` names the options that were given one value for all runs.
    """
    if not isinstance(ladder, Mapping):
        raise InputError(f'a ladder is like {{"steps": [500, 2000, 8000]}}, and not {ladder!r}')
    if not ladder:
        return [{}]
    values = {name: list(map(plain, as_list(given))) for name, given in ladder.items()}
    for name, own in values.items():
        if name in fixed:
            raise InputError(f"{name} is on the ladder, so it cannot also have one value")
        if name in ("activation", "setting", *BOARD_COLUMNS):
            raise InputError(f"a ladder's table has a column {name!r}; rename that option")
        if len(own) < 2:
            raise InputError(f"a ladder needs two rungs or more, and {name} has {len(own)}")
        if any(type(each) not in COLUMN_TYPES for each in own):
            raise InputError(f"the ladder's {name} must be numbers or text, not {own!r}")
    if len({len(own) for own in values.values()}) > 1:
        counts = " and ".join(f"{len(own)} of {name}" for name, own in values.items())
        raise InputError(f"a ladder's options rise together, but it has {counts}")
    effort, first = next(iter(values.items()))
    are_numbers = all(type(each) in (int, float) for each in first)
    if not (are_numbers and all(a < b for a, b in pairwise([0, *first, math.inf]))):
        raise InputError(
            f"a ladder's first option measures the effort, so {effort} must be positive numbers "
            f"that rise, not {first!r}"
        )
    return [dict(zip(values, each, strict=True)) for each in zip(*values.values(), strict=True)]


def rung_words(rung: Mapping[str, Any]) -> str:
    """Such as "steps = 2,000". A table may hold the whole number as a float."""
    return ", ".join(
        f"{name} = {value if isinstance(value, str | bool) else format(value, ',.12g')}"
        for name, value in rung.items()
    )
