"""A user's training function as a setting."""

import gc
import math
import os
import random
import signal
import time
import weakref

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import nn

import minwidth as mw
from minwidth.report.tables.scores import conclusion
from support import ROOT, as_a_command


def value_at_one(activation):
    return float(activation.layer()(torch.ones(1)))


def noisy(activation, seed, scale=1.0):
    """The activation's value at 1, with noise from all three generators, and some of its own."""
    shared = float(torch.randn(())) + np.random.randn() + random.random()  # noqa: NPY002
    own = np.random.default_rng([seed, len(activation.name)]).normal(0, 0.01)
    return scale * (100 + value_at_one(activation) + shared + own)


def test_a_lead_is_students_paired_one_in_the_settings_own_unit(tmp_path):
    before = torch.get_rng_state(), random.getstate()
    setting = mw.Setting("own", noisy, {"scale": 10.0}, unit="nats")
    board = mw.score(["sigmoid", "relu6"], setting=setting, out=tmp_path)
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()
    rows = mw.load_results(tmp_path)
    losses = rows.pivot(index="seed", columns="activation", values="loss")
    assert list(losses.index) == list(range(8)) and losses["gelu"].std() > 5
    ends = stats.ttest_rel(
        losses["gelu"], losses["sigmoid"]
    ).confidence_interval()  # both are clear
    lead = board.loc["sigmoid"]
    assert [lead["delta_low"], lead["delta_high"]] == pytest.approx(list(ends))
    assert lead["delta"] == pytest.approx(10 * (stats.norm.cdf(1) - 1 / (1 + math.e**-1)), abs=0.15)
    assert lead["loss"] == pytest.approx(losses["sigmoid"].mean()) and lead["loss"] > 900
    assert board["verdict"].fillna("").to_dict() == {
        "sigmoid": "better",
        "gelu": "",
        "relu6": "worse",
    }
    assert board["wins"].dropna().to_dict() == {"sigmoid": 8, "relu6": 0}
    assert "sigmoid is better than gelu (+1." in conclusion(board) and " nats," in conclusion(board)
    pd.testing.assert_frame_equal(mw.scoreboard(rows), board)

    plain = mw.scoreboard(rows[["activation", "seed", "loss"]].sample(frac=1, random_state=0))
    same = ["loss", "delta", "delta_low", "delta_high", "verdict", "wins"]
    pd.testing.assert_frame_equal(plain[same], board[same])
    higher = mw.score("sigmoid", setting=mw.Setting("own", noisy, better="higher"))
    assert higher.loc["sigmoid", "verdict"] == "worse" and higher.index[0] == "gelu"


def test_further_columns_are_stored_and_averaged(tmp_path):
    def train(activation, seed):
        loss = activation.layer()(torch.ones(1, requires_grad=True)) + seed
        return {
            "loss": loss,
            "accuracy": np.float32(seed),
            "time": 2.5,
            "steps": 7,
            "curve": [1, 2],
        }

    board = mw.score("relu", setting=train, problems=3, out=tmp_path)
    assert board.loc["relu", ["accuracy", "own_time", "steps"]].tolist() == [1, 2.5, 7]
    assert "accuracy" in mw.render(board) and set(mw.load_results(tmp_path)["curve"]) == {"[1, 2]"}
    assert mw.compare(mw.load_results(tmp_path), "accuracy")["train"].tolist() == [1, 1]
    assert mw.write_report(tmp_path).stat().st_size and mw.plot.scores(board).axes


def frame(**losses):
    return (
        pd.DataFrame(losses)
        .rename_axis("seed")
        .melt(var_name="activation", value_name="loss", ignore_index=False)
    )


GELU = 2 + np.arange(12) / 10
JITTER = np.tile([0.001, -0.001], 6)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_run_that_diverges_is_counted_and_never_flatters(bad):
    def with_one(losses):
        return [bad, *losses[1:]]

    runs = frame(
        gelu=GELU,
        ahead=with_one(GELU - 1 + JITTER),
        level=with_one(GELU + JITTER),
        behind=with_one(GELU + 1 + JITTER),
        gone=[bad] * 12,
        whole=GELU + JITTER,
    )
    board = mw.scoreboard(runs, margin=0.1).drop("gelu")
    verdicts = {"ahead": "undecided", "level": "undecided", "behind": "worse", "gone": "none"}
    assert board["verdict"].to_dict() == {**verdicts, "whole": "equivalent"}
    assert board.loc["ahead", ["diverged", "wins", "leading"]].tolist() == [1, 11, False]
    assert board.index[0] == "whole" and "diverged" in mw.render(board)
    flipped = mw.scoreboard(runs, "ahead", margin=0.1)
    assert flipped.loc["gelu", "verdict"] == "undecided"


def test_a_setting_with_a_worst_gives_it_to_a_run_that_diverges(tmp_path):
    def train(activation, seed):
        loss = noisy(activation, seed)
        return math.nan if (activation.name, seed) == ("relu", 0) else loss

    setting = mw.Setting("own", train, worst=200)
    row = mw.score("relu", setting=setting, out=tmp_path).loc["relu"]
    rows = mw.load_results(tmp_path).query("activation == 'relu'").sort_values("seed")
    assert rows["status"].tolist() == ["diverged", *["ok"] * 7]
    assert (row["diverged"], row["loss"]) == (1, pytest.approx(rows["loss"].fillna(200).mean()))


def test_runs_that_ignore_their_seed_are_no_evidence():
    board = mw.score("sigmoid", setting=lambda activation, seed: value_at_one(activation))
    assert board.loc["sigmoid", "verdict"] == "none" and "no scatter" in board["reason"]["sigmoid"]


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        (frame(gelu=GELU).drop(columns="loss"), "lacks loss"),
        (pd.concat([frame(gelu=GELU)] * 2), "several runs with the seed 0"),
        (frame(gelu=["1,5", "2"]), "must hold numbers"),
        (frame(GELU2=GELU), "unknown baseline"),
        (frame(gelu=[math.nan] * 3), "baseline 'gelu' has no result"),
    ],
)
def test_a_bad_frame_is_named(runs, words):
    with pytest.raises(mw.InputError, match=words):
        mw.scoreboard(runs)


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (lambda: 1 / 0, r"raised ZeroDivisionError: division by zero \(in <lambda>, line"),
        (lambda: None, "returned no loss, but None"),
        (lambda: {"accuracy": 1}, "returned no loss, but the keys accuracy"),
        (lambda: torch.ones(2), r"returned no loss, but \[1.0, 1.0\]"),
    ],
)
def test_a_function_that_fails_is_named_and_finished_rows_stay(ending, words, tmp_path):
    def train(activation, seed):
        return ending() if seed == 2 else noisy(activation, seed)

    with pytest.raises(mw.InputError, match=words):
        mw.score("relu", setting=train, out=tmp_path)
    assert mw.load_results(tmp_path)["status"].value_counts().to_dict() == {"ok": 4, "failed": 1}


def test_a_layer_that_never_ran_is_no_evidence():
    def train(activation, seed):
        layer = activation.layer()
        return seed + float((layer if activation.name == "gelu" else nn.Tanh())(torch.ones(())))

    row = mw.score("relu", setting=train, problems=2).loc["relu"]
    assert row["verdict"] == "none" and "never ran 'relu'" in row["reason"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"setting": lambda activation: 1}, r"cannot be called with \(activation, seed\)"),
        ({"setting": noisy, "options": {"rate": 1}}, "unexpected keyword argument 'rate'"),
        ({"setting": noisy, "targets": "runge"}, "brings its own data"),
        ({"setting": noisy, "device": "cuda"}, "has no argument `device`"),
        ({"setting": noisy, "seed": 10**6}, "seed is too large"),
        ({"setting": noisy, "problems": 100_000}, "problems: .*10000"),
        ({"setting": noisy, "worker": 2}, "unknown key 'worker'"),
        ({"setting": "model.py"}, "as in model.py:train"),
        ({"setting": f"{ROOT}/plugins/language_model.py:trian"}, "nearest are: train"),
    ],
)
def test_bad_arguments_cost_no_work(given, words, tmp_path):
    with pytest.raises(mw.InputError, match=words):
        mw.score("relu", out=tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()


def test_no_model_outlives_its_run():
    alive = weakref.WeakSet()

    def train(activation, seed):
        assert not alive
        alive.add(model := nn.Sequential(nn.Linear(1, 1), activation.layer()))
        model.cycle = [model]
        return model(torch.ones(1))

    gc.disable()
    try:
        assert mw.score("relu", setting=train, problems=3)["failed"].sum() == 0
    finally:
        gc.enable()


@pytest.mark.usefixtures("quick_workers")
def test_workers_share_the_threads_and_the_devices(write, tmp_path, monkeypatch):
    text = (
        "import functools, multiprocessing, os, time, torch\n"
        "@functools.cache\ndef one(): return torch.ones(1)\n"
        "def train(activation, seed, device):\n"
        "    time.sleep(0.1)\n"
        "    assert multiprocessing.get_start_method(allow_none=True) is None  # for DataLoader\n"
        "    return {'loss': activation(one()) + torch.rand(1), 'on': f'{device} {os.getpid()}'}\n"
    )
    setting = f"{write('model.py', text)}:train"
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    for name, where in {"one": {"workers": 1}, "two": {"device": ["cpu:0", "cpu:1"]}}.items():
        mw.score("relu", setting=setting, problems=4, out=tmp_path / name, **where)
    one, two = (mw.load_results(tmp_path / name).sort_values("case_id") for name in ("one", "two"))
    assert (set(one["threads"]), set(two["threads"])) == ({4}, {2})
    assert sorted(text[:5] for text in set(two["on"])) == ["cpu:0", "cpu:1"]
    assert one["loss"].tolist() == two["loss"].tolist()


def test_the_manuals_gpt2_is_killed_and_resumed_on_two_workers(forks, write, tmp_path):
    page = (ROOT / "docs/your-model.md").read_text(encoding="utf-8")
    write("gpt2.py", page[page.index("# gpt2.py") :].partition("```")[0])
    words = ["score", "relu", f"--setting={tmp_path}/gpt2.py:train", "--option=steps=3"]
    words += ["--problems=6", "--workers=2", f"--out={tmp_path}"]

    def started():
        run = forks.Process(target=as_a_command, args=(words, tmp_path / "log", True))
        run.start()
        return run

    run = started()
    while not list(tmp_path.glob("cases/*.json")):
        assert run.is_alive(), (tmp_path / "log").read_text()
        time.sleep(0.01)
    os.killpg(run.pid, signal.SIGKILL)
    run.join()
    kept = mw.load_results(tmp_path)
    (run := started()).join()
    rows = mw.load_results(tmp_path)
    assert run.exitcode == 0 and 0 < len(kept) < len(rows) == 12
    assert set(kept["time"]) <= set(rows["time"])
    assert mw.scoreboard(rows).loc["relu", "verdict"] in ("better", "worse", "undecided")
