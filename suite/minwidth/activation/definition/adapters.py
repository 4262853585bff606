"""From an activation as its author wrote it to a function of a tensor of any shape."""

import copy
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import nn

from minwidth.activation.definition.chain import Function
from minwidth.activation.definition.portable import portable, script_bytes, script_from
from minwidth.errors import InputError, describe

#: A function needs no wrapper if it accepts each of these shapes and returns the same shape.
_SHAPES = ((30,), (2, 15), (5, 3, 2))


class Elementwise(nn.Module):
    """A plain function as a module."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return self.function(z)

    def extra_repr(self) -> str:
        return getattr(self.function, "__name__", "")


class Gate(nn.Module):
    """σ(a)·b, where a and b are the two halves of the last axis."""

    def __init__(self, sigma: nn.Module) -> None:
        super().__init__()
        self.sigma = sigma

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        a, b = halves(z)
        product: torch.Tensor = self.sigma(a) * b
        return product


def halves(z: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The inputs of a gate. They are slices, since σ may work in place and `chunk` forbids that."""
    if z.ndim == 0 or z.shape[-1] % 2:
        raise InputError(f"a gate needs a last axis of even length, not the shape {tuple(z.shape)}")
    half = z.shape[-1] // 2
    return z[..., :half], z[..., half:]


class OneChannel(nn.Module):
    """Wraps a module that needs inputs of shape (batch, channels, 1, ...), so that it takes any.

    Each element becomes a sample of the batch, repeated in every channel. The first channel is the
    result.
    """

    def __init__(self, inner: nn.Module, channels: int, rank: int) -> None:
        super().__init__()
        self.inner, self.channels, self.rank = inner, channels, rank

    def every_channel(self, z: torch.Tensor) -> torch.Tensor:
        wide = z.reshape(-1, 1).repeat(1, self.channels)
        outputs = self.inner(wide.reshape(*wide.shape, *[1] * (self.rank - 2)))
        return torch.as_tensor(outputs).reshape(wide.shape)

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return self.every_channel(z)[:, 0].reshape(z.shape)


@contextmanager
def seeded(seed: int = 0, device: str = "cpu") -> Iterator[None]:
    """Seed torch, so that random numbers repeat, and then restore its generators."""
    global _drawn
    kind, before = torch.device(device).type, _drawn
    with torch.random.fork_rng([] if kind == "cpu" else [device], device_type=kind):
        torch.default_generator.manual_seed(seed)
        if kind != "cpu":  # `manual_seed` would seed the current device, and not the one named
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(kind).set_rng_state(state, device)
        _drawn = None, 0
        try:
            yield
        finally:
            _drawn = before


#: Where torch's generator stood when the last layer was made, and how many were made there.
_drawn: tuple[Any, int] = None, 0


@contextmanager
def _own_draws() -> Iterator[None]:
    """Give a layer random numbers of its own, and leave torch's generator where it was.

    So the rest of a model gets the same numbers whichever activation it has. The layer's numbers
    follow from the generator's state, and from how many layers were made since it last moved.
    """
    global _drawn
    position = torch.get_rng_state().numpy().tobytes(), _last_seeding()
    count = _drawn[1] if _drawn[0] == position else 0
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(torch.randint(2**62, (), device="cpu")) + count)
        yield
    _drawn = position, count + 1


def _last_seeding() -> list[Any]:
    """Something that each `torch.manual_seed` changes, even if it is given the same seed again.

    The generator's state cannot tell, but each kind of GPU that is not in use keeps the request.
    """
    queues = (getattr(kind, "_lazy_seed_tracker", None) for kind in (torch.cuda, torch.xpu))
    return [getattr(queue, "manual_seed_all_cb", None) for queue in queues]


def copied(module: nn.Module) -> nn.Module:
    """A deep copy that shares any TorchScript functions, since those cannot be copied."""
    held = (value for part in module.modules() for value in vars(part).values())
    return copy.deepcopy(module, {id(v): v for v in held if isinstance(v, torch.ScriptFunction)})


@contextmanager
def _making(name: str, fn: Any) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"activation {name!r}: cannot make a module of {fn!r} ({describe(error)}); "
            "pass an instance or a function"
        ) from error


def snapshot(name: str, fn: Any) -> Any:
    """`fn` as it is now. A module is copied, so that neither we nor its owner disturb the other."""
    with _making(name, fn):
        if isinstance(fn, torch.ScriptFunction):
            return script_from(script_bytes(fn))
        return copied(fn) if isinstance(fn, nn.Module) else fn


def _instance(name: str, fn: Any) -> Any:
    """A new module or function from `fn`, without calling it on any tensor yet."""
    if not isinstance(fn, type):
        return snapshot(name, fn)
    if issubclass(fn, torch.autograd.Function):
        return fn.apply
    with _making(name, fn):
        _require_no_arguments(name, fn)
        return fn()


def frozen(name: str, fn: Any) -> Callable[..., Any]:
    """`fn` as one fixed function: a module is in eval mode, and has its gradients turned off."""
    with seeded():
        made = _instance(name, fn)
    return _without_gradients(made.eval()) if isinstance(made, nn.Module) else made


def as_written(name: str, fn: Any) -> nn.Module:
    """`fn` as a new module. Making it leaves torch's generator where it was."""
    with _own_draws():
        made = _instance(name, fn)
    return portable(made if isinstance(made, nn.Module) else Elementwise(made))


def _require_no_arguments(name: str, kind: type) -> None:
    needed = [
        f"{each.name}=..."
        for each in inspect.signature(kind).parameters.values()
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if needed:
        raise InputError(
            f"activation {name!r}: the class {kind.__name__} needs arguments; "
            f"pass an instance, {kind.__name__}({', '.join(needed)})"
        )


def _without_gradients(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        parameter.requires_grad = False
    return module


def runnable(name: str, fn: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, adapted to take any shape: lazy parameters are created, and a channel axis is added.

    If no shape suits it, `fn` is returned as it is, so that calling it raises its own error.
    """
    module = fn if isinstance(fn, nn.Module) else Elementwise(fn)
    if lazy := any(map(nn.parameter.is_lazy, module.parameters())):
        module = _materialised(module)
    if _keeps_shapes(module):
        return module if lazy else fn
    # A module does not say how many channels it wants, so try each size that its parameters have.
    sizes = (size for t in module.parameters() if not nn.parameter.is_lazy(t) for size in t.shape)
    for channels in sorted({1, *sizes}):
        for rank in (2, 3, 4):
            if _keeps_shapes(wrapped := OneChannel(module, channels, rank)):
                _require_equal_channels(name, wrapped)
                return wrapped
    return fn


def _materialised(module: nn.Module) -> nn.Module:
    """A copy whose lazy parameters were created by a first call; the module itself if all fail."""
    for rank in (2, 3, 4):
        with suppress(Exception), seeded():
            trial = copied(module)
            trial(torch.linspace(-1, 1, 8).reshape(8, *[1] * (rank - 1)))
            return _without_gradients(trial)
    return module


def _keeps_shapes(module: nn.Module) -> bool:
    with suppress(Exception), torch.no_grad():
        exact = copied(module).double()
        inputs = (torch.linspace(-2, 2, 30).double().reshape(shape) for shape in _SHAPES)
        return all(exact(z).shape == z.shape for z in inputs)
    return False


def _require_equal_channels(name: str, wrapped: OneChannel) -> None:
    with torch.no_grad():
        exact = OneChannel(copied(wrapped.inner).double(), wrapped.channels, wrapped.rank)
        values = exact.every_channel(torch.linspace(-4, 4, 33).double())
    if not torch.allclose(values, values[:, :1], equal_nan=True):
        raise InputError(
            f"activation {name!r} has different parameters for each of its {wrapped.channels} "
            "channels, and a network here has one function; make it with a single channel"
        )
