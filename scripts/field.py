"""Every activation of torch-activation, timm and transformers, through `check` and `fitted`.

Needs those three packages, and writes results/field.csv. Run: python scripts/field.py
"""

import inspect
import sys
import warnings
from collections.abc import Iterator
from importlib import import_module, metadata, util
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
from publishing import publish
from torch import nn

import minwidth as mw


def timm_layers() -> dict[str, Any]:
    """Its list alone: importing the whole of timm needs torchvision."""
    folder = Path(util.find_spec("timm").origin).parent
    for name, path in (("timm", folder), ("timm.layers", folder / "layers")):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(path)]
    module = import_module("timm.layers.create_act")
    return {name: module.get_act_layer(name) for name in module._ACT_LAYER_DEFAULT}


def candidates() -> Iterator[tuple[str, str, Any]]:
    """Each package, name, and what a user would pass."""
    library = import_module("torch_activation")
    for name, kind in inspect.getmembers(library, inspect.isclass):
        if issubclass(kind, nn.Module):
            yield "torch-activation", name, kind
    layers = import_module("transformers.activations").ACT2FN
    for name in layers:
        yield "transformers", name, layers[name]
    for name, layer in timm_layers().items():
        yield "timm", name, layer


def tried(name: str, fn: Any) -> dict[str, Any]:
    try:
        activation = mw.Activation(name, fn)
    except mw.InputError as error:
        return {"status": "refused", "reason": str(error)}
    failed = [finding.check for finding in mw.check(activation).findings if not finding.passed]
    options = {"fitted": {"depth": 4, "budget": 200}}
    row = mw.run(activation, "runge", 0.01, methods="fitted", options=options).iloc[0]
    kind = mw.emulation_table([activation])["kind"].item()
    return {
        "checks_failed": "; ".join(failed),
        "emulation": kind,
        **row[["status", "error", "reason"]],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.DataFrame(
        {"package": f"{package} {metadata.version(package)}", "name": name, **tried(name, fn)}
        for package, name, fn in candidates()
    )
    publish(table.round({"error": 6}), "field", index=False)
