"""What the report says, from rows whose answers are planted. These need no browser."""

import html
import math
import re
import shutil

import pandas as pd
import pytest
import torch

import minwidth as mw
from minwidth.report.page.answer import constructed_answer
from minwidth.report.page.opening import lead_of
from support import ROOT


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
            "leads, ahead of gelu by +0.50 digits, 95% interval +0.45 to +0.55. Tied with a: b.",
        ),
        (
            {"gelu": 0, "a": -0.5, "b": -1},
            "gelu",
            "leads, and is the baseline. Next is a (-0.50 digits, 95% interval -0.55 to -0.45). "
            "No other activation is tied with it.",
        ),
        (
            {"gelu": 0, "a": 0.004},
            "a",
            "comes first, but its verdict against gelu is “equivalent” (+0.00 digits, 95% interval "
            "-0.05 to +0.05). Tied with a: gelu.",
        ),
        ({"gelu": 0}, "gelu", "is the only activation with a result."),
    ],
)
def test_a_lead_names_the_leader_its_margin_and_its_ties(plant, tmp_path, leads, leader, result):
    board = mw.scoreboard(mw.load_results(plant(tmp_path, ("mine", leads, {}))))
    assert lead_of(board) == (leader, result)


def test_an_answer_names_its_problems_its_form_and_its_lead_as_typed(plant, tmp_path):
    leads, typed = {"gelu": 0, "a": 0.5}, {"standardise": False}
    scores = [(name, leads, {}) for name in ("one", "two")]
    scores += [("one", {"gelu": 0, "a": -0.25}, typed), ("three", leads, typed)]
    answers = dict(
        re.findall(r"(\w+)(?:, as typed)?: (a leads.*? ones\.)", said(plant(tmp_path, *scores)))
    )
    assert "standard form. As typed, it is behind (-0.25 digits, 95% interval" in answers["one"]
    assert "standard form. Its lead as typed is not known." in answers["two"]
    assert answers["three"].endswith(
        "The activations ran as typed. 2 activations on 12 problems. The problems (bumps) are made "
        "up. Networks were three ones."
    )


def test_a_studys_answer_rests_on_its_own_rows_and_says_that_it_was_capped(plant, tmp_path):
    leads = {"gelu": 0, "a": 0.5}
    plant(tmp_path / "board", *((name, leads, {"standardise": False}) for name in ("one", "two")))
    plant(tmp_path / "study", ("one", leads, {"seed": 1001}))
    line = {"baseline": "gelu", "activation": "a", "verdict": "better", "problems": 12}
    line |= {"delta": 0.3, "delta_low": 0.2, "delta_high": 0.4, "commit": "abc"}
    typed = {"as_typed": 0.01, "as_typed_low": -0.04, "as_typed_high": 0.06}
    lines = [
        line | typed | {"setting": "one", "capped": True},
        line | {"setting": "two", "capped": False},
    ]
    pd.DataFrame(lines).to_csv(tmp_path / "study/study.csv", index=False)
    one, two = said(tmp_path / "board").partition("“As typed” means")[0].split("two: ")
    assert (
        "standard form. As typed, it has no clear lead (+0.01, 95% interval -0.04 to +0.06)" in one
    )
    assert "The problems (bumps) are made up." in one and "Capped" in one
    # The scores beside it may have had other problems and another form than the study.
    assert "do not say in which form" in two and "bumps" not in two and "Capped" not in two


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
    names = ["costs.csv", "study.csv", "conversions.csv", "conversion_sums.csv", "ladder.csv"]
    for name in names:
        (tmp_path / name).write_text(content)
    text = said(plant(tmp_path / "results", ("mine", {"gelu": 0, "a": 0.5}, {})))
    assert all(f"{name} was left out" in text for name in names) and str(tmp_path) not in text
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


def test_sums_say_how_many_exceed_the_tolerance_and_what_data_they_rest_on(plant, tmp_path):
    folder = plant(tmp_path / "results", ("mine", {"gelu": 0, "a": 0.5}, {}))
    errors = {"error": 0.008, "fresh_error": [0.007, 0.009, 0.011]}
    table = pd.DataFrame({"model": list("xyz"), "activation": "a", "status": "ok", **errors})
    table.to_csv(tmp_path / "conversion_sums.csv", index=False)
    text = said(folder)
    assert "does not name the data" in text and "does not name the tolerance" in text
    table = table.assign(tolerance=0.01, data=["<b>8 crops", "9 texts", None])
    table.to_csv(tmp_path / "conversion_sums.csv", index=False)
    text = said(folder)
    assert "2 of the 3 conversions have more error than was stated, and 1 exceed" in text
    assert all(f"Data for {each}." in text for each in ("x: <b>8 crops", "y: 9 texts"))
    assert "Data for z: the file does not name it." in text


def climbing(activation, seed, steps=10):
    """gelu gains 1 from ten times the steps. silu gains 0.75, and is 0.25 ahead after 1,000."""
    activation(torch.ones(1))
    lead = {"silu": 1 - math.log10(steps) / 4}.get(activation.name, 0)
    return 4 - math.log10(steps) - lead * (1 + (-1) ** seed / 100) + (-1) ** seed / steps / 100


CLIMBING = mw.Setting("own", climbing, problems=4, decimals=2)


def test_a_stored_ladder_of_format_1_is_shown_as_one(tmp_path):
    page = mw.write_report(ROOT / "tests/frozen/ladder-1", tmp_path / "report.html")
    text = page.read_text(encoding="utf-8")
    assert "A ladder repeats a comparison" in text and "shown apart" not in text


def test_scores_are_one_ladder_if_and_only_if_a_note_says_so(tmp_path):
    given = {"setting": CLIMBING, "out": tmp_path, "repeats": False}
    for rungs in ([10, 100], [10, 100, 1000]):
        mw.score("silu", ladder={"steps": rungs}, **given)
    mw.score("relu", options={"steps": 10}, **given)  # it joins the lowest rung alone
    text = said(tmp_path)
    assert "Scores in the setting" not in text and "(score" not in text
    assert (
        "own: silu leads, ahead of gelu by +0.25, 95% interval +0.25 to +0.25, at steps = 1,000."
        in text
    )
    # silu reaches gelu's last result 0.25 / 0.75 of a decade sooner.
    assert f"its lead fades. For the same result, gelu needs {10 ** (1 / 3):.2f}" in text

    for note in tmp_path.glob("ladder-*.json"):
        note.write_text("{}")
    text = said(tmp_path)
    assert "its rungs are shown apart" in text and "speed-up" not in text


def test_a_studys_rungs_are_one_section(tmp_path, monkeypatch):
    monkeypatch.setattr("minwidth.studies.study._timed", lambda *_: {})
    ladder = {"steps": [10, 100]}
    mw.study("silu", settings=CLIMBING, ladder=ladder, out=tmp_path, repeats=False, progress=False)
    text = said(tmp_path)
    section = text.rpartition("The study's ladder in the setting own")[2]
    assert "silu is better than gelu at steps = 100 (+0.50" in section and "seed 1001" not in text


def test_a_folder_of_timings_has_a_page_with_or_without_rows(report, plant, tmp_path):
    folder = shutil.copytree(report.parents[1] / "asv", tmp_path / "timings")
    text = said(folder)
    assert "took 0.50× as long" in text and "does best" not in text
    text = said(plant(folder, ("mine", {"gelu": 0, "a": 0.5}, {})))
    assert "took 0.50× as long" in text and "mine: a leads" in text


def test_missing_a_hard_task_does_not_make_an_activation_look_cheap(table):
    elu = table["activation"] == "elu"
    table.loc[table["target"] == "forrester", "emulation_gain"] *= 2**40
    table.loc[elu & (table["target"] == "forrester"), "status"] = "missed"
    gains = constructed_answer(table).set_index("activation")["gain, as a power of 2"]
    assert gains["gelu"] < gains["elu"]
