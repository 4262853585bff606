"""A training function's stored runs are reused if a repeat bears them out, and redone if not."""

import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import minwidth as mw
from support import ROOT

MODEL = """
import os, time, torch
def train(activation, seed):
    with open("log.txt", "a") as log:
        print(activation.name, file=log)
    loss = activation.layer()(torch.randn(8)).mean() + 100 * float(os.environ["SIZE"])
    return {"loss": loss, "twice": 2 * loss, "seconds": time.perf_counter()}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIZE", "1")
    monkeypatch.setattr("minwidth.studies.study._timed", lambda *_: {})


def counted(text=MODEL, names="silu", call=mw.score, **given):
    """The table, and the activation of each run that it took."""
    Path("model.py").write_text(text)
    Path("log.txt").write_text("")
    if call is mw.score:
        table = mw.score(names, setting="model.py:train", out="runs", **{"problems": 4, **given})
    else:
        table = mw.study(names, settings="model.py:train", out="runs", progress=False, **given)
    return table, Path("log.txt").read_text().split()


def test_unchanged_code_costs_at_most_two_more_runs(capsys):
    first, runs = counted()
    assert runs == ["gelu", "silu"] * 4 + ["gelu"] and not capsys.readouterr().err
    stored = mw.load_results("runs")
    again, runs = counted()
    assert runs == ["gelu"] and again.equals(first) and mw.load_results("runs").equals(stored)
    (line,) = capsys.readouterr().err.splitlines()
    assert "8 stored runs reused, 0 redone: the code is the same, and a repeated run agreed" in line
    assert len(counted(names=["silu", "relu"], problems=5)[1]) == 7 + 2
    assert counted(repeats=False)[1] == [] and "no run was repeated" in capsys.readouterr().err


def test_what_no_fingerprint_sees_redoes_every_row_that_it_touched(monkeypatch, capsys):
    counted(names=["silu", "relu"])
    monkeypatch.setenv("SIZE", "1.0001")
    board, runs = counted()
    assert (
        len(runs) == 8 + 1
        and "gelu with seed 0 returns a different loss" in capsys.readouterr().err
    )
    # relu's rows are still those of before, and the baseline's new ones cannot vouch for them.
    with pytest.raises(mw.InputError, match="never pooled"):
        mw.scoreboard(mw.load_results("runs"))
    board, runs = counted(names=["silu", "relu"])
    shutil.rmtree("runs")
    assert runs.count("relu") == 5 and board["loss"].equals(
        counted(names=["silu", "relu"])[0]["loss"]
    )


@pytest.mark.parametrize(("size", "is_reused"), [("1.000001", True), ("1.001", False)])
def test_other_threads_may_round_differently_and_no_more(size, is_reused, monkeypatch):
    text = MODEL.replace("+ 100 *", "* 10 + 1000 *")
    counted(text, problems=8)
    monkeypatch.setenv("SIZE", size)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 7)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    assert (len(counted(text, problems=8)[1]) == 1) == is_reused


def test_a_forced_score_leaves_no_older_row_trusted(monkeypatch):
    counted(names=["silu", "relu"])
    monkeypatch.setenv("SIZE", "2")
    counted(force=True)
    assert counted(names="relu")[0]["loss"].min() > 150


def test_an_edited_parquet_file_and_a_figure_beside_the_loss_are_seen():
    text = MODEL.replace("2 * loss", "__import__('pandas').read_parquet('data.parquet')['v'][0]")
    for value in (1.0, 2.0):
        pd.DataFrame({"v": [value]}).to_parquet("data.parquet")
        assert counted(text)[0]["twice"].tolist() == [value, value]


def test_two_folders_with_other_data_never_pool(monkeypatch):
    counted()
    Path("runs").rename("before")
    monkeypatch.setenv("SIZE", "2")
    counted(names="relu")
    with pytest.raises(mw.InputError, match="gelu with seed 0 differ in data or machine"):
        mw.scoreboard(mw.load_results(["before", "runs"]))


def test_an_edit_that_changes_nothing_costs_one_run_of_each(capsys):
    first, _ = counted(problems=6)
    times = mw.load_results("runs")["time"]
    edited = MODEL.replace("    return", "    print('done')\n    return")
    assert sorted(counted(edited)[1]) == ["gelu", "silu"]
    assert "8 stored runs reused, 0 redone: after a change" in capsys.readouterr().err
    for folder in ("runs/results.parquet", "runs"):
        assert sorted(mw.load_results(folder)["time"]) == sorted(times)
    board, runs = counted(edited, problems=6)
    assert runs == ["gelu"] and board.equals(first)
    counted(edited, "relu", problems=6)
    assert len(mw.scoreboard(mw.load_results("runs"))) == 3


@pytest.mark.parametrize(
    ("old", "new", "redone"),
    [
        ("100 *", "200 *", {"gelu", "silu"}),
        ("2 * loss", "3 * loss", {"gelu", "silu"}),
        ('"twice"', '"more": 1, "twice"', {"gelu", "silu"}),
        ("100 *", "(100 + (activation.name == 'silu')) *", {"silu"}),
    ],
)
def test_an_edit_redoes_the_activations_for_which_anything_returned_changes(old, new, redone):
    counted()
    board, runs = counted(MODEL.replace(old, new))
    assert {name for name in runs if runs.count(name) >= 4} == redone
    shutil.rmtree("runs")
    fresh = counted(MODEL.replace(old, new))[0]
    assert board.drop(columns="seconds").equals(fresh[board.columns].drop(columns="seconds"))


def test_with_no_repeats_an_edit_redoes_all():
    counted()
    assert len(counted(MODEL.replace("100", "1e2"), repeats=False)[1]) == 8


def test_an_edit_may_cure_a_run_that_diverged():
    broken = MODEL.replace("100 *", "(100 if seed != 1 else float('nan')) *")
    counted(broken.replace("!= 1", "!= 1 or activation.name == 'gelu'"))
    assert counted()[0]["diverged"].sum() == 0


def test_a_result_that_many_seeds_share_vouches_for_nothing():
    text = MODEL.replace("2 * loss", "0").replace('"loss": loss', '"loss": float(seed > LIMIT)')
    counted(text.replace("LIMIT", "0"), problems=5)
    assert counted(text.replace("LIMIT", "2"), problems=5)[0]["loss"].tolist() == [0.4, 0.4]


def test_a_typo_destroys_no_finished_run():
    first, _ = counted(names=mw.Activation("mine", torch.sin))
    assert counted(names=mw.Activation("mine", lambda z: z.sine()))[0]["verdict"]["mine"] == "none"
    assert set(mw.load_results("runs")["status"]) == {"ok"}
    board, runs = counted(names=mw.Activation("mine", torch.sin))
    assert runs == ["gelu"] and board.equals(first)


def test_a_repeat_that_fails_loses_nothing(monkeypatch):
    once = MODEL.replace("    loss =", "    os.mkdir(f'{activation.name}-{seed}')\n    loss =")
    with pytest.warns(mw.MinwidthWarning, match="failed when it was repeated"):
        first, _ = counted(once)
    with pytest.raises(mw.InputError, match=r"FileExistsError.*repeats=False"):
        counted(once)
    assert counted(once, repeats=False)[0].equals(first)


def noisy(size, seed=0):
    """A function with noise that no seed fixes, as on a GPU."""
    draws = iter(np.random.default_rng(seed).normal(0, size, 100))
    os.noise = lambda: next(draws)  # a library's attributes are in no fingerprint
    return MODEL.replace("    return", "    loss = loss.double() + os.noise()\n    return")


@pytest.fixture
def _noise(monkeypatch):
    monkeypatch.setattr(os, "noise", None, raising=False)


@pytest.mark.usefixtures("_noise")
@pytest.mark.parametrize("ended", [True, False])
@pytest.mark.parametrize(("size", "shift"), [(1e-6, 0.01), (0.1, 2.0)])
def test_noise_alone_redoes_nothing_and_hides_no_change(size, shift, ended, monkeypatch):
    text = noisy(size)
    first, _ = counted(text, problems=8, repeats=ended)
    board, runs = counted(text, problems=8)
    assert len(runs) <= 2 and board.equals(first) and board["verdict"]["silu"] != "none"
    monkeypatch.setenv("SIZE", str(1 + shift / 100))
    moved = counted(text, problems=8)[0]["loss"] - first["loss"]
    assert moved.tolist() == pytest.approx([shift, shift], rel=0.1)
    assert len(counted(text.replace("100", "1e2"), problems=8)[1]) >= 16


@pytest.mark.parametrize(("deviations", "is_leak"), [(5.3, False), (5.5, True)])
def test_the_limit_for_noise_is_students_t_at_a_thousandth(deviations, is_leak):
    counted(problems=8)
    rows = mw.load_results("runs")
    losses = rows.pivot(index="seed", columns="activation", values="loss")
    change = deviations * (losses["silu"] - losses["gelu"]).std()
    board = mw.scoreboard(rows.assign(repeat_changes=json.dumps({"loss": change})))
    assert (board["verdict"]["silu"] == "none") == is_leak


@pytest.mark.parametrize("call", ["score", "study"])
def test_state_that_leaks_leaves_no_verdict(call):
    shared = nn.Linear(1, 1)

    def train(activation, seed):
        shared.bias.data -= 0.1
        return shared(torch.zeros(1)) + 0.01 * activation.layer()(torch.randn(1))

    twin = mw.Activation("twin", lambda z: nn.functional.gelu(z) + 0.1 * z.sin())
    if call == "score":
        row = mw.score(twin, setting=train, out="runs").loc["twin"]
        assert mw.scoreboard(mw.load_results("runs").query("seed > 0"))["verdict"]["twin"] == "none"
    else:
        row = mw.study(twin, settings=train, progress=False).iloc[0]
    assert row["verdict"] == "none" and "a run depends on those before it" in row["reason"]


def test_a_study_repeats_one_run_and_sees_other_data_in_every_stage(monkeypatch, capsys):
    first, _ = counted(call=mw.study, max_problems=3)
    again, runs = counted(call=mw.study, max_problems=3)
    assert len(runs) == 1 and again.equals(first) and len(capsys.readouterr().err.splitlines()) == 1
    monkeypatch.setenv("SIZE", "2")
    counted(call=mw.study, max_problems=3)
    assert mw.load_results("runs")["loss"].min() > 150


def test_the_command_can_turn_the_repeats_off(cli):
    Path("model.py").write_text(MODEL)
    cli("score", "silu", "--setting", "model.py:train", "--problems", 2, "--no-repeats")
    assert len(Path("log.txt").read_text().split()) == 4


def test_the_rows_the_study_and_a_checkpoint_of_37925ca_open_whole():
    for name in ("scores-37925ca", "study-37925ca"):
        folder = shutil.copytree(ROOT / "tests/frozen" / name, name)
        stored = pd.read_parquet(f"{folder}/results.parquet")
        with warnings.catch_warnings(action="error"):
            rows = mw.load_results(folder)
        pd.testing.assert_frame_equal(rows[stored.columns], stored)
        assert mw.write_report(folder).stat().st_size
    assert "+0.38" in mw.render(pd.read_csv("study-37925ca/study.csv"))
    rows = mw.load_results("scores-37925ca")
    assert mw.scoreboard(rows)["delta"]["product", "silu"] == pytest.approx(-0.076, abs=1e-3)
    rows.loc[0, "files_read"] = json.dumps({"scale.txt": "another"})
    with pytest.raises(mw.InputError, match=r"different versions of scale\.txt"):
        mw.scoreboard(rows.assign(files_read=rows["files_read"].shift().fillna(rows["files_read"])))
    model = torch.load(ROOT / "tests/frozen/checkpoint-37925ca.pt", weights_only=False)
    x = torch.ones(1, 2)
    assert model(x).equal(model[2](nn.functional.gelu(model[0](x))))
