"""Writing a published table, with the commit that made it."""

from pathlib import Path
from typing import Any

import pandas as pd

RESULTS = Path(__file__).parents[1] / "results"


def publish(table: pd.DataFrame, name: str, **options: Any) -> None:
    """Write results/NAME.csv. A row that has a commit keeps it. `options` are for `to_csv`."""
    # Importing torch any earlier would add to the memory that scripts/speed.py measures.
    from minwidth.runner.evaluation import provenance

    file = RESULTS / f"{name}.csv"
    file.parent.mkdir(exist_ok=True)
    commits = table.get("commit", pd.Series(index=table.index, dtype=object))
    table.assign(commit=commits.fillna(provenance()["commit"]).to_numpy()).to_csv(file, **options)
