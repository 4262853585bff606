"""A narrow network as a torch module."""

import hashlib
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import nn

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.learning import with_parameters
from minwidth.errors import InputError, MinwidthWarning, Unsupported
from minwidth.network.engines.running import run_fused, run_torch
from minwidth.network.export import EXPORTS, export, require_exporter
from minwidth.network.file import write_network
from minwidth.network.stack import Accuracy, SamplePlan, Stack, sequential
from minwidth.problem.arrays import Array
from minwidth.problem.data import named_inputs

Engine = Literal["auto", "torch", "fused"]


class Network(nn.Module):
    """Affine maps with one activation between them, and nothing else.

    The weights are frozen; `requires_grad_()` thaws them.
    """

    accuracy: Accuracy | None = None
    #: A proved bound on the error, and a digest of the weights for which it holds.
    _proof: tuple[float, bytes] | None = None

    def __init__(
        self, stack: Stack, activation: Activation, origin: SamplePlan | None = None
    ) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.from_numpy(stack.weights), requires_grad=False)
        self.biases = nn.Parameter(torch.from_numpy(stack.biases), requires_grad=False)
        self.d_in, self.d_out = stack.d_in, stack.d_out
        self._hidden, self.columns = stack.hidden, stack.columns
        self.activation, self.origin = activation, origin or SamplePlan()
        self._set_learnt(stack.learnt)

    def _set_learnt(self, values: Array | None) -> None:
        self._learnt = values
        if values is not None:
            self.activation = with_parameters(self.activation, values)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._learnt is not None:
            destination[prefix + "learnt"] = torch.tensor(self._learnt)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        """A state without `learnt` leaves the activation as it is."""
        if self._learnt is not None and prefix + "learnt" in state:
            self._set_learnt(state.pop(prefix + "learnt").double().numpy(force=True).copy())
        super()._load_from_state_dict(state, prefix, *rest)

    @property
    def width(self) -> int:
        """The widest hidden layer."""
        return self._hidden or self.weights.shape[1]

    @property
    def depth(self) -> int:
        """The number of hidden layers."""
        return len(self.weights) - 1

    @property
    def parameter_count(self) -> int:
        """The weights and biases in `layers()`, zeros included, and any learnt parameters."""
        width, own = self.width, 0 if self._learnt is None else len(self._learnt)
        hidden = (self.d_in + 1 + (self.depth - 1) * (width + 1)) * width
        return hidden + (width + 1) * self.d_out + own

    @property
    def max_weight(self) -> float:
        """The largest |weight| or |bias|."""
        return max(float(torch.linalg.vector_norm(p, torch.inf)) for p in self.parameters())

    @property
    def sup_bound(self) -> float | None:
        """No output is further than this from the target, anywhere in its box.

        It is None unless the network was constructed with `guaranteed=True`, and becomes None
        once its weights or their dtype change.
        """
        if self._proof is None:
            return None
        bound, weights = self._proof
        return bound if weights == self._weights_digest() else None

    @sup_bound.setter
    def sup_bound(self, bound: float | None) -> None:
        self._proof = None if bound is None else (bound, self._weights_digest())

    def _weights_digest(self) -> bytes:
        numbers = torch.cat([self.weights.flatten(), self.biases.flatten()]).detach()
        return hashlib.sha256(numbers.view(torch.uint8).numpy(force=True).data).digest()

    def extra_repr(self) -> str:
        shape = f"{self.d_in} -> {self.d_out}, width={self.width}, depth={self.depth}"
        return f"{self.activation.name}, {shape}"

    def forward(self, x: torch.Tensor | ArrayLike, engine: Engine = "auto") -> torch.Tensor:
        """Map (n, d_in), in the target's own coordinates, to (n, d_out) in the network's dtype.

        A DataFrame's columns are matched by name, if the network was fitted to named ones.
        `auto` takes the fused engine wherever it applies, and the torch engine elsewhere.
        """
        inputs = self._as_input(x)
        h = inputs.reshape(-1, self.d_in)
        if spare := self.weights.shape[1] - self.d_in:
            h = nn.functional.pad(h, (0, spare))
        h = self._run(h.T, inputs.shape[:-1], engine)
        return h[: self.d_out].T.reshape(*inputs.shape[:-1], self.d_out).contiguous()

    def _as_input(self, x: torch.Tensor | ArrayLike) -> torch.Tensor:
        dtype, device = self.weights.dtype, self.weights.device
        x = named_inputs(x, self.columns) if isinstance(x, pd.DataFrame) else x
        inputs = x.to(dtype) if torch.is_tensor(x) else torch.tensor(np.array(x)).to(device, dtype)
        if inputs.shape[-1:] != (self.d_in,):
            raise InputError(
                f"expected inputs of shape (n, {self.d_in}), not {tuple(inputs.shape)}"
            )
        return inputs

    def _run(self, h: torch.Tensor, shape: torch.Size, engine: Engine) -> torch.Tensor:
        """Registers (width, samples) to the same; `shape` is how the samples were arranged."""
        weights, biases, width = self.weights, self.biases, self._hidden
        if width is None:
            return self._run_maps(weights, biases, h, engine)
        # The engines take square maps, so the first and the last are applied here.
        same = torch.eye(width).to(weights)[None]
        inner = torch.cat([same, weights[1:-1, :width, :width], same])
        shifts = nn.functional.pad(biases[:-1, :width], (0, 0, 0, 1))
        h = self._run_maps(inner, shifts, weights[0, :width] @ h, engine)
        return torch.addmm(biases[-1, :, None], weights[-1, :, :width], h)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """Every cast of a module passes through here."""
        before = self.weights.dtype
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        if torch.finfo(self.weights.dtype).eps > torch.finfo(before).eps:
            warnings.warn(
                f"this network was verified in {before}, and rounding its weights to "
                f"{self.weights.dtype} can ruin it; build it with dtype='float32', or measure it "
                "again with mw.measure",
                MinwidthWarning,
                stacklevel=3,
            )
        return self

    def _run_maps(
        self, weights: torch.Tensor, biases: torch.Tensor, h: torch.Tensor, engine: Engine
    ) -> torch.Tensor:
        if engine not in get_args(Engine):
            raise InputError(f"engine must be one of {get_args(Engine)}, not {engine!r}")
        if engine != "torch":
            try:
                return run_fused(weights, biases, self.activation, h)
            except Unsupported:
                if engine == "fused":
                    raise
        return run_torch(weights, biases, self.activation.function(h.dtype, h.device), h)

    @property
    def _stack(self) -> Stack:
        weights, biases = self.weights.numpy(force=True), self.biases.numpy(force=True)
        shape = self.d_in, self.d_out, None, self._hidden
        return Stack(weights, biases, *shape, self._learnt, self.columns)

    def save(self, path: str | Path) -> None:
        """Write the network, whole or not at all, in the format that the suffix names.

        `.onnx` and `.pt2` (a `torch.export` program) run elsewhere, on any number of rows. Such a
        file is run beside the network first, and refused with `mw.Unsupported` if it differs. A
        `.safetensors` file is the one that `mw.load_network` reads back. Other names are refused.
        """
        path = Path(path).expanduser()
        require_exporter(path, self.depth)
        if path.suffix.lower() not in EXPORTS:
            return write_network(path, self._stack, self)
        tokens = [self.origin.length] if self.origin.length else []
        example = torch.zeros(3, *tokens, self.d_in, dtype=self.weights.dtype)
        return export(path, self.to_sequential().cpu(), example, self.columns, self.accuracy)

    def layers(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """A copy of the (weight, bias) of each affine map in order, the output map last."""
        weights, biases = self.weights.detach().clone(), self.biases.detach().clone()
        sizes = pairwise([self.d_in, *[self.width] * self.depth, self.d_out])
        return [
            (weight[:outputs, :inputs], bias[:outputs])
            for weight, bias, (inputs, outputs) in zip(weights, biases, sizes, strict=True)
        ]

    def to_sequential(self) -> nn.Sequential:
        """The same network as plain `Linear` and activation modules."""
        sigma = self.activation.module(self.weights.dtype, self.weights.device)
        modules = sequential(self.layers(), sigma, trainable=self.weights.requires_grad)
        vars(modules)["origin"] = self.origin  # so that a measurement still samples the gaps
        return modules
