"""The fused engine against `to_sequential()` and JAX.

Needs the extra `jax`, Linux and two cores. It writes results/peers.csv.
Run it on a quiet machine: python scripts/peers.py
"""

import os
import time
from collections.abc import Callable
from typing import Any

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["JAX_ENABLE_X64"] = "1"
CORES = sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, CORES[:1])  # JAX sizes its thread pool by this

import jax  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import torch  # noqa: E402
from publishing import publish  # noqa: E402

import minwidth as mw  # noqa: E402

BATCH, LARGE_BATCH, ROUNDS = 4096, 2**17, 6
JAX_FUNCTIONS = {
    "relu": jax.nn.relu,
    "gelu": lambda z: jax.nn.gelu(z, approximate=False),
    "mish": jax.nn.mish,
}


def best_times(**runs: Callable[[], object]) -> dict[str, float]:
    """The least time of each. They take turns of two calls, so that drift hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name in sorted([*runs, *runs]):
            start = time.perf_counter()
            runs[name]()
            times[name].append(time.perf_counter() - start)
    return {name: min(each) for name, each in times.items()}


def jax_scans(net: mw.Network, x: torch.Tensor) -> dict[str, Callable[[], Any]]:
    """`lax.scan` over the layers, in each way that we found to write the step."""
    sigma = JAX_FUNCTIONS[net.activation.name]
    weights, biases = jax.numpy.asarray(net.weights.numpy()), jax.numpy.asarray(net.biases.numpy())
    steps = {
        "rows": (lambda h, w, b: h @ w.T + b, x.numpy()),
        "columns": (lambda h, w, b: w @ h + b[:, None], x.numpy().T),
        "spelt out": (lambda h, w, b: w[:, :1] * h[0] + w[:, 1:] * h[1] + b[:, None], x.numpy().T),
    }

    def compiled(affine: Callable[..., Any], inputs: Any) -> Callable[[], Any]:
        @jax.jit
        def run(h: Any, ws: Any, bs: Any) -> Any:
            h, _ = jax.lax.scan(
                lambda h, map: (sigma(affine(h, *map)), None), h, (ws[:-1], bs[:-1])
            )
            return affine(h, ws[-1], bs[-1])

        start = jax.numpy.asarray(inputs)
        result = np.asarray(run(start, weights, biases))
        output = result[:, 0] if len(result) == len(x) else result[0]
        np.testing.assert_allclose(output, net(x)[:, 0], atol=1e-5)
        return lambda: run(start, weights, biases).block_until_ready()

    return {name: compiled(*step) for name, step in steps.items()}


def measure(name: str) -> dict[str, float]:
    net = mw.construct("franke", name, 1e-2)
    large = torch.rand(LARGE_BATCH, 2, generator=torch.Generator().manual_seed(0)).double()
    x, plain = large[:BATCH].clone(), net.to_sequential()
    scans = jax_scans(net, x)
    times = best_times(
        fused=lambda: net(x, "fused"),
        torch=lambda: net(x, "torch"),
        plain=lambda: plain(x),
        construct=lambda: mw.construct("franke", name, 1e-2),
        **scans,
    )
    ns = {key: seconds * 1e9 / BATCH / net.depth for key, seconds in times.items()}
    best_scan = min(ns[key] for key in scans)

    def on(threads: int) -> None:
        torch.set_num_threads(threads)
        net(large)

    os.sched_setaffinity(0, CORES[:2])
    scaling = best_times(two=lambda: on(2), one=lambda: on(1))
    os.sched_setaffinity(0, CORES[:1])
    torch.set_num_threads(1)  # the fused engine's threads keep both cores, and would flatter it
    return {
        "nn.Sequential": ns["plain"],
        "torch engine": ns["torch"],
        "JAX": best_scan,
        "fused engine": ns["fused"],
        "JAX over fused": best_scan / ns["fused"],
        "one thread over two": scaling["one"] / scaling["two"],
        "seconds to construct": times["construct"],
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    table = pd.DataFrame({name: measure(name) for name in JAX_FUNCTIONS}).rename_axis("figure")
    publish(table, "peers", float_format="%.3g")
    print(table.round(3))
