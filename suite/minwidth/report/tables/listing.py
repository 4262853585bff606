"""Tables of what is registered. None of them depends on a task."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.learning import parameters_note
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.arguments import as_list
from minwidth.errors import MinwidthError
from minwidth.plugins.catalogue import Catalogue, Plugins
from minwidth.plugins.columns import Row
from minwidth.report.tables.formats import as_text
from minwidth.runner.plan import read_suite


def emulation_table(
    activations: Iterable[Activation | str] | None = None, *, plugins: Plugins = ()
) -> pd.DataFrame:
    """Each activation's kind of emulation, and how fast that closes in on ReLU.

    On [-1, 1] the distance is about constant·rate^level. Both are 0 for an exact emulation.

    Args:
        activations: Activations or their names. The default is all.
        plugins: Plugin files that register the names.

    Returns:
        A row for each activation.

    Examples:
        >>> mw.emulation_table(["gelu", "tanh"])["kind"].tolist()
        ['rescale', 'none']
    """
    return _emulations(Catalogue(plugins), activations)


def _emulations(catalogue: Catalogue, wanted: Iterable[Activation | str] | None) -> pd.DataFrame:
    shelf = catalogue.activations
    rows = []
    for activation in map(shelf.find, shelf.items.values() if wanted is None else as_list(wanted)):
        source = shelf.source_of(activation)
        plugin = source.name if source else None
        row: Row = {"activation": activation.name, "plugin": plugin, "kind": "none"}
        try:
            emulator = emulator_for(activation)
            row |= {"kind": emulator.kind, **vars(emulator.convergence())}
            if not callable(activation.emulation):
                row["note"] = f"{activation.name!r} has the derived emulation {emulator.emulation}"
        except MinwidthError as error:
            row["note"] = str(error)
        with suppress(MinwidthError):
            row["parameters"] = parameters_note(activation) or None
        rows.append(row)
    columns = ["activation", "plugin", "kind", "rate", "constant", "note", "parameters"]
    return pd.DataFrame(rows, columns=columns).set_index("activation")


def _targets(catalogue: Catalogue) -> pd.DataFrame:
    rows = [
        {
            "target": name,
            "shape": f"{target.d_in} -> {target.d_out}"
            + "".join(f", T = {t}" for t in target.tokens),
            "box": target.box_in_words,
            "network": target.architecture,
            "source": target.source,
        }
        for name, target in catalogue.targets.items.items()
    ]
    return pd.DataFrame(rows)


def _suites(catalogue: Catalogue) -> pd.DataFrame:
    files = catalogue.suites.items.items()
    return pd.DataFrame(
        {"suite": name, "runs": read_suite(path).description} for name, path in files
    )


def _methods(catalogue: Catalogue) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "method": name,
            "ranked by": f"{method.metric}, {method.better} is better",
            "options": ", ".join(dict(method.checked_options({}))),
        }
        for name, method in catalogue.methods.items.items()
    )


def _name(family: object) -> str:
    return str(getattr(family, "name", family))


def _settings(catalogue: Catalogue) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "setting": name,
            "method": each.method_name,
            "options": ", ".join(f"{k}={v}" for k, v in each.options.items() if not np.ndim(v)),
            "set": "+".join(map(_name, as_list(getattr(each, "families", [])))),
            "problems": each.problems,
        }
        for name, each in catalogue.settings.items.items()
    )


_SHELVES = {"targets": _targets, "methods": _methods, "settings": _settings, "suites": _suites}


def listing(what: str | None, plugins: Iterable[str | Path], format: str = "terminal") -> str:
    """The activations, targets, methods, settings or suites as text; all if `what` is None."""
    catalogue = Catalogue(plugins)
    parts = []
    if what in (None, "activations"):
        table = _emulations(catalogue, None).reset_index()
        notes = []
        if format == "terminal":
            own = (table["activation"] + " has parameters: " + table.pop("parameters")).dropna()
            notes = [*table.pop("note").dropna(), *own]
            notes.append(f"Gates, which are taken by name: {', '.join(catalogue.gates.items)}")
        parts.append("\n".join([as_text(table, format, labels=3), *notes]))
    for name, describe in _SHELVES.items():
        if what in (None, name):
            table = describe(catalogue)
            parts.append(as_text(table, format, labels=table.shape[1]))
    return "\n\n".join(parts)
