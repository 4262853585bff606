"""The settings of classifiers, a setting's own measure, and tables of classes."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import norm
from scipy.stats import t as student
from torch.nn import functional

import minwidth as mw
from minwidth.problem.arrays import Stream
from minwidth_activations import classes, settings
from support import ROOT

SHORT = {"problems": 3, "budget": 30}


def blob(rng, d_in):
    """One of two unit Gaussians on a line. Their centres are 2 apart, whatever the draw."""
    blob.centre = -blob.centre
    return lambda rng, count, centre=blob.centre: centre + rng.normal(size=(count, d_in))


blob.centre = 1.0
BLOBS = mw.ProblemFamily("blobs", blob, shapes=[(1, 2)], classes=True)


@pytest.mark.parametrize("setting", ["classify", "residual"])
def test_two_gaussians_reach_the_digits_and_accuracy_of_bayes_rule(setting):
    x = np.linspace(-8, 10, 9001)
    least_loss = np.trapezoid(norm.pdf(x, 1) * np.logaddexp(0, -2 * x), x)
    row = mw.score("gelu", setting=setting, families=BLOBS, problems=3, budget=120).iloc[0]
    assert row["digits"] == pytest.approx(-np.log10(least_loss / np.log(2)), abs=0.02)
    assert row["accuracy"] == pytest.approx(norm.cdf(1), abs=0.012)


def test_each_classifier_has_the_recipe_at_which_gelu_did_best_inside_its_grid():
    options = {each.name: each.options for each in settings.minwidth_settings()}
    tables = pd.read_csv(ROOT / "results/validation/recipes.csv").groupby("setting")
    assert set(tables.groups) == {"classify", "residual"}
    for name, table in tables:
        best, own = table.loc[table["digits"].idxmax()], options[name]
        assert (own["learning_rates"], own.get("start_scale", 1)) == (best.rate, best.start_scale)
        assert all(table[k].min() < best[k] < table[k].max() for k in ("rate", "start_scale"))


def test_the_measure_is_torchs_cross_entropy_over_that_of_the_best_constant():
    rng = np.random.default_rng(0)
    logits, labels = 40 * rng.normal(size=(500, 4)), rng.choice(4, 500, p=[0.7, 0.2, 0.1, 0])
    constant = torch.tensor(np.bincount(labels, minlength=4) + 1e-300).log().expand(500, -1)
    losses = [
        functional.cross_entropy(x, torch.tensor(labels)) for x in (torch.tensor(logits), constant)
    ]
    assert classes.CROSS_ENTROPY.error(logits, np.eye(4)[labels]) == pytest.approx(
        losses[0] / losses[1]
    )


def test_each_problem_has_its_own_classes_and_each_stream_its_own_points():
    first, second = (mw.targets()[f"patterns-0-{k}"] for k in (0, 1))
    (x, y), (again, _) = (first.examples(4096, Stream.FIT) for _ in range(2))
    fresh, other = first.examples(4096, Stream.REPORT), second.examples(4096, Stream.FIT)
    assert (x == again).all() and not set(map(bytes, x)) & set(map(bytes, fresh[0]))
    means = [
        labels.T @ points / labels.sum(0)[:, None] for points, labels in ((x, y), fresh, other)
    ]
    assert abs(means[0] - means[1]).mean() < abs(means[0] - means[2]).mean() / 3


def test_the_scale_comes_from_the_setting_and_stays_with_the_rows(tmp_path):
    board = mw.score("sigmoid", setting="classify", out=tmp_path, **SHORT)
    rows = mw.load_results(tmp_path)
    pd.testing.assert_frame_equal(mw.scoreboard(rows), board)
    lead = board.loc["sigmoid"]
    assert lead["delta_high"] - lead["delta"] == pytest.approx(
        student.ppf(0.975, 2) * lead["delta_se"] + 0.001
    )
    assert lead["accuracy"] == pytest.approx(
        rows.query("activation == 'sigmoid'")["accuracy"].mean()
    )
    assert f"{lead['delta']:+.3f} [" in mw.render(board) and "accuracy" in mw.render(board)
    methods = mw.methods_paragraph(board)
    assert all(
        words in methods
        for words in ("cross-entropy", "rounding was 0.001", "0.02 for every", "convolutions")
    )


@pytest.mark.parametrize("setting", ["classify", "residual"])
def test_copies_tie_only_in_the_standard_form_and_parameters_are_learnt(setting, tmp_path):
    copy = mw.Activation("copy", lambda z: 3 - 0.02 * torch.tanh(2 - z / 30))
    formed, typed = (
        mw.score(copy, "tanh", setting=setting, standardise=s, families=BLOBS, **SHORT)["delta"][
            "copy"
        ]
        for s in (True, None)
    )
    assert abs(formed) < 0.001 < abs(typed)
    learnt = mw.Activation("learnt", torch.nn.PReLU, learn=True)
    mw.score(learnt, learnt, setting=setting, families=BLOBS, out=tmp_path, **SHORT)
    assert len({'{"weight": 0.25}', *mw.load_results(tmp_path)["learnt"]}) == 4


def test_a_table_of_classes_scores_alike_as_text_and_as_numbers(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 2))
    codes = (x > 0).sum(axis=1)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1]})
    frame.assign(kind=np.array(["ant", "bee", "cat"])[codes]).to_csv(
        tmp_path / "text.csv", index=False
    )
    frame.assign(kind=10 * codes - 1).to_csv(tmp_path / "numbers.csv", index=False)
    text, numbers = (
        mw.score("gelu", setting="classify", targets=tmp_path / name, problems=2, budget=150)
        for name in ("text.csv", "numbers.csv")
    )
    assert text["digits"].item() == numbers["digits"].item() and text["accuracy"].item() > 0.9
    assert "dense layers of width 32 with batch norm" in mw.methods_paragraph(text)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"setting": "classify", "targets": "runge"}, "needs classes"),
        ({"setting": "residual", "families": "smooth"}, "needs classes"),
        ({"setting": "wide", "families": "patterns"}, "problem of classes"),
        ({"targets": "runge", "seed": 10**14}, "seed must be at most"),
    ],
)
def test_problems_that_a_setting_cannot_take_are_refused_before_any_work(given, words, tmp_path):
    with pytest.raises(mw.InputError, match=words):
        mw.score("relu", out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def constant(value):
    def build(case):
        model = torch.nn.Linear(case.target.d_in, case.target.d_out).double()
        model.weight.data.zero_(), model.bias.data.fill_(value)
        return model

    return mw.Method("constant", build)


def test_a_plugins_measure_gives_the_digits_and_an_edit_to_it_redoes_the_rows(tmp_path):
    line = mw.ProblemFamily("line", lambda rng, d_in: lambda x: x[:, 0], shapes=[(1, 1)])

    def digits(error):
        measure = mw.Measure("own", error, beside={"bias": lambda out, y: (out - y).mean()})
        setting = mw.Setting("own", constant(0.4), families=line, problems=2, measure=measure)
        return mw.score("gelu", setting=setting, out=tmp_path).iloc[0]

    absolute = digits(lambda out, y: abs(out - y).mean())
    assert absolute["digits"] == pytest.approx(-np.log10(0.26), abs=1e-3)
    assert absolute["bias"] == pytest.approx(-0.1, abs=1e-3)
    assert digits(lambda out, y: abs(out - y).max())["digits"] == pytest.approx(0.222, abs=1e-3)
    with pytest.raises(mw.InputError, match="the measure 'own' raised ZeroDivisionError"):
        digits(lambda out, y: 1 / 0)


def test_a_classifier_that_diverges_counts_as_a_constant():
    setting = mw.Setting("own", constant(np.nan), families=BLOBS, measure=classes.CROSS_ENTROPY)
    row = mw.score("gelu", setting=setting, problems=2).iloc[0]
    assert (row["digits"], row["failed"]) == (0, 2) and abs(row["accuracy"] - 0.5) < 0.03
