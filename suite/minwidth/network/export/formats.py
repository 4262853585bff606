"""A module as the bytes of each format, with a way to run those very bytes."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from minwidth.errors import Unsupported, describe
from minwidth.network.export.agreement import Run

_LOAD = "import io, sys, torch; torch.export.load(io.BytesIO(sys.stdin.buffer.read())).module()"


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
    from minwidth.network.export.operators import translations  # it needs the extra `onnx`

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
