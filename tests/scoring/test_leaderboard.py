import re

import pandas as pd
import pytest

import minwidth as mw
from support import ROOT, plugin_text


def test_the_package_holds_the_published_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    published = mw.load_results(ROOT / "results/leaderboard/signals")
    pd.testing.assert_frame_equal(mw.leaderboard("signals"), published)
    with pytest.raises(mw.InputError, match="the nearest are: wide"):
        mw.leaderboard("../wide")
    with pytest.raises(mw.InputError, match=r"mw\.leaderboard"):
        mw.load_results("results/leaderboard/wide")


def test_a_score_ends_with_the_place_that_plain_pandas_gives(cli, write):
    write("mine.py", plugin_text(mine="z * (2 * z).sigmoid() ** 2"))
    score = "score", "mine.py", "--setting", "wide", "--as-typed"
    assert "published" not in cli(*score, "--problems", 49)[1]
    last = cli(*score, "--problems", 55)[1].splitlines()[-1]

    theirs = mw.leaderboard("wide-as-typed").pivot(index="target", columns="activation")["digits"]
    own = mw.load_results("results/local").query("activation == 'mine'").set_index("target")
    gaps = theirs.sub(own["digits"][theirs.index], axis=0)
    place, count, problems, better, worse = map(int, re.findall(r"\d+", last))
    assert (place, count, problems) == ((gaps.mean() > 0).sum() + 1, 33, 50)
    sureness = gaps.mean() / gaps.sem()
    assert (sureness > 5).sum() <= better < place and (
        sureness < -5
    ).sum() <= worse <= count - place
    assert better + worse > 5

    # The folder still holds the rows above, which say nothing of shorter training.
    assert "published" not in cli(*score, "--problems", 50, "--budget", 10)[1]
