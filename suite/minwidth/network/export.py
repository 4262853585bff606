"""A network as a file for other programs: ONNX, or a `torch.export` program.

A file is run beside torch before it is written, and refused if it is not the same network.
"""

import io
import json
import logging
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError, MinwidthWarning, Unsupported, describe
from minwidth.files import require_suffix, write_atomically
from minwidth.network.stack import Accuracy
from minwidth.problem.arrays import norm

Run = Callable[[torch.Tensor], torch.Tensor]

#: A file may differ from its network by this share of the network's own error.
ERROR_SHARE = 0.1
#: A network that does not record its error is taken to have this one, relative to its spread.
_ASSUMED_ERROR = 1e-3
#: A nearly exact network has no error to take a share of, so rounding is always allowed for: 64
#: units in the last place of an output's spread, and 2 of its size.
_SPREAD_ULPS, _SIZE_ULPS = 64, 2
_POINTS = 2048

_LOAD = "import io, sys, torch; torch.export.load(io.BytesIO(sys.stdin.buffer.read())).module()"

#: Both formats hold each layer as operations of its own, and this many take a few minutes.
MOST_LAYERS = 4096


def domain_points(example: torch.Tensor, accuracy: Accuracy | None) -> torch.Tensor:
    """Random inputs like `example`: in the network's box, or else in the unit cube."""
    low, high = accuracy.box.T if accuracy else (0.0, 1.0)
    points = np.random.default_rng(0).uniform(low, high, (_POINTS, *example.shape[1:]))
    return torch.tensor(points).to(example.dtype)


def disagreement(file: Run, network: Run, x: torch.Tensor, accuracy: Accuracy | None) -> str:
    """How the file differs from the network on `x`, in words; "" if no output does by much."""
    outputs = network(x.clone())
    try:
        found = file(x.clone()).reshape(outputs.shape)
    except Exception as error:
        return f"running the file raises {describe(error)[:200]}"
    wanted, given = (each.flatten(end_dim=-2).double().numpy() for each in (outputs, found))
    comparable = np.isfinite(wanted).all(axis=1)
    wanted, given = wanted[comparable], given[comparable]
    if not len(wanted):
        return "the network has no finite output to compare the file with"
    if not np.isfinite(given).all():
        share = 1 - np.isfinite(given).all(axis=1).mean()
        return f"the file's output is not finite on {share:.1%} of the domain"

    spread, size = wanted.std(axis=0), np.abs(wanted).max(axis=0)
    errors, p = (accuracy.errors, accuracy.p) if accuracy else (_ASSUMED_ERROR * spread, 2.0)
    rounding = torch.finfo(x.dtype).eps * (_SPREAD_ULPS * spread + _SIZE_ULPS * size)
    differences = norm(given - wanted, p, 1 / len(wanted), axis=0)
    for k in np.flatnonzero(differences > ERROR_SHARE * errors + rounding):
        own = f", where the network's own error is {errors[k]:.2g}" if accuracy else ""
        return f"the file's output {k} differs from the network's by {differences[k]:.2g}{own}"
    return ""


@dataclass(frozen=True)
class Exported:
    """`run` runs `content`. `caveat` is what its user must know."""

    content: bytes
    run: Run
    caveat: str = ""


def _traced(module: nn.Module, example: torch.Tensor) -> torch.export.ExportedProgram:
    return torch.export.export(module, (example,), dynamic_shapes=({0: torch.export.Dim("n")},))


def _nodes(program: torch.export.ExportedProgram) -> Iterator[fx.Node]:
    for part in program.graph_module.modules():
        if isinstance(part, fx.GraphModule):
            yield from part.graph.nodes


def _program(module: nn.Module, example: torch.Tensor, metadata: dict[str, str]) -> Exported:
    program = _traced(module, example)
    for node in _nodes(program):
        node.meta.pop("stack_trace", None)  # it has the paths of this machine
    torch.export.save(program, buffer := io.BytesIO(), extra_files=metadata)
    content = buffer.getvalue()

    def run(x: torch.Tensor) -> Any:
        return torch.export.load(io.BytesIO(content)).module()(x)

    return Exported(content, run, "" if _is_plain(program) else _loading_fault(content))


def _is_plain(program: torch.export.ExportedProgram) -> bool:
    """Whether it has only plain tensors and torch's basic operations, and so surely loads."""
    held = [*program.state_dict.values(), *program.constants.values()]
    namespaces = {getattr(node.target, "namespace", "aten") for node in _nodes(program)}
    return namespaces == {"aten"} and {type(each) for each in held} <= {torch.Tensor, nn.Parameter}


def _loading_fault(content: bytes) -> str:
    """This process knows the plugin's own operations and classes, so another one must try."""
    fresh = subprocess.run([sys.executable, "-P", "-c", _LOAD], input=content, capture_output=True)
    if fresh.returncode == 0:
        return ""
    return (
        "a process with torch alone cannot load it; import the module that defines the "
        "activation's own operation before torch.export.load"
    )


def _onnx(module: nn.Module, example: torch.Tensor, metadata: dict[str, str]) -> Exported:
    """The exporter's optimiser stays off: it takes a bias under 1e-8 for 0."""
    from minwidth.network.onnx_operators import translations  # it needs the extra `onnx`

    program = torch.onnx.export(
        _traced(module, example),
        input_names=["x"],
        output_names=["y"],
        dynamo=True,
        optimize=False,
        verbose=False,
        custom_translation_table=translations(example.dtype),
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.metadata_props.update(metadata)
    return _in_runtime(bytes(program.model_proto.SerializeToString()), example.dtype)


def _in_runtime(content: bytes, dtype: torch.dtype) -> Exported:
    import onnxruntime  # of the extra `onnx`

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options)
    except Exception as error:  # it lacks some operations, above all in float64
        other = ", or build it in float32" if dtype == torch.float64 else ""
        raise Unsupported(
            f"ONNX Runtime cannot run this activation ({describe(error)[:200]}); save the network "
            f"as .pt2 or .safetensors{other}"
        ) from None
    return Exported(content, lambda x: torch.tensor(session.run(None, {"x": x.numpy()})[0]))


EXPORTS: Mapping[str, Callable[[nn.Module, torch.Tensor, dict[str, str]], Exported]] = {
    ".onnx": _onnx,
    ".pt2": _program,
}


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
