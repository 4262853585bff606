"""The network file: safetensors, with a versioned header. docs/formats.md describes it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
import torch
from pydantic import BaseModel, Json, PositiveInt

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.learning import with_parameters
from minwidth.errors import InputError, describe
from minwidth.files import write_atomically
from minwidth.network.export import EXPORTS
from minwidth.network.stack import Accuracy, Recurrence, SamplePlan, Stack
from minwidth.problem.arrays import Array

if TYPE_CHECKING:
    from minwidth.network.module import Network

FORMAT, FORMAT_VERSION = "minwidth-network", 4
_PROBE = np.sinh(np.linspace(-12, 12.1, 256))


class _Header(BaseModel):
    activation: str
    d_in: PositiveInt
    d_out: PositiveInt
    p: float
    points: PositiveInt
    length: PositiveInt | None = None
    recurrent_layer: int | None = None
    feedback: Json[tuple[float, ...]] = ()
    hidden: PositiveInt | None = None
    columns: Json[tuple[str, ...]] = ()
    outputs: Json[tuple[str, ...]] = ()
    sup_bound: float | None = None


@dataclass(frozen=True)
class Stored:
    """A file's content. `probe` holds some inputs and the activation's values there."""

    stack: Stack
    origin: SamplePlan
    accuracy: Accuracy | None
    sup_bound: float | None
    activation: str
    probe: Array

    def made_with(self, activation: Activation) -> bool:
        if self.stack.learnt is not None:
            activation = with_parameters(activation, self.stack.learnt)
        found = activation(torch.tensor(self.probe[0])).numpy(force=True)
        return np.allclose(found, self.probe[1], rtol=1e-12, atol=1e-14, equal_nan=True)


def _seal(text: dict[str, str], tensors: dict[str, Any]) -> str:
    """A digest of all the metadata but the seal, and of each tensor's name, type and content."""
    header = {key: value for key, value in text.items() if key != "seal"}
    layout = {name: [array.dtype.name, array.shape] for name, array in tensors.items()}
    digest = hashlib.sha256(json.dumps([header, layout], sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).data)
    return digest.hexdigest()


def _checksum(tensors: dict[str, Any]) -> str:
    """The narrower digest, which is all that the oldest files have."""
    digest = hashlib.sha256(tensors["weights"].data)
    digest.update(tensors["biases"].data)
    if "used" in tensors:
        digest.update(tensors["used"].data)
    return digest.hexdigest()


def write_network(path: Path, stack: Stack, network: "Network") -> None:
    origin, accuracy, activation = network.origin, network.accuracy, network.activation
    tensors: dict[str, Any] = {
        "weights": stack.weights,
        "biases": stack.biases,
        "probe": np.stack([_PROBE, activation(torch.tensor(_PROBE)).numpy(force=True)]),
        **{f"gaps.{axis}": gaps for axis, gaps in enumerate(origin.gaps)},
        **{f"slivers.{axis}": slivers for axis, slivers in enumerate(origin.slivers)},
    }
    if stack.learnt is not None:
        tensors["learnt"] = stack.learnt
    if origin.used is not None:
        tensors["used"] = origin.used
    if accuracy is not None:
        tensors |= {"box": accuracy.box, "errors": accuracy.errors}
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    header: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "columns": json.dumps(stack.columns) if stack.columns else None,
        "outputs": json.dumps(accuracy.outputs) if accuracy and accuracy.outputs else None,
        "sup_bound": network.sup_bound,
        "hidden": stack.hidden,
        "activation": activation.name,
        "d_in": stack.d_in,
        "d_out": stack.d_out,
        "p": float(origin.p),
        "points": origin.points,
        "length": origin.length,
    }
    if loop := stack.recurrence:
        header |= {"recurrent_layer": loop.layer, "feedback": list(map(float, loop.feedback))}
    text = {key: str(value) for key, value in header.items() if value is not None}
    text["seal"] = _seal(text, tensors)
    write_atomically(path, safetensors.numpy.save(tensors, text))


def read_network(path: Path) -> Stored:
    if not path.is_file():
        raise InputError(f"cannot read the network {path}: there is no such file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = file.metadata() or {}
            _require_known_format(path, text)
            tensors = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        if "seal" in text:
            intact = text["seal"] == _seal(text, tensors)
        else:
            intact = text["sha256"] == _checksum(tensors)
        if not intact:
            raise ValueError("its content does not match its checksum")
        return _stored(_Header.model_validate(text), tensors)
    except InputError:
        raise
    except (safetensors.SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
        if path.suffix.lower() in EXPORTS:
            raise InputError(
                f"{path} is for other programs to run; to load a network again, save it as "
                ".safetensors"
            ) from None
        raise InputError(
            f"{path} is truncated, damaged or not a network file ({describe(error)})"
        ) from None


def _require_known_format(path: Path, text: dict[str, str]) -> None:
    if text.get("format") != FORMAT:
        raise InputError(f"{path} is a safetensors file, but not a minwidth network")
    if int(text["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {text['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}; upgrade minwidth"
        )


def _stored(header: _Header, tensors: dict[str, Any]) -> Stored:
    _require_consistent(header, tensors)
    gaps, slivers = (
        tuple(tensors[f"{kind}.{axis}"] for axis in range(header.d_in) if f"{kind}.0" in tensors)
        for kind in ("gaps", "slivers")
    )
    layer = header.recurrent_layer
    loop = None if layer is None else Recurrence(layer, header.feedback)
    shape = header.d_in, header.d_out, loop, header.hidden
    stack = Stack(
        tensors["weights"], tensors["biases"], *shape, tensors.get("learnt"), header.columns
    )
    origin = SamplePlan(header.p, gaps, slivers, header.points, header.length, tensors.get("used"))
    accuracy = None
    if "box" in tensors:
        accuracy = Accuracy(tensors["box"], header.p, tensors["errors"], header.outputs)
    return Stored(stack, origin, accuracy, header.sup_bound, header.activation, tensors["probe"])


def _require_consistent(header: _Header, tensors: dict[str, Any]) -> None:
    """A file without a seal may have a header that its tensors belie."""
    maps, width = tensors["biases"].shape
    fits = (
        tensors["weights"].shape == (maps, width, width)
        and max(header.d_in, header.d_out, header.hidden or 0) <= width
        and 0 <= (header.recurrent_layer or 0) < maps
        and tensors["probe"].shape == (2, len(_PROBE))
    )
    if not fits:
        raise ValueError("its header does not match the shapes of its tensors")
