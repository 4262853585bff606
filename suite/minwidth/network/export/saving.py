"""A network as a file for other programs: ONNX, or a `torch.export` program.

A file is run beside torch before it is written, and refused if it is not the same network.
"""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError, MinwidthWarning, Unsupported, describe
from minwidth.files import require_suffix, write_atomically
from minwidth.network.export.agreement import disagreement, domain_points
from minwidth.network.export.formats import EXPORTS, Exported
from minwidth.network.stack import Accuracy

#: Both formats hold each layer as operations of its own, and this many take a few minutes.
MOST_LAYERS = 4096


def require_exporter(path: Path, depth: int = 1) -> None:
    """Refuse a file of no known format, without its libraries, or with too many layers."""
    require_suffix(path, [".safetensors", *EXPORTS])
    suffix = path.suffix.lower()
    if suffix == ".onnx" and not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise InputError(f"writing {path} needs the extra `onnx`: pip install 'minwidth[onnx]'")
    if suffix in EXPORTS and depth > MOST_LAYERS:
        raise Unsupported(
            f"a {suffix} file takes at most {MOST_LAYERS:,} layers, and this network has "
            f"{depth:,}; save it as .safetensors, or fit a shallower one"
        )


def require_exportable(path: Path, activation: Activation, dtype: str) -> None:
    """Export the activation alone, so that no fit is spent on a network that cannot be saved."""
    require_exporter(path)
    if path.suffix.lower() not in EXPORTS:
        return
    kind = getattr(torch, dtype)
    _exported(path, nn.Sequential(activation.module(kind)), torch.zeros(3, 2, dtype=kind), {})


def export(
    path: Path,
    layers: nn.Sequential,
    example: torch.Tensor,
    columns: tuple[str, ...],
    accuracy: Accuracy | None,
) -> None:
    """Write `layers`, for inputs like `example` in any number, in the format of `path`."""
    names = {"columns": columns, "outputs": accuracy.outputs if accuracy else ()}
    metadata = {key: json.dumps(each) for key, each in names.items() if each}
    exported = _exported(path, layers, example, metadata)
    with torch.no_grad(), _quiet():
        fault = disagreement(exported.run, layers, domain_points(example, accuracy), accuracy)
    if fault:
        raise Unsupported(
            f"{path} was not written, as it would not be this network: {fault}; "
            f"{_other_ways(path, example.dtype)}"
        )
    write_atomically(path, exported.content)
    if exported.caveat:
        warnings.warn(f"{path} is written, but {exported.caveat}", MinwidthWarning, stacklevel=3)


def _other_ways(path: Path, dtype: torch.dtype) -> str:
    formats = ".pt2 or .safetensors" if path.suffix.lower() == ".onnx" else ".safetensors"
    if dtype == torch.float32:
        return f"save it as {formats}, or build it in float64, where rounding matters less"
    return f"save it as {formats}"


def _exported(
    path: Path, module: nn.Module, example: torch.Tensor, metadata: dict[str, str]
) -> Exported:
    try:
        with _quiet():
            return EXPORTS[path.suffix.lower()](module, example, metadata)
    except Unsupported:
        raise
    except Exception as error:
        cause = describe(error.__cause__ or error)[:300]
        raise Unsupported(
            f"torch cannot export this activation ({cause}); save the network as .safetensors"
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporters log and warn about their own insides."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
