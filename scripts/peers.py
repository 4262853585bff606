"""The fused engine against `to_sequential()` and JAX, for every activation with an emulation.

Needs the extra `jax`, Linux and two cores. It writes results/peers.csv.
Run it on a quiet machine: python scripts/peers.py
"""

import os
import time
from collections.abc import Callable
from functools import partial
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

BATCH, LARGE_BATCH = 4096, 2**17
#: A quick pass is timed more often than a slow one, since one interruption spoils more of it.
ROUNDS, FUSED_ROUNDS = 2, 20
JAX_FUNCTIONS = {
    **{name: getattr(jax.nn, name) for name in ("relu", "relu6", "elu", "celu", "selu")},
    **{name: getattr(jax.nn, name) for name in ("softplus", "squareplus", "silu", "mish")},
    "hardtanh": jax.nn.hard_tanh,
    "hardsigmoid": jax.nn.hard_sigmoid,
    "hardswish": jax.nn.hard_swish,
    "softshrink": lambda z: z - z.clip(-0.5, 0.5),
    "logsigmoid": jax.nn.log_sigmoid,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "quick_gelu": lambda z: z * jax.nn.sigmoid(1.702 * z),
    "telu": lambda z: z * jax.numpy.tanh(jax.numpy.exp(z)),
    "leaky_relu": jax.nn.leaky_relu,
    "leaky_relu_0.2": partial(jax.nn.leaky_relu, negative_slope=0.2),
    "prelu": partial(jax.nn.leaky_relu, negative_slope=0.25),
    "rrelu": partial(jax.nn.leaky_relu, negative_slope=11 / 48),
    "abs": abs,
}


def best_times(runs: dict[Any, Callable[[], object]], rounds: int = ROUNDS) -> pd.Series:
    """The least time of each. They take turns of two calls, so that drift hits them alike."""
    times: dict[Any, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name in sorted([*runs, *runs]):
            start = time.perf_counter()
            runs[name]()
            times[name].append(time.perf_counter() - start)
    return pd.Series({name: min(each) for name, each in times.items()})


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


def peers(net: mw.Network, x: torch.Tensor) -> dict[str, float]:
    """The seconds of a pass. JAX has the best of its ways."""
    engines = {"nn.Sequential": net.to_sequential(), "torch engine": partial(net, engine="torch")}
    scans = jax_scans(net, x)
    times = best_times({name: partial(each, x) for name, each in engines.items()} | scans)
    return {**times[list(engines)], "JAX": times[list(scans)].min()}


def one_thread_over_two(net: mw.Network, x: torch.Tensor) -> float:
    def on(threads: int) -> None:
        torch.set_num_threads(threads)
        net(x)

    times = best_times({threads: partial(on, threads) for threads in (1, 2)})
    return times[1] / times[2]


if __name__ == "__main__":
    torch.set_num_threads(1)
    large = torch.rand(LARGE_BATCH, 2, generator=torch.Generator().manual_seed(0)).double()
    x = large[:BATCH].clone()
    nets = {name: mw.construct("franke", name, 1e-2) for name in JAX_FUNCTIONS}
    table = pd.DataFrame({name: peers(net, x) for name, net in nets.items()}).T
    fused = {name: partial(net, x, "fused") for name, net in nets.items()}
    table["fused engine"] = best_times(fused, FUSED_ROUNDS)
    depths = pd.Series({name: net.depth for name, net in nets.items()})
    table = table.div(depths, axis=0) * 1e9 / BATCH
    table["over relu"] = table["fused engine"] / table["fused engine"]["relu"]
    table["JAX over fused"] = table["JAX"] / table["fused engine"]

    os.sched_setaffinity(0, CORES[:2])  # last, as the engine's threads then keep both cores
    scaling = {name: one_thread_over_two(net, large) for name, net in nets.items()}
    table = table.assign(**{"one thread over two": pd.Series(scaling), "depth": depths})
    publish(table.rename_axis("activation"), "peers", float_format="%.3g")
    print(table.round(3).to_string())
