"""`mw.conversion_table`: one model, converted to each activation in turn."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list
from minwidth.errors import MinwidthError, ToleranceMissed, Unsupported
from minwidth.paper.conversion import convert
from minwidth.paper.conversion.survey import surveyed
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.columns import Row

_STATUSES = {ToleranceMissed: "missed", Unsupported: "unsupported"}
_CHAIN = ["error", "level", "gain", "depth"]
COLUMNS = ["status", "swap_error", "swap_same_top", *_CHAIN, "same_top", "forward_ratio", "reason"]


def conversion_table(
    model: nn.Module,
    activations: Iterable[Activation | str] | None,
    inputs: Iterable[Any],
    tolerance: float = 0.001,
    *,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """What `mw.convert` reaches with each activation, beside a plain swap.

    Args:
        model, inputs, tolerance: As for `mw.convert`.
        activations: Activations or their names, or None for all.
        plugins: Plugin files that register the names.

    Returns:
        A row for each activation. One that misses or has no emulation gives its `reason`.

    Example:
        >>> model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
        >>> batches = torch.randn(4, 100, 2).unbind()
        >>> mw.conversion_table(model, ["gelu", "tanh"], batches)["status"].tolist()
        ['ok', 'unsupported']
    """
    shelf = Catalogue(plugins).activations
    wanted = shelf.items.values() if activations is None else as_list(activations)
    rows = _rows(model, list(map(shelf.find, wanted)), inputs, tolerance)
    return pd.DataFrame(rows, columns=["activation", *COLUMNS]).set_index("activation")


def _rows(
    model: nn.Module, activations: list[Activation], inputs: Iterable[Any], tolerance: float
) -> Iterator[Row]:
    """All share one copy of the model, and one survey."""
    convert.require_tolerance(tolerance)
    probe = convert.probe_of(model, inputs)
    relu_seconds, sites = probe.compare().seconds, surveyed(probe)
    for activation in activations:
        row: Row = {"activation": activation.name, "status": "ok"}
        try:
            swapped = convert.plain_swap(probe, sites, activation)
            row |= {"swap_error": swapped.error, "swap_same_top": swapped.same_top}
            emulator = convert.emulator_of(activation)
            done, agreement = convert.emulate(probe, sites, emulator, tolerance)
            row |= {column: getattr(done, column) for column in _CHAIN}
            row["same_top"] = agreement.same_top
            row["forward_ratio"] = agreement.seconds / relu_seconds if relu_seconds else None
            convert.require_met(done, tolerance, probe.model)
        except MinwidthError as error:
            row |= {"status": _STATUSES.get(type(error), "failed"), "reason": str(error)}
        yield row
