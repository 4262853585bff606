"""An activation function as a plugin registers it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

import torch
from torch import nn

from minwidth.activation.definition.adapters import (
    Elementwise,
    Gate,
    as_written,
    copied,
    frozen,
    runnable,
    snapshot,
)
from minwidth.activation.definition.chain import Emulation, Function
from minwidth.arguments import plain, require_name
from minwidth.errors import InputError, describe

#: What to write in place of a gate that was written by hand.
GATE_ADVICE = (
    'give mw.gated the function of one half alone: mw.gated(mw.Activation("mine", fn)) is fn(a)·b, '
    'and mw.gated("silu") is SwiGLU'
)


@dataclass(frozen=True, eq=False)
class Activation:
    """An elementwise function of a tensor, with its width-1 emulation of ReLU.

    `layer()` gives it as it was written, and calling the activation gives its values in eval mode.

    Args:
        name: What rows and commands call it.
        fn: A function of a tensor, a module or its class, or an `autograd.Function`. It may be
            scripted, traced or lazy, or want a channel axis. A module is copied. One whose channels
            differ is refused, and so is a class that needs arguments.
        emulation: A callable (level, bound) -> `mw.Chain`, such as `mw.Rescale()`. "auto" derives
            one, and None declares that there is none.
        monotone: Declares that `fn` never changes direction. A declaration that its values refute
            is an error.
        identity: Declares an interval on which `fn` is straight, for recurrent cells. By default
            one is searched for.
        analytic: Declares that `fn` is real analytic.
        learn: The methods `fitted` and `trained` learn one set of the module's parameters for the
            network, and save them with it. Otherwise they stay frozen, as any with
            `requires_grad=False` do.
        surrogate: Declares that its gradient differs from its slope on purpose, so that `mw.check`
            passes. Training uses that gradient either way.
        family: The label of the sweep that it belongs to.
        params: Its values in that sweep, each of which becomes a column.
        gate: The unit is fn(a)·b, of two inputs. `mw.gated` makes one, and a gate that is written
            by hand is refused.
    """

    name: str
    fn: Callable[..., Any] = field(repr=False)
    emulation: Emulation | Literal["auto"] | None = "auto"
    _: KW_ONLY
    monotone: bool | None = None
    identity: tuple[float, float] | None = None
    analytic: bool = False
    learn: bool = False
    surrogate: bool = False
    family: str | None = None
    params: Mapping[str, float | str] = field(default_factory=dict)
    gate: bool = False

    def __post_init__(self) -> None:
        require_name("an activation", self.name)
        if not callable(self.fn):
            raise InputError(f"activation {self.name!r}: fn must be callable, not {self.fn!r}")
        if isinstance(self.emulation, type) or not (
            callable(self.emulation) or self.emulation in ("auto", None)
        ):
            raise InputError(
                f"activation {self.name!r}: emulation must be 'auto', None or a callable "
                f"(level, bound) -> Chain such as mw.Rescale(), not {self.emulation!r}"
            )
        if self.identity is not None:
            object.__setattr__(self, "identity", self._checked_interval(self.identity))
        if self.family is not None:
            require_name(f"the label `family` of {self.name!r}", self.family)
        object.__setattr__(self, "params", self._checked_params())
        object.__setattr__(self, "fn", snapshot(self.name, self.fn))
        _ = self.frozen  # a class that cannot be instantiated is refused at registration

    def _checked_params(self) -> dict[str, Any]:
        if isinstance(self.params, Mapping):
            params = {name: plain(value) for name, value in self.params.items()}
            if all(
                isinstance(k, str) and isinstance(v, int | float | str) for k, v in params.items()
            ):
                return params
        raise InputError(
            f"activation {self.name!r}: params must map names to numbers or text, "
            f"not {self.params!r}"
        )

    def _checked_interval(self, given: Any) -> tuple[float, float]:
        with suppress(TypeError, ValueError):
            low, high = map(float, given)
            if low < high:
                return low, high
        raise InputError(f"activation {self.name!r}: identity must be (low, high), not {given!r}")

    def layer(self) -> nn.Module:
        """A new module for your own model, just as its author wrote it.

        It has its own parameters, state, training mode and backward pass, whatever `learn` says.
        The layer of a gate turns a last axis of 2n into n.
        """
        sigma = as_written(self.name, self.fn)
        return Gate(sigma) if self.gate else sigma

    @cached_property
    def frozen(self) -> Callable[..., Any]:
        """`fn` as one fixed function: a module is in eval mode, with no gradients of its own."""
        return frozen(self.name, self.fn)

    @cached_property
    def _ready(self) -> Callable[..., Any]:
        """`frozen`, adapted to take a tensor of any shape.

        It is made on first use and not at registration, since making it calls the plugin's code,
        which may hang or crash.
        """
        return runnable(self.name, self.frozen)

    def module(self, dtype: torch.dtype, device: torch.device | str = "cpu") -> nn.Module:
        """The function as a module of its own. It may overwrite its input."""
        if isinstance(self._ready, nn.Module):
            return copied(self._ready).to(device, dtype)
        return Elementwise(self._ready)

    def function(self, dtype: torch.dtype, device: torch.device | str = "cpu") -> Function:
        """The function with nothing around it, for inner loops. It may overwrite its input."""
        if not (isinstance(self._ready, nn.Module) and self._has_tensors):
            return self._ready
        if (dtype, str(device)) not in self._copies:
            self._copies[dtype, str(device)] = self.module(dtype, device)
        return self._copies[dtype, str(device)]

    @cached_property
    def _copies(self) -> dict[tuple[torch.dtype, str], nn.Module]:
        """The module in each dtype and on each device that `function` was asked for."""
        return {}

    @cached_property
    def _has_tensors(self) -> bool:
        """Whether it has parameters or buffers, and so needs a copy for each dtype and device."""
        module = self.module(torch.float64)
        return bool([*module.parameters(), *module.buffers()])

    def __call__(self, z: torch.Tensor) -> torch.Tensor:
        """σ(z), leaving `z` as it is, or an error that names this activation."""
        try:
            result = self.function(z.dtype, z.device)(z.clone())
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"activation {self.name!r} raised {describe(error)}") from error
        if not isinstance(result, torch.Tensor):
            raise InputError(
                f"activation {self.name!r} returned a {type(result).__name__}, not a torch tensor"
            )
        if (result.shape, result.dtype) != (z.shape, z.dtype):
            halved = 2 * result.numel() == z.numel()
            advice = f". It looks like a gate: {GATE_ADVICE}" if halved else ""
            raise InputError(
                f"activation {self.name!r} turned {z.dtype} of shape {tuple(z.shape)} into "
                f"{result.dtype} of shape {tuple(result.shape)}; it must keep both{advice}"
            )
        return result
