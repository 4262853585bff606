"""What a training function returns, as the columns of its row."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from minwidth.errors import InputError
from minwidth.plugins.columns import BOARD_COLUMNS, COLUMN_TYPES, CORE_COLUMNS, Row
from minwidth.runner.schema import COLUMNS

#: The core's columns, less those on a network's size, which only a training function can know.
FILLED_IN = CORE_COLUMNS - {"width", "depth", "parameters"}


class BadReturn(InputError):
    """The function ran to its end, and what it returned cannot be stored."""


def returned_columns(returned: Any) -> Row:
    """Plain values, so that a row keeps no tensor, and no graph behind one, alive."""
    columns = returned if isinstance(returned, Mapping) else {"loss": returned}
    values = {str(name): _plain(value) for name, value in columns.items()}
    loss = values.pop("loss", None)
    if type(loss) not in (int, float):
        found = f"the keys {', '.join(map(str, columns))}" if "loss" not in columns else repr(loss)
        raise BadReturn(
            f"returned no loss, but {found[:80]}; return one number, or a dict with the key 'loss'"
        )
    if hasattr(values.get("curve"), "items"):
        values["curve"] = _curve(values["curve"])
    for name, value in values.items():
        if value is not None and type(value) not in COLUMN_TYPES:
            values[name] = str(value)  # hours of training are not thrown away for a side column
    return {"loss": float(loss), **own_columns(values)}


def _curve(curve: Any) -> Any:
    """A mapping from step to loss as JSON. Any other mapping is left to become text."""
    with suppress(TypeError, ValueError, RuntimeError):
        pairs = sorted((float(step), float(_plain(loss))) for step, loss in curve.items())
        points = {f"{step:.15g}": float(f"{loss:.7g}") for step, loss in pairs}
        return json.dumps(points, separators=(",", ":"))
    return curve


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

    values = {name: storable(value) for name, value in values.items()}
    return {k if is_free(k, value) else f"own_{k}": value for k, value in values.items()}


def storable(value: Any) -> Any:
    """A whole number beyond 64 bits, such as a count of operations, becomes a float."""
    if type(value) is int and not -(2**63) <= value < 2**63:
        return float(str(value))  # through text, one beyond the largest float becomes infinite
    return value
