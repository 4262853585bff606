"""Scores and comparisons as a paper needs them."""

import io

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import minwidth as mw


@pytest.fixture(scope="module")
def board():
    sweep = [
        mw.Activation(
            f"$leak_{k}", torch.nn.LeakyReLU(k / 10), family="leaky", params={"leak": k / 10}
        )
        for k in (5, 1)
    ]
    return mw.score(sweep, problems=15)


def test_the_figure_of_scores_draws_the_table(board):
    ax = Figure().subplots()
    figure = mw.plot.scores(board, ax=ax)
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(ends, board[["delta_low", "delta_high"]].to_numpy())
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], board["delta"])
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert figure is ax.figure and b"/Subtype /Image" not in pdf.getvalue()


def test_figures_of_a_users_settings_name_each_unit_and_the_runs_that_diverged(own_scores):
    table = own_scores[1]
    axes = mw.plot.scores(table).axes
    assert [ax.get_xlabel() for ax in axes] == [
        f"lead over gelu, in {u}" for u in ("nats", "points")
    ]
    means = mw.plot.comparison(table.loc["mine"]).axes[0]
    assert means.get_xlabel() == "mean, in nats"
    np.testing.assert_allclose(means.lines[0].get_xdata()[:3], [2.1, 2.35, 2.85])
    for ax in (*axes, means):
        assert ax.get_yticklabels()[-1].get_text() == "abs (1 diverged)"
    with pytest.raises(mw.InputError, match="one axis needs one unit"):
        mw.plot.comparison(table)


def test_both_figures_draw_the_interval_that_the_verdict_follows(board):
    wider = board.assign(origins_low=-1.0, origins_high=2.0)
    for figure in (mw.plot.scores(wider), mw.plot.comparison(wider, "delta")):
        assert figure.axes[0].collections[0].get_segments()[0][:, 0].tolist() == [-1, 2]


def test_a_family_is_a_curve_over_its_parameter(board):
    lines = {
        line.get_label(): line for line in mw.plot.comparison(board, against="leak").axes[0].lines
    }
    wanted = [[0.1, board["digits"]["$leak_1"]], [0.5, board["digits"]["$leak_5"]]]
    np.testing.assert_allclose(lines["leaky"].get_xydata(), wanted)
    assert lines["gelu"].get_ydata()[0] == board["digits"]["gelu"]
    with pytest.raises(mw.InputError, match="unknown parameter"):
        mw.plot.comparison(board, against="beta")


def test_a_comparison_and_several_emulations(table):
    ax = mw.plot.comparison(table, "depth").axes[0]
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), mw.compare(table, "depth")["runge"])
    assert ax.get_yticklabels()[-1].get_text() == "tanh (no result)"
    lines = mw.plot.emulation(["softplus", "relu", "tanh"]).axes[0].lines
    np.testing.assert_allclose(lines[0].get_ydata()[:3], np.log(2) / [1, 2, 4], rtol=1e-6)
    assert [line.get_label() for line in lines[1:]] == ["relu (exact)", "tanh (none)"]


def test_the_threshold_has_the_rows_and_their_floor():
    options = {"fitted": {"depth": 2, "width": [1, 2], "budget": 30}}
    rows = mw.run("tanh", "runge", methods="fitted", options=options)
    ax = mw.plot.threshold(rows).axes[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), rows["error"])
    assert ax.texts[0].get_text() == "exact floor, if monotone"
    assert ax.texts[0].xy[1] == rows["floor"][0]


def test_latex_and_the_paragraph_of_method(board):
    gelu, *others = mw.render(board, format="latex").splitlines()[4:-2]
    assert r"\boldmath${digits:.2f}\ [{low:.2f}, {high:.2f}]$".format(**board.loc["gelu"]) in gelu
    assert all(line.startswith(r"\$leak\_") for line in others)
    text = mw.methods_paragraph(board)
    assert all(
        part in text for part in ("15 random", "108 Lev", "2 comparisons", torch.__version__)
    )


def test_a_pdf_has_no_type_3_font(board):
    mw.plot.scores(board).savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/Type3" not in pdf.getvalue() and b"/CIDFontType2" in pdf.getvalue()
