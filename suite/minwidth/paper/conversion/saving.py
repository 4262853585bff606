"""Keeping a conversion in the folder of a transformers model, which holds only weights."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from torch import nn

from minwidth.activation.definition.adapters import copied
from minwidth.errors import InputError, describe
from minwidth.paper.conversion.emulated import Conversion
from minwidth.paper.conversion.layers import Layers
from minwidth.plugins.call_search import Caller
from minwidth.plugins.calls import Calls, Signature, reroute
from minwidth.plugins.places import Place, put

Model = TypeVar("Model", bound=nn.Module)

_FILE, _VERSION = "conversion.pt", 1
#: `from_pretrained` lists each weight that it has no use for, and so prints this name.
_NOTICE = "converted_model__call_minwidth_restore_or_the_old_activation_is_back"


class Change(NamedTuple):
    """The layers of one module, by attribute. Users' files name this class.

    They are the module's own, unless they stand for the `calls` that its `methods` make.
    """

    path: str
    layers: dict[str, nn.Module]
    calls: dict[Signature, str]
    methods: list[str]


def changes_of(layers: Layers, callers: Sequence[Caller]) -> list[Change]:
    """What it takes to convert another instance of the model in the same way."""
    own = {site.place: copied(layer) for site, layer in layers.items()}
    changes = []
    for caller in callers:
        called = {place.attribute: own.pop(place) for place in caller.places}
        changes.append(Change(caller.name, called, caller.calls.attributes, sorted(caller.methods)))
    for place, layer in own.items():
        changes.append(Change(place.name.rpartition(".")[0], {place.attribute: layer}, {}, []))
    return changes


def record(model: nn.Module, conversion: Conversion, changes: list[Change]) -> None:
    """Give the model its `conversion`, and make its `save_pretrained` keep the changes."""
    vars(model)["conversion"] = conversion
    if hasattr(type(model), "save_pretrained"):
        earlier = getattr(model.save_pretrained, "keywords", {}).get("changes", [])
        vars(model)["save_pretrained"] = partial(_save, model, changes=[*earlier, *changes])


def _save(model: Any, save_directory: Any, *, changes: list[Change], **options: Any) -> Any:
    weights = {**(options.pop("state_dict", None) or model.state_dict()), _NOTICE: torch.zeros(1)}
    Path(save_directory).mkdir(parents=True, exist_ok=True)
    saved = {"version": _VERSION, "conversion": model.conversion, "changes": changes}
    torch.save(saved, Path(save_directory, _FILE))
    return type(model).save_pretrained(model, save_directory, state_dict=weights, **options)


def restore(model: Model, folder: str | os.PathLike[str]) -> Model:
    """Put a saved conversion back into a model that `from_pretrained` has loaded.

    Args:
        model: The model, which has its old activation again. It is changed in place.
        folder: Where the converted model's `save_pretrained` wrote. The conversion is a pickle,
            which runs with your rights.

    Returns:
        The model.

    Examples:
        >>> from transformers import BertConfig, BertModel
        >>> sizes = {"hidden_size": 12, "intermediate_size": 8, "num_hidden_layers": 1}
        >>> model, batches = BertModel(BertConfig(**sizes)), torch.randint(99, (3, 16, 4)).unbind()
        >>> mw.convert(model, "silu", batches, old=torch.nn.GELU).save_pretrained("bert")
        >>> mw.restore(BertModel.from_pretrained("bert"), "bert").conversion.activation
        'silu'
    """
    file = Path(folder, _FILE)
    if "conversion" in vars(model):
        raise InputError("the model is converted already; load it anew with from_pretrained")
    try:
        saved = torch.load(file, map_location="cpu", weights_only=False)
        if saved["version"] > _VERSION:
            raise InputError("a newer minwidth wrote it, so upgrade")
        conversion, changes = saved["conversion"], saved["changes"]
    except Exception as error:
        raise InputError(f"no conversion can be read from {file}: {describe(error)}") from error
    try:
        for change in changes:
            _make(change, model)
    except AttributeError as error:
        raise InputError(
            f"{file} is for another class of model: {error}; load the class that was saved"
        ) from error
    record(model, conversion, changes)
    return model


def _make(change: Change, model: nn.Module) -> None:
    owner = parent = model.get_submodule(change.path)
    if change.calls:
        parent = Calls()
        parent.attributes = change.calls
        reroute(owner, change.methods, parent)
    for attribute, layer in change.layers.items():
        old = None if change.calls else getattr(parent, attribute)
        put(model, {Place(attribute, parent, attribute, old, owner): copied(layer)})
