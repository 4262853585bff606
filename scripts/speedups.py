"""How often a speed-up's interval holds the truth, on made-up runs whose speed-up is known.

The loss falls as a power of the steps, about as the bundled language model's does. A seed shifts
both sides alike, and each run has noise of its own. It writes results/validation/speedups.csv.
Run: python scripts/speedups.py
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from publishing import publish

from minwidth.plugins.scale import LossScale
from minwidth.scoring.leads import ALPHA, Runs
from minwidth.scoring.speedup import Climb, on_rung

LADDERS = 2000
SCALE = LossScale("loss", "", "lower", worst=None, rounding=0)


def losses_and_seconds(rng, speedup, steps, seeds=5, noise=0.01, power=-0.3, slowness=1.1):
    """Each as an array of the two sides by rungs by seeds."""
    efforts = np.multiply.outer([1, speedup], steps)[..., None]
    shape = 2, len(steps), seeds
    losses = 1 + 7 * efforts**power + rng.normal(0, 0.02, seeds) + rng.normal(0, noise, shape)
    seconds = np.multiply.outer([1, slowness], steps)[..., None] * rng.lognormal(-4, 0.05, shape)
    return losses, seconds


def made_up(rng, speedup: float, steps: Sequence[int], **more) -> pd.DataFrame:
    """The same runs as a frame for `mw.scoreboard`."""
    losses, seconds = losses_and_seconds(rng, speedup, steps, **more)
    index = pd.MultiIndex.from_product([["gelu", "mine"], steps, range(losses.shape[2])])
    frame = index.to_frame(index=False, name=["activation", "steps", "seed"])
    return frame.assign(loss=losses.ravel(), seconds=seconds.ravel())


def coverage(speedup: float, steps: Sequence[int], count: int = LADDERS, **more) -> pd.DataFrame:
    """A line for each rung, over the ladders that give a speed-up there."""
    rng, lines = np.random.default_rng(0), []
    names = [on_rung(name, k) for name in ("gelu", "mine") for k in range(len(steps))]
    for _ in range(count):
        losses, seconds = losses_and_seconds(rng, speedup, steps, slowness=1.1, **more)
        merits = dict(zip(names, -losses.reshape(len(names), -1), strict=True))
        times = dict(zip(names, np.log(seconds).reshape(len(names), -1), strict=True))
        climb = Climb(Runs(SCALE, merits), steps, times)
        lines += [
            {"rung": s, **climb.speedup("mine", "gelu", k, ALPHA)} for k, s in enumerate(steps)
        ]
    found = pd.DataFrame(lines).dropna(subset="speedup")
    low, high = found["speedup_low"], found["speedup_high"]
    truth = speedup / 1.1
    in_time = (found["time_speedup_low"] <= truth) & (truth <= found["time_speedup_high"])
    rungs = found["rung"]
    return pd.DataFrame(
        {
            "given, %": 100 * rungs.value_counts() / count,
            "covered, %": 100 * ((low <= speedup) & (speedup <= high)).groupby(rungs).mean(),
            "in time, %": 100 * in_time.groupby(rungs).mean(),
            "high over low": (high / low).groupby(rungs).median(),
        }
    )


if __name__ == "__main__":
    three = [500, 2000, 8000]
    cases = {
        "1.2 times": coverage(1.2, three),
        "0.8 times": coverage(0.8, three),
        "2 times": coverage(2, three),
        "1.2 times, three times the noise": coverage(1.2, three, noise=0.03),
        "1.2 times, two rungs": coverage(1.2, three[:2]),
    }
    table = pd.concat(cases, names=["case", "steps"]).round(2)
    publish(table, "validation/speedups")
    print(table.to_string())
