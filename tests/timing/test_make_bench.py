import pandas as pd

from support import script


def test_a_case_that_is_slower_or_no_longer_runs_is_a_problem():
    compared = script("bench")["compared"]
    ratios = {"same": (10, 11), "slower": (10, 12), "lost": (10, None), "new": (None, 10)}
    history = pd.DataFrame(
        {
            "commit": commit,
            "activation": name,
            "ratio": ratio,
            "status": "ok" if ratio else "skipped",
        }
        for name, pair in ratios.items()
        for commit, ratio in zip("ab", pair, strict=True)
    ).assign(benchmark="franke.Construct.time_construct", version="v", value=float("nan"))
    problems = compared(history, "a", "b")["problem"].droplevel("label").to_dict()
    assert problems == {"same": "", "slower": "slower", "lost": "no longer runs", "new": ""}
