"""A study's statistics, on simulated digits whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import minwidth as mw
from minwidth.plugins.scale import LossScale, Scale
from minwidth.scoring.leads import Runs, stratified_mean
from minwidth.studies.procedure import Sizes
from support import script

SCRIPT = script("simulation")
SCALE = Scale(precision=0.05, margin=0.1)
SIZES = Sizes(SCALE, pilot=25, cap=10_000)
SKEWED = np.random.default_rng(0).gamma(4, size=1000)
SKEWED = 0.2 * (SKEWED - SKEWED.mean()) / SKEWED.std()


def world(level=0.3, offsets=(0.0,), noise=SKEWED, failure_rate=0.0):
    count = len(offsets)
    return SCRIPT["World"](np.full(count, level), np.array(offsets), [noise] * count, failure_rate)


def studies(count, leads, where=None, sizes=SIZES):
    rng = np.random.default_rng(0)
    found = (SCRIPT["simulated"](leads, where or world(), sizes, rng) for _ in range(count))
    return pd.DataFrame(found)


def test_intervals_reach_the_precision_and_cover_the_truth_whatever_lies_between_strata():
    found = studies(300, [0.1], world(offsets=(-0.5, 0, 0.5)))
    assert found["half"].max() <= 0.05 and found["covers"].mean() >= 0.94
    assert found["verdict"].eq("better").mean() >= 0.9
    wanted = (2.07 * 0.2 / 0.04) ** 2  # pooled, the deviation is 0.45 and asks five times as many
    assert wanted < found["problems"].median() < 1.3 * wanted


@pytest.mark.parametrize(("deviation", "failure_rate"), [(0.1, 0.03), (0.02, 0.01)])
def test_failures_too_rare_for_the_pilot_leave_the_coverage_alone(deviation, failure_rate):
    rare = world(2.0, noise=SKEWED * deviation / 0.2, failure_rate=failure_rate)
    found = studies(150, [0.0], rare)
    assert found["covers"].mean() >= 0.94 and found["half"].max() <= 0.05 + 1e-12


def test_with_no_scatter_the_rule_of_three_sets_the_problems_and_the_interval():
    steady = world(2.0, noise=np.zeros(1))
    free, capped = (studies(1, [0.51], steady, replace(SIZES, cap=n)).iloc[0] for n in (999, 30))
    assert (free["problems"], free["half"]) == (166, pytest.approx(3.3 * 2.51 / 166))
    assert (capped["problems"], capped["half"]) == (30, pytest.approx(0.05))
    assert capped["verdict"] == "better"


def test_a_study_does_not_stop_while_its_scatter_is_low_by_chance():
    """scripts/simulation.py has the rates from many more studies."""
    sizes = Sizes(LossScale("loss", worst=None, precision=0.05, rounding=0), pilot=8, cap=48)
    steady = studies(1, [0.0], SCRIPT["plain_world"](0.001, has_worst=False), sizes)
    found = studies(1500, [0.0], SCRIPT["plain_world"](0.09, has_worst=False), sizes)
    assert steady["problems"].item() == 11 and found["covers"].mean() >= 0.935


def test_more_baselines_call_for_more_problems():
    gap = stratified_mean(np.tile([0.2, -0.2], 10))
    wanted = 20 * (stats.t.ppf(1 - 0.025 / 3, 19) * gap.se / 0.04) ** 2
    assert SIZES.needed_for_scatter(gap, 3) == np.ceil(wanted)


def test_failures_that_were_seen_raise_the_rate_that_is_not_ruled_out():
    runs = Runs(SCALE, {"a": np.array([-np.inf] * 2 + [2.0] * 18), "b": np.full(20, 2.0)})
    assert stats.binom.cdf(2, 20, runs.may_fail("a", "b", 0.05)) == pytest.approx(np.exp(-3.3))


def test_two_strata_give_welchs_interval():
    rng = np.random.default_rng(0)
    one, other = rng.normal(5, 1, 4), rng.normal(0, 3, 4)
    mean = stratified_mean(np.append(one, other), np.arange(8) // 4)
    low, high = stats.ttest_ind(one / 2, -other / 2, equal_var=False).confidence_interval()
    half = mean.half_width()
    assert (mean.value - half, mean.value + half) == pytest.approx((low, high))


def test_the_best_of_twenty_equals_is_rarely_called_better_and_costs_little():
    sweeps, singles = studies(60, [0.0] * 20), studies(60, [0.0])
    assert sweeps["verdict"].eq("better").mean() <= 0.05
    assert sweeps["verdict"].eq("equivalent").mean() >= 0.9
    assert sweeps["fits"].sum() <= 4 * singles["fits"].sum()


def test_the_race_finds_a_candidate_that_stands_out():
    assert studies(30, [0.0] * 19 + [0.2])["truth"].gt(0).mean() >= 0.85


def test_the_cap_ends_a_study_short_of_its_precision():
    found = studies(1, [0.0], sizes=Sizes(Scale(precision=0.02, margin=0.01), 25, 40)).iloc[0]
    assert found["problems"] == 40 and found["half"] > 0.02 and found["verdict"] == "undecided"


def test_sizes_follow_from_the_setting_unless_told():
    assert Sizes.of(SCALE, 90) == Sizes(SCALE, 30, 540)
    assert Sizes.of(SCALE, 90, cap=20) == Sizes(SCALE, 20, 20)
    assert Sizes.of(SCALE, 8) == Sizes(SCALE, 8, 48)
    assert Sizes.of(Scale(), 8) == Sizes(Scale(), 8, 8)
    with pytest.raises(mw.InputError, match=r"'narrow': precision must be at least twice"):
        mw.study("relu", settings="narrow", precision=0.015)


@pytest.mark.parametrize(
    ("ends", "verdict"),
    [
        ((0.01, 0.09), "better"),
        ((-0.3, -0.001), "worse"),
        ((-0.1, 0.1), "equivalent"),
        ((-0.01, 0.11), "undecided"),
    ],
)
def test_verdicts(ends, verdict):
    low, high = ends
    merits = {"a": np.full(2, (low + high) / 2), "b": np.zeros(2)}
    scale = Scale(worst=None, margin=0.1, rounding=(high - low) / 2)
    assert Runs(scale, merits).lead("a", "b").verdict == verdict
