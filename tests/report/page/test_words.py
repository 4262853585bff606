"""What the report says, from rows whose answers are planted. These need no browser."""

import html
import re

import pandas as pd
import pytest

import minwidth as mw
from minwidth.report.page.answer import constructed_answer
from minwidth.report.page.opening import lead_of


def said(folder):
    """The page's own text, without its scripts."""
    page = mw.write_report(folder).read_text(encoding="utf-8")
    body = page[page.index("<body") : page.index("<footer>")]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


@pytest.mark.parametrize(
    ("leads", "leader", "result"),
    [
        (
            {"gelu": 0, "a": 0.5, "b": 0.495, "c": 0.2},
            "a",
            "leads, ahead of gelu by +0.50 digits, 95% interval +0.45 to +0.55. Level with a: b.",
        ),
        (
            {"gelu": 0, "a": -0.5, "b": -1},
            "gelu",
            "leads, and is the baseline. Next is a (-0.50 digits, 95% interval -0.55 to -0.45). "
            "No other activation is level with it.",
        ),
        (
            {"gelu": 0, "a": 0.004},
            "a",
            "comes first, but its verdict against gelu is “equivalent” (+0.00 digits, 95% interval "
            "-0.05 to +0.05). Level with a: gelu.",
        ),
        ({"gelu": 0}, "gelu", "is the only activation with a result."),
    ],
)
def test_a_lead_names_the_leader_its_margin_and_its_ties(plant, tmp_path, leads, leader, result):
    *found, about = lead_of(mw.scoreboard(mw.load_results(plant(tmp_path, ("mine", leads, {})))))
    assert found == [leader, result]
    assert about.endswith("standard form, on 12 problems: bumps. Networks were mine ones.")


def test_a_lead_on_recordings_has_the_interval_over_them(plant, tmp_path):
    plant(tmp_path, ("mine", {"gelu": 0, "a": 0.5}, {"recordings": 2, "decimals": 3}))
    # The two recordings' means are 0.5 ± 0.001, t is 12.7 at one degree of freedom, and 0.01 more
    # allows for rounding.
    wanted = "95% interval over recordings +0.477 to +0.523."
    assert wanted in lead_of(mw.scoreboard(mw.load_results(tmp_path)))[1]


def test_a_setting_has_one_answer_which_is_the_confirmed_one(plant, tmp_path):
    plant(tmp_path / "board", ("wide", {"gelu": 0, "NA": 0.5}, {}))
    plant(tmp_path / "study", ("wide", {"gelu": 0, "other": 1}, {"seed": 1001, "problems": 30}))
    verdict = {"setting": "wide", "baseline": "gelu", "verdict": "better", "problems": 30}
    verdict |= {"delta": 0.3, "delta_low": 0.2, "delta_high": 0.4, "capped": False}
    table = pd.DataFrame([{**verdict, "activation": name} for name in ("NA", "stranger")])
    table.to_csv(tmp_path / "study/study.csv", index=False)
    text = said(tmp_path)
    assert " leads, " not in text and text.count("wide: ") == 1 and "stranger" not in text
    assert "wide: NA is better than gelu (+0.30 digits, 95% interval +0.20 to +0.40)" in text
    assert "Confirmed on 30 fresh problems" in text and "quote the study" in text
    assert "Scores on other problems" in text and str(tmp_path) not in text

    table.assign(activation="other").to_csv(tmp_path / "study/study.csv", index=False)
    alone = said(tmp_path / "study")
    assert " leads, " not in alone and "other is better than gelu (+0.30 digits" in alone


def test_a_users_setting_is_told_in_its_own_unit_and_direction(own_scores):
    text = said(own_scores[0])
    assert "mine: silu leads, ahead of gelu by +0.25 nats" in text
    assert "hits: silu leads, ahead of gelu by +2.5 points" in text
    assert "for a loss it means a lower one" in text
    assert "the result in nats is lower" in text and "the result in points is higher" in text
    assert not re.search("digits|highest|tolerance", text, re.IGNORECASE)


@pytest.mark.parametrize("content", ["", "item,price\ntea,3\n"])
def test_a_foreign_file_beside_the_results_is_named_and_left_out(plant, tmp_path, content):
    for name in ("costs.csv", "study.csv", "conversions.csv"):
        (tmp_path / name).write_text(content)
    text = said(plant(tmp_path / "results", ("mine", {"gelu": 0, "a": 0.5}, {})))
    assert all(f"{name}.csv was left out" in text for name in ("costs", "study", "conversions"))
    assert "mine: a leads" in text


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(",", ";", "split at commas, lacks a column: activation"), ("0.25", "#DIV/0!", "'#DIV/0!'")],
)
def test_conversions_that_a_spreadsheet_changed_are_left_out(plant, tmp_path, old, new, cause):
    text = (
        "activation,status,swap_error,swap_same_top,error,level,gain,depth,same_top,"
        "forward_ratio,reason\ngelu,ok,0.25,1,0.001,6,64,1,1,1.5,\n"
    )
    (tmp_path / "conversions.csv").write_text(text.replace(old, new))
    page = said(plant(tmp_path / "results", ("mine", {"gelu": 0, "a": 0.5}, {})))
    assert "conversions.csv was left out" in page and cause in page


def test_missing_a_hard_task_does_not_make_an_activation_look_cheap(table):
    elu = table["activation"] == "elu"
    table.loc[table["target"] == "forrester", "emulation_gain"] *= 2**40
    table.loc[elu & (table["target"] == "forrester"), "status"] = "missed"
    gains = constructed_answer(table).set_index("activation")["gain, as a power of 2"]
    assert gains["gelu"] < gains["elu"]
