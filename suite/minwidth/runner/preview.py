"""The jobs of a run with their estimated depths, before anything is built."""

from collections.abc import Sequence

import pandas as pd

from minwidth.runner.job import Job

_SHOWN = ["activation", "target", "method", "tolerance", "p", "dtype"]


def preview(jobs: Sequence[Job]) -> pd.DataFrame:
    """A row for each job, with what its method can tell in advance."""
    rows = [
        {**job.blank_rows()[0], "rows": len(job.cases), **job.method.estimate(job.cases[0])}
        for job in jobs
    ]
    return pd.DataFrame(rows, columns=[*_SHOWN, "rows", "estimated_depth", "note"])
