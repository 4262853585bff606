"""The language model, against losses that are known without training."""

import math
import runpy

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.plugins.catalogue import Catalogue
from support import BUNDLED, ROOT

FILE = ROOT / "plugins/language_model.py"
MODEL = runpy.run_path(str(FILE))


def test_it_learns_what_can_be_learnt(tmp_path):
    """Each of four letters comes twice in a row, and half of the bytes are thus known."""
    letters = np.random.default_rng(0).choice(list(b"acgt"), 20_000).astype(np.uint8)
    (tmp_path / "text").write_bytes(np.column_stack([letters, letters - 32]).tobytes())
    options = {"text": str(tmp_path / "text"), "width": 32, "depth": 1, "steps": 60, "rate": 0.02}
    board = mw.score("gelu", setting="language_model", plugins=FILE, options=options, problems=2)
    assert board.loc["gelu", "loss"] == pytest.approx(math.log(4) / 2, abs=0.02)


def test_no_prediction_rests_on_a_later_byte():
    model, logits = MODEL["GPT"](BUNDLED["gelu"], 32, 2), []
    for parameter in model.parameters():  # at the start each block is the identity
        torch.nn.init.normal_(parameter, std=0.3)
    model.head.register_forward_hook(lambda _, __, output: logits.append(output))
    rows = torch.randint(255, (2, 33))
    later = rows + (torch.arange(33) >= 20)
    loss = model(rows)
    model(later)
    is_changed = (logits[0] != logits[1]).any(-1).any(0)
    assert is_changed.tolist() == [False] * 20 + [True] * 12
    surprise = -logits[0].log_softmax(-1).gather(-1, rows[:, 1:, None])
    assert loss.item() == pytest.approx(surprise.mean().item())


def test_the_loss_is_the_held_out_one_and_the_rate_rises_and_falls(tmp_path, monkeypatch):
    """The held-out parts hold a byte that training never sees."""
    is_held = np.arange(200) % 20 == 10
    (tmp_path / "text").write_bytes(is_held.astype(np.uint8).repeat(100).tobytes())
    rates, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(
        torch.optim.AdamW, "step", lambda own: (rates.append(own.param_groups[0]["lr"]), step(own))
    )
    found = MODEL["train"](BUNDLED["gelu"], 0, tmp_path / "text", 32, 1, steps=40, rate=0.04)
    assert found["curve"][40] < 0.1 and found["loss"] > 3 and len(found["curve"]) == 20
    assert rates == pytest.approx([0.02, 0.039, *np.linspace(0.038, 0.001, 38)])


def test_no_held_out_byte_is_trained_on(tmp_path):
    (tmp_path / "text").write_bytes(np.arange(200, dtype=np.uint8).repeat(100).tobytes())
    seen, held = (set(part.unique().tolist()) for part in MODEL["sequences"](tmp_path / "text"))
    assert (len(seen), len(held), seen & held) == (190, 10, set())


def test_a_gate_has_as_many_parameters_and_all_leaves_the_setting_out():
    models = (MODEL["GPT"](each, 64, 2) for each in (BUNDLED["gelu"], mw.gated("silu")))
    plain, gated = (torch.nn.utils.parameters_to_vector(m.parameters()).numel() for m in models)
    assert gated == pytest.approx(plain, rel=0.005)
    assert "language_model" not in [each.name for each in Catalogue(FILE).settings.bundled()]
    assert len(MODEL["sequences"]("")[0]) > 10**6
