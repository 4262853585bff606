"""A study in a user's setting: its control for scale, its tuning, and that a score agrees."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import gelu

import minwidth as mw
from minwidth.plugins.scale import Scale
from minwidth.report.tables.studies import study_sentences
from minwidth.scoring.leads import Runs
from minwidth.scoring.verdicts import judged

Z = torch.linspace(-2, 2, 41)


@pytest.fixture(autouse=True)
def _no_timing(monkeypatch):
    monkeypatch.setattr("minwidth.studies.study._timed", lambda *_: {})


def matching(wanted):
    """A training whose loss is the activation's distance from a curve, and a little noise."""

    def train(activation, seed):
        own = np.random.default_rng([seed, *activation.name.encode()]).normal(0, 0.003)
        return (activation.layer()(Z) - wanted(Z)).abs().mean() + torch.rand(()) + own

    return train


def studied(*arguments, **options):
    return mw.study(*arguments, progress=False, **options)


@pytest.mark.parametrize(
    ("candidate", "copy"),
    [
        (lambda z: gelu(2 * z), "gelu(2·z)"),
        (lambda z: 1.7 * gelu(7 * z), "1.7·gelu(7·z)"),
        (lambda z: -gelu(-3 * z), "-1·gelu(-3·z)"),
    ],
)
def test_a_lead_that_a_rescaled_baseline_matches_is_not_better(candidate, copy):
    table = studied(mw.Activation("steep", candidate), settings=matching(candidate))
    row = table.iloc[0]
    assert row["delta_low"] > 0.1 and (row["verdict"], row["rescaled"]) == ("undecided", copy)
    assert f"It is not better, as it is not shown to beat {copy}," in study_sentences(table)[0]
    assert "the winner is not shown to beat a rescaled gelu." in mw.render(table)


def test_the_best_rescaling_is_the_one_that_confirms():
    """The candidate is no copy of GELU. It beats GELU and every copy but the steepest."""
    candidate = mw.Activation("bent", lambda z: gelu(4 * z) + 0.9 * z.sin() * (z < 0) - 0.4)
    row = studied(candidate, settings=matching(lambda z: gelu(4 * z))).iloc[0]
    assert row["delta_low"] > 0 and row["rescaled_high"] < 0 and row["verdict"] == "undecided"
    assert row["rescaled"] == "gelu(4·z)"


def test_a_winner_must_beat_the_strongest_of_several_copies():
    rng = np.random.default_rng(0)
    means = {"gelu": 0, "weak": 0.1, "strong": 0.6, "mine": 0.5}
    runs = Runs(Scale(worst=None), {k: rng.normal(mean, 0.01, 8) for k, mean in means.items()})
    row = judged(runs, "gelu", ["weak", "strong"])[0].loc["mine"]
    assert (row["verdict"], row["rescaled"]) == ("undecided", "strong")


@pytest.mark.filterwarnings("ignore:.*failed when it was repeated")
@pytest.mark.parametrize("only_in_confirming", [False, True])
def test_a_control_that_fails_lets_no_lead_through(only_in_confirming):
    seen = []

    def train(activation, seed):
        if activation.name == "sin":
            seen.append(seed)
        # The winner is alone, so its first run is one that confirms.
        if "gelu(" in activation.name and (seen or not only_in_confirming):
            raise RuntimeError("out of memory")
        return matching(torch.sin)(activation, seed)

    row = studied("sin", settings=train).iloc[0]
    assert row["delta_low"] > 0.1 and row["verdict"] == "undecided"
    assert row["reason"].endswith("of which a run failed")


def test_a_shape_that_no_scale_gives_wins_twelve_of_twelve_as_in_a_score(tmp_path):
    setting = mw.Setting("own", matching(torch.sin), precision=1e-4, worst=50, unit="nats")
    table = studied(["sin", "relu"], ["gelu", "abs"], setting, max_problems=12, out=tmp_path)
    rows = mw.load_results(tmp_path)
    chose, confirmed = (rows[rows["problem_seed"] == seed] for seed in (1000, 1001))
    assert not set(chose["seed"]) & set(confirmed["seed"]) and chose["activation"].nunique() >= 13
    same = ["delta", "delta_low", "delta_high", "verdict", "wins", "rescaled", "rescaled_low"]
    for row in table.to_dict("records"):
        assert (row["verdict"], row["wins"], row["capped"]) == ("better", 12, True)
        scored = mw.scoreboard(confirmed, row["baseline"]).loc["sin", same].to_dict()
        assert {name: row[name] for name in same} == pytest.approx(scored)
    assert "To control for scale, we tried 4·gelu(z)" in (tmp_path / "methods.txt").read_text()
    assert mw.render(pd.read_csv(tmp_path / "study.csv")) == mw.render(table)


@pytest.mark.parametrize(("cap", "is_capped"), [(12, True), (99, False)])
def test_a_study_too_short_to_rule_out_rare_failures_is_capped(cap, is_capped):
    # A failure would cost about 2, and 3.3 · 2 / 0.2 problems are over 12 and under 99.
    setting = mw.Setting("own", matching(torch.sin), precision=0.2, worst=2.5)
    row = studied("sin", settings=setting, max_problems=cap).iloc[0]
    assert (row["verdict"], row["capped"]) == ("better", is_capped)
    assert pd.notna(row["may_fail"]) == is_capped


def test_a_verdict_names_the_failures_that_its_runs_cannot_rule_out(tmp_path):
    table = studied("sin", settings=matching(torch.sin), out=tmp_path)
    assert (1 - table["may_fail"].item()) ** 8 == pytest.approx(np.exp(-3.3))
    words = "8 problems cannot rule out that up to 34% of runs fail"
    texts = [(tmp_path / name).read_text() for name in ("table.md", "methods.txt")]
    assert all(words in text for text in [*study_sentences(table), *texts])


def test_only_a_bundled_setting_goes_past_its_cap_to_rule_out_failures(monkeypatch):
    setting = mw.Setting("own", matching(torch.sin), precision=0.2, worst=2.5, problems=2)
    assert studied("sin", settings=setting)["problems"].item() == 12
    monkeypatch.setattr("minwidth.plugins.catalogue.Shelf.bundled", lambda _: [setting])
    row = studied("sin", settings=setting).iloc[0]
    assert 25 < row["problems"] < 40 and not row["capped"] and pd.isna(row["may_fail"])
    assert studied("sin", settings=setting, max_problems=5)["problems"].item() == 5


def test_both_sides_get_the_same_grid_on_seeds_that_do_not_confirm(tmp_path):
    def train(activation, seed, rate=1):
        """Each activation has a best rate of its own, and at that rate all are alike."""
        activation(Z)
        best = 4 if activation.name == "sin" else 2
        return abs(rate - best) + np.random.default_rng([seed, best]).normal(0, 0.003)

    setting = mw.Setting("own", train, {"rate": 4}, tune={"rate": [1, 2, 4, 8]}, precision=0.01)
    assert mw.score("sin", setting=setting).loc["sin", "verdict"] == "better"
    table = studied("sin", settings=setting, out=tmp_path)
    assert table.loc[0, ["rate", "baseline_rate", "verdict"]].tolist() == [4, 2, "equivalent"]
    assert re.search("rate of winner, baseline +4, 2", mw.render(table))
    tried = mw.load_results(tmp_path).groupby(["problem_seed", "activation"])["rate"].agg(set)
    assert all(rates == {1, 2, 4, 8} for rates in tried[1000])
    assert (tried[1001, "sin"], tried[1001, "gelu"]) == ({4}, {2})


def test_a_methods_options_are_tuned_too():
    small = {"width": 4, "depth": 1, "budget": 20, "inits": "torch"}
    tune = {"learning_rates": [1e-5, 0.05, 1e3]}
    setting = mw.Setting("own", "trained", small, "smooth", dtype="float32", tune=tune)
    row = studied("tanh", settings=setting, max_problems=2).iloc[0]
    assert row["learning_rates"] == row["baseline_learning_rates"] == 0.05
    assert pd.isna(row["rescaled"])  # the standard form has taken the scale away


def test_a_candidate_that_diverges_does_not_win_the_race():
    def train(activation, seed):
        loss = matching(torch.sin)(activation, seed)
        return np.nan if activation.name == "sin" and seed % 2 else loss

    with pytest.warns(mw.MinwidthWarning, match="'sin' dropped out of a race: the loss was nan"):
        assert studied(["sin", "tanh"], settings=train)["activation"].item() == "tanh"
