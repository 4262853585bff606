"""The state of torch that our own work needs, whatever its caller has set."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  loads scipy's BLAS, so that the controller finds it
import torch
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def plain_defaults() -> Iterator[None]:
    """New tensors are on the CPU, and autocast is off. It serves as a decorator too."""
    with ExitStack() as stack:
        if torch.get_default_device().type != "cpu":  # a device's context slows every operation
            stack.enter_context(torch.device("cpu"))
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Plain defaults, and one thread for torch and BLAS: more would change a sum's last bits."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with plain_defaults(), _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
