"""The ends and the jumps of a sweep, and how its figure copes with a huge interval."""

import pandas as pd
import torch

import minwidth as mw
from minwidth.activation.standard.standard_form import standard_form
from minwidth.report.plot.study import StudyFigure
from minwidth.report.tables.studies import STUDY_COLUMNS
from minwidth.studies.sweep import ends_reached, jumps


def sweep_of(function, values):
    return [mw.Activation(f"f{a}", lambda z, a=a: function(z, a), params={"a": a}) for a in values]


def test_a_centre_that_only_follows_a_shift_is_no_jump_and_nor_is_a_change_of_shape():
    shifted = sweep_of(lambda z, a: torch.tanh(z - a), (0, 8))
    leaky = sweep_of(torch.nn.functional.leaky_relu, (-0.9, 0.0, 0.5))
    for sweep in (shifted, leaky):
        assert jumps(sweep, {each.name: standard_form(each) for each in sweep}) == []


def test_a_winner_is_at_an_end_of_each_parameter_on_its_own():
    grid = {
        (a, b): mw.Activation(f"f{a}{b}", torch.tanh, params={"a": a, "b": b, "kind": "x"})
        for a in (3, 1, 2)
        for b in (1, 2, 3)
    }
    found = {key: list(ends_reached(grid[key], list(grid.values()))) for key in grid}
    assert found[2, 2] == [] and found[3, 2] == ["the highest a of its sweep (3)"]
    assert found[1, 3] == ["the lowest a of its sweep (1)", "the highest b of its sweep (3)"]


def test_one_huge_interval_sets_no_axis():
    names = {name: mw.activations()[name] for name in ("gelu", "relu", "tanh")}
    line = {"setting": "s", "baseline": "gelu", "activation": "relu", "margin": 0.1, "reason": ""}
    line |= {"delta": -0.3, "delta_low": -17.3, "delta_high": 16.7, "verdict": "undecided"}
    table = pd.DataFrame([line], columns=STUDY_COLUMNS)
    figure = StudyFigure(table, table, table.assign(activation="tanh"), names, {}, {}, []).drawn()
    for ax in figure.axes[-2:]:
        low, high = ax.get_ylim()
        assert -1 < low < -0.3 and 0.1 < high < 1
        assert {"v", "^"} <= {line.get_marker() for line in ax.lines}
