"""The bars, when workers finish jobs out of order."""

import re
from types import SimpleNamespace

from minwidth.runner.progress import with_bars


def test_each_title_has_a_bar_that_counts_its_own_cases(capsys):
    jobs = [SimpleNamespace(cases=range(size)) for size in (2, 3, 4, 5)]
    outcomes = [(jobs[k], [k]) for k in (2, 0, 1, 3)]
    assert list(with_bars(iter(outcomes), jobs, ["one", "one", "two", "two"])) == outcomes
    shown = re.findall(r"(one|two):.*?(\d+/\d+)", capsys.readouterr().err)
    assert shown == [("one", "0/5"), ("one", "5/5"), ("two", "4/9"), ("two", "9/9")]
