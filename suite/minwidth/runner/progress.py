"""Bars of progress: one for each part of a plan, such as a setting or a study's stage."""

import sys
from collections import Counter
from collections.abc import Sequence

from tqdm.auto import tqdm

from minwidth.runner.job import Job
from minwidth.runner.workers import Outcomes

#: Seconds between lines of progress in a log, where each stays for good.
_LOG_EVERY_S = 60


def usual_title(job: Job) -> str:
    """A score's jobs go under their setting's name, and all others under none."""
    return str(job.scoring.labels[0].get("setting", "")) if job.scoring else ""


def with_bars(outcomes: Outcomes, jobs: Sequence[Job], titles: Sequence[str]) -> Outcomes:
    """Pass the outcomes on, and count their cases on a bar for each title, one after another.

    Workers can finish a job before its bar's turn. That bar then starts with the job counted.
    """
    every = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else _LOG_EVERY_S
    title_of = {id(job): title for job, title in zip(jobs, titles, strict=True)}
    totals: Counter[str] = Counter()
    done: Counter[str] = Counter()
    for job, title in zip(jobs, titles, strict=True):
        totals[title] += len(job.cases)
    for title, total in totals.items():
        with tqdm(
            desc=title,
            total=total,
            initial=done[title],
            unit="case",
            mininterval=every,
            maxinterval=10 * every,
        ) as bar:
            shown = done[title]
            while shown < total:
                job, rows = next(outcomes)
                yield job, rows
                done[title_of[id(job)]] += len(job.cases)
                bar.update(done[title] - shown)
                shown = done[title]
