"""Steps a second of the compiled trainer, beside a jitted JAX loop and torch, on one core.

Each trains the networks of `wide` on a function of two inputs: width 32, depth 3, GELU, batches of
64 and 400 Adam steps under cosine decay, from the same start. The rounds are interleaved, and each
trainer's best counts. It needs a quiet Linux machine, and writes results/trainers.csv.
Run: python scripts/trainers.py
"""

import math
import os
import time
from functools import partial

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pandas as pd
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from publishing import publish
from torch import nn

import minwidth as mw
from minwidth.activation.standard.standard_form import AS_TYPED
from minwidth.methods.trained.architecture import Architecture
from minwidth.methods.trained.compiled import CompiledTrainer, table_for_training
from minwidth.methods.trained.descent import Trainer, trainable
from minwidth.methods.trained.instructions import LANES
from minwidth.methods.trained.start import initial
from minwidth.network.engines.vectors import Vectors

STEPS, BATCH, RATE, ROUNDS = 400, 64, 0.02, 5
X = np.random.default_rng(0).uniform(-1, 1, (2048, 2)).astype("float32")
Y = 2 * np.sin(4 * X[:, :1]) * X[:, 1:]
SHAPES = Architecture(32, 3).shapes(2, 1)
START = [affine.astype("float32") for affine in initial(SHAPES, "torch", 0, np.tanh, X.T)]
GELU = mw.activations()["gelu"]
TRAINER = Trainer(trainable(GELU, AS_TYPED, torch.float32, "cpu"), Architecture(32, 3), STEPS)
#: The multiply-adds of a step: each map forward and for its gradient, and all but the first back.
MULTIPLY_ADDS = BATCH * (3 * sum(rows * columns for rows, columns in SHAPES) - math.prod(SHAPES[0]))
#: Independent sums in the loop that finds the core's peak: more than its pipelines hold.
CHAINS = 12


def error_of(maps) -> float:
    h = torch.tensor(X)
    for k, affine in enumerate(torch.tensor(np.asarray(each)) for each in maps):
        h = (nn.functional.gelu(h) if k else h) @ affine[:, :-1].T + affine[:, -1]
    return float(np.sqrt(np.mean((h.numpy() - Y) ** 2)) / Y.std())


def compiled(models: int):
    trainer = CompiledTrainer(TRAINER, table_for_training(GELU, AS_TYPED, TRAINER), SHAPES)
    return [trainer.descend(START, RATE, X, Y) for _ in range(models)][-1]


def batched_torch(models: int):
    parts = [torch.tensor(p).expand(models, -1, -1) for m in START for p in (m[:, :-1], m[:, -1:])]
    x, y = (torch.tensor(each.T).expand(models, -1, -1) for each in (X, Y))
    *parts, _ = TRAINER.descend([*parts, torch.empty(models, 0)], [RATE] * models, x, y)
    return [np.hstack([w[0], b[0]]) for w, b in zip(parts[::2], parts[1::2], strict=True)]


def torch_loop(_: int):
    linears = [nn.Linear(columns, rows) for rows, columns in SHAPES]
    for linear, affine in zip(linears, map(torch.tensor, START), strict=True):
        linear.load_state_dict({"weight": affine[:, :-1], "bias": affine[:, -1]})
    model = nn.Sequential(*(part for linear in linears for part in (linear, nn.GELU())))[:-1]
    optimiser = torch.optim.Adam(model.parameters(), RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    x, y = (torch.tensor(each).split(BATCH) for each in (X, Y))
    for step in range(STEPS):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(x[step % len(x)]), y[step % len(y)]).backward()
        optimiser.step()
        schedule.step()
    return [torch.column_stack([each.weight, each.bias]).detach() for each in linears]


def jax_loss(layers, x, y):
    for weight, bias in layers[:-1]:
        x = jax.nn.gelu(x @ weight + bias, approximate=False)
    return jnp.mean((x @ layers[-1][0] + layers[-1][1] - y) ** 2)


def jax_training(layers, x, y):
    def step(state, k):
        layers, mean, square = state
        slopes = jax.grad(jax_loss)(layers, x[k % len(x)], y[k % len(y)])
        mean = jax.tree.map(lambda m, g: m + 0.1 * (g - m), mean, slopes)
        square = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), square, slopes)
        size = RATE * (1 + jnp.cos(jnp.pi * k / STEPS)) / 2 / (1 - 0.9 ** (k + 1))
        bias = 1 - 0.999 ** (k + 1)
        layers = jax.tree.map(
            lambda w, m, v: w - size * m / (jnp.sqrt(v / bias) + 1e-8), layers, mean, square
        )
        return (layers, mean, square), None

    zeros = jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.scan(step, (layers, zeros, zeros), jnp.arange(STEPS))[0][0]


JAX_ONE, JAX_MANY = jax.jit(jax_training), jax.jit(jax.vmap(jax_training, (0, None, None)))


def jax_loop(models: int):
    layers = [(affine[:, :-1].T, affine[:, -1]) for affine in START]
    x, y = (each.reshape(-1, BATCH, each.shape[1]) for each in (X, Y))
    if models == 1:
        layers = JAX_ONE(layers, x, y)
    else:
        many = JAX_MANY(jax.tree.map(lambda each: np.stack([each] * models), layers), x, y)
        layers = jax.tree.map(lambda each: np.asarray(each)[0], many)
    return [np.column_stack([np.asarray(weight).T, bias]) for weight, bias in layers]


@intrinsic
def multiply_adds(_, count, factor):
    def emit(context, builder, signature, arguments):
        vectors = Vectors(builder, ir.FloatType(), LANES)
        factors = vectors.broadcast(cgutils.alloca_once_value(builder, arguments[1]))
        sums = [cgutils.alloca_once_value(builder, vectors.constant(k)) for k in range(CHAINS)]
        with cgutils.for_range(builder, arguments[0]):
            for total in sums:
                builder.store(vectors.multiply_add(builder.load(total), factors, factors), total)
        total = vectors.zero
        for each in sums:
            total = builder.fadd(total, builder.load(each))
        answer = ir.FloatType()(0)
        for lane in range(LANES):  # every lane is used, so that none is optimised away
            answer = builder.fadd(answer, builder.extract_element(total, cgutils.int32_t(lane)))
        return answer

    return numba.float32(numba.int64, numba.float32), emit


def seconds(work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_multiply_adds(count: int = 10**7) -> float:
    """A second's worth, in a loop that does nothing else."""
    loop = partial(numba.njit(lambda n, factor: multiply_adds(n, factor)), count, np.float32(0.5))
    return count * CHAINS * LANES / min(seconds(loop) for _ in range(ROUNDS))


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX starts its threads on first use
    torch.set_num_threads(1)
    trainers = {
        ("compiled", 48): compiled,
        **{("JAX, jit over lax.scan", models): jax_loop for models in (1, 8, 48)},
        ("batched torch", 48): batched_torch,
        ("a loop over nn.Sequential", 1): torch_loop,
    }
    table = pd.DataFrame({"error": {key: error_of(f(key[1])) for key, f in trainers.items()}})
    rounds = [
        {key: key[1] * STEPS / seconds(partial(f, key[1])) for key, f in trainers.items()}
        for _ in range(ROUNDS)
    ]
    table["steps a second"] = pd.Series(
        {key: max(each[key] for each in rounds) for key in trainers}
    )
    table["share of peak"] = table["steps a second"] * MULTIPLY_ADDS / peak_multiply_adds()
    table = table.rename_axis(["trainer", "models"])
    table = table.round({"error": 4, "steps a second": -2, "share of peak": 3})
    publish(table, "trainers")
    print(table)
