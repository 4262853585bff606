"""A study along a ladder, the table that its files lead with, and its bill."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from minwidth.report.plot.study import StudyFigure
from minwidth.report.tables.studies import study_sentences

pytestmark = pytest.mark.filterwarnings("ignore::minwidth.MinwidthWarning")
#: Each activation's lead after 10 steps and after 1,000.
LEADS = {"sin": (0.3, -0.2), "tanh": (0.1, 0.5)}


@pytest.fixture(autouse=True)
def _no_timing(monkeypatch):
    monkeypatch.setattr("minwidth.studies.study._timed", lambda *_: {})


def train(activation, seed, steps=10, rate=1):
    """The best rate is 2 after 10 steps, and 1 after 1,000."""
    activation(torch.ones(1))
    noise = np.random.default_rng([seed, steps, *activation.name.encode()]).normal(0, 0.003)
    lead = LEADS.get(activation.name, (0, 0))[steps > 10]
    loss = 5 - math.log10(steps) + abs(rate - (2 if steps == 10 else 1)) - lead + noise
    own = {"frequency": 3.0} if activation.name == "sin" else {}
    return {"loss": loss, "parameters": 1200 + len(activation.name), "seconds": steps, **own}


SETTING = mw.Setting("own", train, tune={"rate": [1, 2]}, problems=3, unit="nats")


def test_it_races_on_the_lowest_rung_tunes_on_each_and_judges_on_the_highest(tmp_path):
    given = {"settings": SETTING, "ladder": {"steps": [10, 1000]}, "progress": False}
    table = mw.study(["sin", "tanh"], out=tmp_path, **given)
    row, rows = table.iloc[0], mw.load_results(tmp_path)
    assert row[["activation", "verdict", "trend"]].tolist() == ["sin", "worse", "reverses"]
    assert (row["steps"], row["rate"], row["loss"]) == (1000, 1, pytest.approx(2.2, abs=0.01))
    assert set(rows.query("activation == 'tanh'")["steps"]) == {10}
    assert "worse than gelu at steps = 1,000" in study_sentences(table)[0]
    assert "Along the ladder, the lead reverses." in study_sentences(table)[0]

    means = pd.read_csv(tmp_path / "means.csv").query("activation in ['sin', 'gelu']")
    means = means.sort_values(["steps", "activation"])
    assert means["loss"].tolist() == pytest.approx([4, 3.7, 2, 2.2], abs=0.01)
    assert means["rate"].tolist() == [2, 2, 1, 1] and (means["low"] < means["loss"]).all()
    assert means[["parameters", "seconds"]].to_numpy().tolist()[-2:] == [[1204, 1000], [1203, 1000]]
    text = (tmp_path / "table.md").read_text()
    assert text.index("1,203") < text.index("verdict") and "3, none" in text
    assert "chose rate = 2" in (tmp_path / "methods.txt").read_text()
    assert mw.render(pd.read_csv(tmp_path / "study.csv")) == mw.render(table)

    bill = mw.study(["sin", "tanh"], dry_run=True, **given)
    # On the highest rung the winner, the baseline and one or two copies run 3 seeds each.
    assert bill.set_index("stage").loc["confirming at steps = 1,000"].tolist() == ["own", 9, 12]
    assert bill["least"].sum() <= len(rows) + 1 <= bill["most"].sum() <= 1.3 * len(rows)
    page = mw.write_report(tmp_path).read_text(encoding="utf-8")
    assert "as the winner among 2 candidates. Each run" not in page and "lead reverses" in page


SMALL = {"width": 2, "depth": 1, "budget": 2, "inits": "torch", "learning_rates": [0.01, 0.1]}


@pytest.mark.parametrize(
    ("names", "setting", "cap"),
    [
        (["sin"], mw.Setting("own", train, problems=2), None),
        (["sin", "tanh", "abs", "relu"], mw.Setting("own", train, problems=3, precision=1), 12),
        (["sin", "tanh", "abs"], mw.Setting("own", "trained", SMALL, scale_matters=True), 2),
    ],
)
def test_a_study_takes_no_fewer_and_no_more_runs_than_its_dry_run_says(
    names, setting, cap, tmp_path
):
    given = {"settings": setting, "max_problems": cap, "repeats": False, "out": tmp_path / "out"}
    bill = mw.study(names, dry_run=True, **given)
    assert not (tmp_path / "out").exists()
    mw.study(names, progress=False, **given)
    runs = len(mw.load_results(tmp_path))
    assert bill["least"].sum() <= runs <= bill["most"].sum() <= 2.5 * runs


def test_learnt_parameters_are_recorded_and_their_shape_is_drawn(tmp_path, monkeypatch):
    def learning(activation, seed):
        """One step takes PReLU's slope from 0.25 to 0.75 in one layer, and to 1.25 in the other."""
        layers = nn.ModuleList([activation.layer(), activation.layer()])
        loss = layers[0](-torch.ones(1)) + 2 * layers[1](-torch.ones(1))
        if loss.requires_grad:
            loss.backward()
            torch.optim.SGD(layers.parameters(), 0.5).step()
        return np.random.default_rng([seed, len(activation.name)]).normal()

    figures, drawn = [], StudyFigure.drawn
    monkeypatch.setattr(
        StudyFigure, "drawn", lambda self: figures.append(drawn(self)) or figures[0]
    )
    leaky = mw.Activation("leaky", nn.PReLU)
    mw.study(leaky, settings=learning, max_problems=2, out=tmp_path, progress=False)
    learnt = mw.load_results(tmp_path).query("activation == 'leaky'")["learnt"]
    assert json.loads(learnt.iloc[0]) == [{"weight": 0.75}, {"weight": 1.25}]
    at_minus_four = {line.get_ydata()[0].round(6) for line in figures[0].axes[0].lines[1:]}
    assert at_minus_four == {-1, -3, -5}
