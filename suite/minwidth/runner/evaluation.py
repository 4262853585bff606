"""From a job to its rows. Whatever goes wrong becomes a row with a reason."""

from contextlib import suppress

import torch

from minwidth.activation.definition.activation import Activation
from minwidth.activation.definition.shape import values_at
from minwidth.errors import Unsupported, describe
from minwidth.network.threads import one_thread
from minwidth.plugins.columns import CURVE_INPUTS, Row
from minwidth.problem.fingerprint import digest, target_digest
from minwidth.runner.assessment import assess
from minwidth.runner.job import Job
from minwidth.runner.keys import activation_digest
from minwidth.runner.results.provenance import ask_for_cpu, provenance


def evaluate(job: Job) -> list[Row]:
    """Run the job's cases that are not stored under their present key, and return their rows.

    With `job.force`, all its cases run. The keys are made here, in the worker, because making them
    calls the plugin, which may hang or crash.
    """
    stamps: list[Row] = [{} for _ in job.cases]
    ask_for_cpu()
    due = list(range(len(job.cases)))
    with one_thread(), torch.inference_mode(False):
        try:
            _stamp(job, stamps)
            if not job.force:
                due = _changed(job, stamps)
        except (Exception, SystemExit) as error:
            outcomes = [_failure(error)] * len(due)
        else:
            outcomes = _outcomes(job, due) if due else []
        return _complete(
            job, due, [stamps[k] | each for k, each in zip(due, outcomes, strict=True)]
        )


def _outcomes(job: Job, places: list[int]) -> list[Row]:
    """The results of the cases at these places in the job.

    If a batch of a score fails, its cases are run again one by one, so that only the problem at
    fault gets a failed row.
    """
    try:
        cases = [job.cases[k] for k in places]
        return assess(job.method, cases, job.scoring)
    except (Exception, SystemExit) as error:
        if job.scoring and len(places) > 1:
            return [row for k in places for row in _outcomes(job, [k])]
        return [_failure(error)] * len(places)


def _failure(error: BaseException) -> Row:
    status = "unsupported" if isinstance(error, Unsupported) else "failed"
    return {"status": status, "reason": describe(error)}


def outdated(job: Job) -> list[int]:
    """The places in `job.cases` of the cases that are not stored under their present key."""
    stamps: list[Row] = [{} for _ in job.cases]
    with one_thread(), suppress(Exception, SystemExit):
        _stamp(job, stamps)
    return _changed(job, stamps)


def lost_rows(job: Job, places: list[int], status: str, reason: str) -> list[Row]:
    """Rows for cases whose worker gave no answer. They have no key, so replace no finished row."""
    return _complete(job, places, [{"status": status, "reason": reason}] * len(places))


def _changed(job: Job, stamps: list[Row]) -> list[int]:
    return [k for k, stamp in enumerate(stamps) if stamp.get("key", "") != job.stored.get(k)]


def _stamp(job: Job, stamps: list[Row]) -> None:
    """Write each case's digests and key into its entry of `stamps`.

    It works in place, so that if the plugin raises an error, the rows keep what was known by then.
    """
    own = activation_digest(job.cases[0].activation)
    known = job.scoring.target_digests if job.scoring else {}
    curve = _curve(job.cases[0].activation) if job.scoring else None
    for stamp, case, helpers in zip(stamps, job.cases, job.helpers, strict=True):
        stamp["activation_curve"] = curve
        stamp["activation_digest"] = own
        if case.target not in known:
            known[case.target] = target_digest(case.target)
        stamp["target_digest"] = known[case.target]
        stamp["key"] = digest(own, stamp["target_digest"], job.recipe, helpers, case.device)


def _curve(activation: Activation) -> str | None:
    """The activation's values as text, from which a report can draw it without its plugin."""
    with suppress(Exception):  # the case itself then fails, with the reason
        return " ".join(f"{value:.4g}" for value in values_at(activation, CURVE_INPUTS))
    return None


def _complete(job: Job, places: list[int], outcomes: list[Row]) -> list[Row]:
    """Whole rows: each outcome, with the columns that describe its case and this machine."""
    shared = provenance() if places else {}
    blanks = job.blank_rows() if places else []
    return [shared | blanks[k] | outcome for k, outcome in zip(places, outcomes, strict=True)]
