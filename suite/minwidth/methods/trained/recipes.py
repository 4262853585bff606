"""A recipe for an activation, from rows on which a grid of them was tried.

A recipe is a learning rate and a factor on the first layer's start, which columns call `gain`.
"""

import json

import numpy as np
import pandas as pd

from minwidth.plugins.columns import Row, digits_of

#: A grid clips if more than this share of the problems choose one and the same end of it.
_MOST_AT_AN_END = 0.5


def _tried(rows: pd.DataFrame) -> pd.DataFrame:
    """Each problem's rates and gains, with their errors on its choosing points."""
    texts = list(rows["trials"].dropna()) if "trials" in rows else []
    lines = [line for text in texts for line in json.loads(text)]
    tried = pd.DataFrame(lines, columns=["rate", "gain", "error"], dtype=float)
    return tried.fillna({"error": np.inf})


def best_recipe(rows: pd.DataFrame) -> tuple[Row, Row]:
    """The rate and gain with the most digits on average, or nothing if no fit ran."""
    tried = _tried(rows)
    if tried.empty:
        return {}, {}
    means = (
        tried.assign(digits=digits_of(tried["error"])).groupby(["rate", "gain"])["digits"].mean()
    )
    rate, gain = map(float, means.index[int(means.argmax())])
    return {"rate": rate, "gain": gain}, {"learning_rates": rate, "gains": gain}


def grid_ends(rows: pd.DataFrame) -> list[str]:
    """A phrase for each end of a grid that most of these rows' problems chose."""
    tried, phrases = _tried(rows), []
    grids = [
        (tried["rate"], "learning_rate", "learning rate"),
        (tried["gain"], "start_gain", "first-layer factor"),
    ]
    for grid, column, noun in grids:
        if grid.nunique() < 2 or column not in rows:
            continue
        for end, value in (("lowest", grid.min()), ("highest", grid.max())):
            count = int((rows[column] == value).sum())
            if count > _MOST_AT_AN_END * len(rows):
                phrases.append(f"the {end} {noun} ({value:g}) on {count} of {len(rows)} problems")
    return phrases
