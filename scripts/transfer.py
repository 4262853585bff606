"""Whether each setting orders activations as three published comparisons in large networks do.

It gives Spearman's ρ with each, beside that of mere closeness to GELU's curve. It takes the leads
that the leaderboards have, and scores the rest on the same problems. It resumes from .cases, and
writes transfer.csv and the leads behind it to results/validation.
Run: python scripts/transfer.py [WORKERS]
"""

import math
import sys
import warnings

import numpy as np
import pandas as pd
import torch
from leaderboard import CASES, OUT
from publishing import publish
from scipy.special import ndtri
from torch.nn import functional

import minwidth as mw
from minwidth_activations.gates import minwidth_activations as gates

#: Mean accuracy in % of 23 runs of SqueezeNet on CIFAR-10, from the README of Diganta Misra's
#: repository digantamisra98/Mish. Its PReLU learns, and its CELU is ELU, so both are left out.
CIFAR = {
    **{"eswish": 87.49, "mish": 87.48, "gelu": 87.37, "silu": 87.32, "rrelu": 86.87},
    **{"leaky_relu_0.3": 86.85, "relu6": 86.75, "relu": 86.66, "elu": 86.41, "selu": 83.91},
    **{"tanh": 83.15, "softplus": 83.00, "hardtanh": 82.78, "softsign": 82.66},
    **{"softshrink": 82.35, "tanhshrink": 82.35, "logsigmoid": 81.98, "hardshrink": 75.03},
    "sigmoid": 74.82,
}
#: Mean early loss of five runs of T5 with 223M parameters on C4, after Narang et al., EMNLP 2021
#: (arXiv 2102.11972). These come from a transcription of the paper's table.
T5_LOSS = {
    **{"swiglu": 2.127, "geglu": 2.130, "reglu": 2.145, "bilinear": 2.149, "glu": 2.174},
    **{"gelu": 2.179, "relu": 2.182, "silu": 2.186, "softplus": 2.207, "elu": 2.270},
    **{"sigmoid": 2.291, "selu": 2.315},
}
#: Bits a byte of a GPT with 9 layers of width 512 after 500 steps, with one seed. These are the run
#: summaries in the folder `results` of the repository vukrosic/parameter-golf on GitHub.
GPT_BITS = {
    **{"relu": 1.5007, "gelu": 1.4934, "silu": 1.4908, "2 relu": 1.5022, "relu^1.5": 1.4854},
    **{"relu2": 1.4807, "silu²": 1.4833, "relu(gelu)²": 1.4809, "relu(silu)²": 1.4855},
    **{"leaky_0.01²": 1.4809, "leaky_0.1²": 1.4781, "leaky_0.3²": 1.4746, "leaky_0.5²": 1.4724},
    **{"leaky_0.7²": 1.4717, "z²": 1.4712, "softplus²": 1.4788, "softplus_10²": 1.4779},
    **{"softplus_50²": 1.4808, "centred_softplus²": 1.4803, "elu²": 1.4778, "celu²": 1.4792},
    **{"selu²": 1.4718, "hardshrink_0.5²": 1.4707, "hardshrink_0.2²": 1.4702},
    **{"softshrink_0.5²": 1.4737, "relu(z+0.5)²": 1.4821, "relu(z-0.5)²": 1.4853},
    "threshold_0.5²": 1.4834,
}
#: The functions whose squares that table holds.
_SQUARED = {
    "silu": functional.silu,
    "relu(gelu)": lambda z: functional.gelu(z).relu(),
    "relu(silu)": lambda z: functional.silu(z).relu(),
    **{f"leaky_{s}": torch.nn.LeakyReLU(s) for s in (0.01, 0.1, 0.3, 0.5, 0.7)},
    "z": lambda z: z,
    "softplus": functional.softplus,
    **{f"softplus_{beta}": torch.nn.Softplus(beta) for beta in (10, 50)},
    "centred_softplus": lambda z: functional.softplus(z) - math.log(2),
    **{"elu": functional.elu, "celu": functional.celu, "selu": functional.selu},
    **{f"hardshrink_{size}": torch.nn.Hardshrink(size) for size in (0.5, 0.2)},
    "softshrink_0.5": functional.softshrink,
    "relu(z+0.5)": lambda z: (z + 0.5).relu(),
    "relu(z-0.5)": lambda z: (z - 0.5).relu(),
    "threshold_0.5": torch.nn.Threshold(0.5, 0),
}
NOT_BUNDLED = [
    *(mw.Activation(f"{k}²", lambda z, f=f: f(z).square()) for k, f in _SQUARED.items()),
    mw.Activation("2 relu", lambda z: 2 * z.relu()),
    mw.Activation("relu^1.5", lambda z: z.relu() ** 1.5),
    mw.Activation("eswish", lambda z: 1.75 * functional.silu(z)),
    mw.Activation("leaky_relu_0.3", torch.nn.LeakyReLU(0.3)),
    mw.Activation("tanhshrink", functional.tanhshrink),
    mw.Activation("hardshrink", functional.hardshrink),
    mw.gated(mw.Activation("identity", lambda z: z + 0), "bilinear"),
    mw.gated("sigmoid", "glu"),
]
CLOSENESS = "closeness to GELU"


def closeness(activation: mw.Activation, gelu: mw.Activation) -> float:
    """Minus the mean squared distance from GELU under N(0, 1). A gate has no curve."""
    if activation.gate:
        return math.nan
    z = torch.tensor(ndtri((np.arange(100_000) + 0.5) / 100_000))
    return -float((activation(z) - gelu(z)).square().mean())


def predictions(workers: int | None) -> pd.DataFrame:
    """Each activation's lead over GELU in each setting that takes it, and its closeness."""
    known = mw.activations() | {each.name: each for each in [*gates(), *NOT_BUNDLED]}
    names = CIFAR | T5_LOSS | GPT_BITS
    named = {name: known[name] for name in names}
    table = {}
    for setting in ("classify", "residual", "narrow", "wide", "signals"):
        takes_gates = setting != "narrow"
        published = mw.scoreboard(mw.load_results(OUT / setting))
        lacking = [each for name, each in named.items() if name not in published.index]
        board = mw.score(
            [each for each in lacking if takes_gates or not each.gate],
            setting=setting,
            problems=published.attrs["problems"],
            out=CASES / setting,
            workers=workers,
            progress=True,
        )
        assert board["delta"].notna().all(), board["reason"]
        assert board.attrs["problems_digest"] == published.attrs["problems_digest"]
        table[setting] = pd.concat([published["delta"], board["delta"].drop("gelu")])
    table[CLOSENESS] = {name: closeness(each, named["gelu"]) for name, each in named.items()}
    return pd.DataFrame(table).loc[list(named)].rename_axis("activation")


def correlation(predicted: pd.Series, published: pd.Series) -> dict[str, float]:
    """ρ, and a 95% interval over activations from Fisher's z with variance (1 + ρ²/2)/(n − 3)."""
    rho, count = predicted.corr(published, method="spearman"), len(published)
    half = 1.96 * math.sqrt((1 + rho**2 / 2) / (count - 3))
    with np.errstate(divide="ignore"):
        low, high = np.tanh(np.arctanh(rho) + np.array([-half, half]))
    return {"activations": count, "rho": rho, "low": low, "high": high}


def correlations(predicted: pd.DataFrame) -> pd.DataFrame:
    """A predictor is held only against a table of which it knows every activation."""
    t5 = -pd.Series(T5_LOSS)
    tables = {
        "CIFAR-10": pd.Series(CIFAR),
        "T5": t5,
        "T5 without gates": t5[predicted[CLOSENESS].notna()],
        "GPT": -pd.Series(GPT_BITS),
    }
    return pd.DataFrame(
        {"predictor": name, "table": title, **correlation(column[table.index], table)}
        for name, column in predicted.items()
        for title, table in tables.items()
        if column[table.index].notna().all()
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*shifted copy")
    leads = predictions(int(sys.argv[1]) if sys.argv[1:] else None)
    publish(leads.round(4), "validation/transfer_leads")
    found = correlations(leads).round(3)
    publish(found, "validation/transfer", index=False)
    print(found)
