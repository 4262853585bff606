"""How often a study is right, on simulated digits whose truth is known.

Problems take their strata, a family at a shape, in turn. Each stratum has the baseline's digits
and the mean difference that were published for it, and its noise is resampled from the published
differences, so it has their skew and their tails. A fit that fails loses all its digits. It writes
results/validation/simulation.csv. Run: python scripts/simulation.py
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from publishing import publish

import minwidth as mw
from minwidth.plugins.catalogue import Catalogue
from minwidth.scoring.leads import Runs
from minwidth.scoring.pools import STRATUM
from minwidth.studies.procedure import Sizes, confirm, race

ROOT = Path(__file__).parents[1]
#: The studies behind each figure. A training function's rates lie close to their limits, and are
#: quick to simulate, so they get more.
STUDIES, OF_A_FUNCTION = 1000, 10_000
#: For each setting, the activation whose difference from GELU is resampled.
NOISES = {
    "classify": "relu",
    "residual": "silu",
    "narrow": "relu",
    "wide": "tanh",
    "signals": "sin",
}
#: The shares of a candidate's fits that fail.
FAILURE_RATES = 0.005, 0.015, 0.03
#: A stratum with fewer published problems than this borrows the noise of all strata.
FEWEST = 6


@dataclass(frozen=True)
class World:
    """For each stratum: the baseline's digits, a candidate's extra lead there, and its noise.

    `offsets` have mean 0, and so has each of `noises`. Unless it `has_worst`, a failure has no
    value, and the truth is the lead of the runs that do not fail.
    """

    levels: np.ndarray
    offsets: np.ndarray
    noises: Sequence[np.ndarray]
    failure_rate: float = 0.0
    has_worst: bool = True

    def digits(self, lead: float | None, strata: np.ndarray, rng: np.random.Generator):
        """A candidate's digits, whose true mean is `lead` over the baseline's; for None, those."""
        if lead is None:
            return self.levels[strata]
        sizes = np.array([len(noise) for noise in self.noises])
        starts = np.cumsum(sizes) - sizes
        noise = np.concatenate(self.noises)[starts[strata] + rng.integers(sizes[strata])]
        unless_failed = (self.levels + self.offsets + lead)[strata]
        if self.has_worst:
            unless_failed /= 1 - self.failure_rate
        return np.where(rng.random(len(strata)) < self.failure_rate, -np.inf, unless_failed + noise)


def plain_world(deviation: float = 0.1, level: float = 2.0, has_worst: bool = True) -> World:
    """One stratum with normal noise."""
    noise = np.random.default_rng(0).normal(0, deviation, 1000)
    return World(np.array([level]), np.zeros(1), [noise - noise.mean()], has_worst=has_worst)


def published_world(setting: str) -> World:
    rows = mw.load_results(ROOT / "results/leaderboard" / setting)
    digits = rows.pivot(index=["seed", *STRATUM], columns="activation", values="digits")
    # In the order of their seeds the strata mix all families, as a short study's problems do.
    gaps = (digits[NOISES[setting]] - digits["gelu"]).groupby(STRATUM, sort=False)
    # A stratum's own mean takes up some of its scatter, which the factor gives back.
    noises = [
        (own - own.mean()).to_numpy() * (len(own) / (len(own) - 1)) ** 0.5 if len(own) > 1 else []
        for _, own in gaps
    ]
    noises = [own if len(own) >= FEWEST else np.concatenate(noises) for own in noises]
    offsets = gaps.mean().to_numpy()
    return World(
        digits["gelu"].groupby(STRATUM, sort=False).mean().to_numpy(),
        offsets - offsets.mean(),
        noises,
    )


def simulated(leads: Sequence[float], world: World, sizes: Sizes, rng: np.random.Generator) -> dict:
    """One study of candidates with these true leads."""
    truths = {"baseline": None, **{str(k): lead for k, lead in enumerate(leads)}}
    drawn: dict[tuple[str, str], np.ndarray] = {}

    def ask(stage: str, names: Sequence[str], count: int) -> Runs:
        strata = np.arange(count) % len(world.levels)
        for name in names:
            earlier = drawn.get((stage, name), [])
            later = world.digits(truths[name], strata[len(earlier) :], rng)
            drawn[stage, name] = np.concatenate([earlier, later])
        return Runs(sizes.scale, {name: drawn[stage, name] for name in names}, strata)

    winner = race(list(truths)[1:], "baseline", sizes, partial(ask, "choosing"))
    runs = confirm(winner, ["baseline"], sizes, partial(ask, "confirming"))
    lead = runs.lead(winner, "baseline")
    return {
        "truth": truths[winner],
        "covers": lead.low <= truths[winner] <= lead.high,
        "verdict": lead.verdict,
        "half": lead.high - lead.gap.value,
        "may_fail": runs.may_fail(winner, "baseline", lead.high - lead.gap.value),
        "problems": lead.gap.count,
        "fits": sum(map(len, drawn.values())),
    }


def rates(label: str, world: World, sizes: Sizes, many: int) -> dict:
    rng = np.random.default_rng(0)

    def studies(leads: list[float], failure_rate: float = 0.0, count: int = many) -> pd.DataFrame:
        failing = replace(world, failure_rate=failure_rate)
        return pd.DataFrame(simulated(leads, failing, sizes, rng) for _ in range(count))

    # A race takes ten times as long to simulate, so there are fewer of those.
    ahead, equal = studies([0.1]), studies([0.0] * 20, count=many // 2)
    failing = {rate: studies([0.1], rate, STUDIES) for rate in FAILURE_RATES}
    # A miss is no surprise where the verdict names a rate of failures above the true one.
    surprises = [~(own["covers"] | (own["may_fail"] >= rate)) for rate, own in failing.items()]
    noise = pd.Series(np.concatenate(world.noises))
    return {
        "setting": label,
        "deviation": noise.std(),
        "skew": noise.skew(),
        "problems": ahead["problems"].median(),
        "covered, %": 100 * pd.concat([ahead, equal])["covers"].mean(),
        **{f"if {100 * rate:g}% fail": 100 * own["covers"].mean() for rate, own in failing.items()},
        "missed unsaid, %": 100 * max(each.mean() for each in surprises),
        "best of 20 equals better, %": 100 * equal["verdict"].eq("better").mean(),
        "lead of 0.1 found, %": 100 * ahead["verdict"].eq("better").mean(),
        "fits, 20 against 1": equal["fits"].mean() / ahead["fits"].mean(),
    }


def sizes_of(setting: mw.Setting, cap: int | None = None) -> Sizes:
    return Sizes.of(setting.scale, setting.problems, cap, is_bundled=not callable(setting.method))


if __name__ == "__main__":
    settings = Catalogue().settings.items
    cases = {name: (published_world(name), sizes_of(settings[name]), STUDIES) for name in NOISES}
    short = sizes_of(settings["wide"], cap=12)
    cases["wide, on 12 problems"] = published_world("wide"), short, STUDIES
    own = mw.Setting("own", print, better="higher", worst=0, precision=0.05)
    cases["a function with a worst"] = plain_world(), sizes_of(own), OF_A_FUNCTION
    without = sizes_of(replace(own, worst=None))
    cases["one with none"] = plain_world(has_worst=False), without, OF_A_FUNCTION
    # With less noise, a study stops soon after its pilot, where chance matters most.
    cases["and with half the noise"] = plain_world(0.05, has_worst=False), without, OF_A_FUNCTION
    table = pd.DataFrame([rates(label, *case) for label, case in cases.items()]).round(2)
    publish(table, "validation/simulation", index=False)
    print(table.to_string())
