"""From a job to its rows, with what produced them. Whatever goes wrong is a row with a reason."""

import json
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cpuinfo
import torch

from minwidth.errors import Unsupported, describe
from minwidth.files import git
from minwidth.network.threads import one_thread
from minwidth.plugins.columns import Row
from minwidth.runner.job import Job
from minwidth.runner.keys import stamps
from minwidth.runner.schema import FORMAT_VERSION

#: torch's generators and its number of threads belong to the process, so its jobs take turns.
_ONE_AT_A_TIME = threading.RLock()


def evaluate(job: Job) -> list[Row]:
    """The job's rows that are not stored under their present key, or with `job.force` all."""
    ask_for_cpu()
    with _ONE_AT_A_TIME, torch.inference_mode(False):
        try:
            with one_thread():
                stamped = stamps(job)
        except (Exception, SystemExit) as error:
            return lost_rows(job, job.places, _failure(error))
        due = list(job.places) if job.force else _changed(job, stamped)
        outcomes = _outcomes(job, due) if due else []
    return [_whole(job, k, stamped[k] | each) for k, each in zip(due, outcomes, strict=True)]


def outdated(job: Job) -> list[int]:
    """The places of the rows that are not stored under their present key."""
    with one_thread(), suppress(Exception, SystemExit):
        return _changed(job, stamps(job))
    return list(job.places)


def lost_rows(job: Job, places: Sequence[int], outcome: Row) -> list[Row]:
    """Rows for work that gave no answer. They have no key, so they replace no finished row."""
    return [_whole(job, place, outcome) for place in places]


def _changed(job: Job, stamped: dict[int, Row]) -> list[int]:
    return [place for place in job.places if job.stored.get(place) != stamped[place]["key"]]


def _outcomes(job: Job, places: list[int]) -> list[Row]:
    """If a score's batch fails, its runs are done one by one, so that only the bad one fails."""
    try:
        return job.work(job.activation, places, job.device)
    except (Exception, SystemExit) as error:
        if len(places) > 1 and "setting" in job.rows[0]:
            return [row for place in places for row in _outcomes(job, [place])]
        return [_failure(error)] * len(places)


def _failure(error: BaseException) -> Row:
    status = "unsupported" if isinstance(error, Unsupported) else "failed"
    return {"status": status, "reason": describe(error)}


def _whole(job: Job, place: int, outcome: Row) -> Row:
    return provenance() | job.rows[place] | {"device": job.device} | outcome


def provenance() -> Row:
    """The columns that describe this process, now."""
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    return {**_installation(), "time": now}


@cache
def ask_for_cpu() -> Future[Any]:
    """cpuinfo sleeps for a second to read the clock rate, so it is asked while the work goes on."""
    return ThreadPoolExecutor(1).submit(cpuinfo.get_cpu_info)


@cache
def _installation() -> Row:
    return {
        "minwidth_version": metadata.version("minwidth"),
        "torch_version": str(torch.__version__),
        "commit": _commit(),
        "cpu": ask_for_cpu().result().get("brand_raw"),
        "format_version": FORMAT_VERSION,
    }


def _commit() -> str | None:
    """The commit of this package, never that of a repository it merely lies inside."""
    origin = json.loads(metadata.distribution("minwidth").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return str(origin["vcs_info"]["commit_id"])
    package = Path(__file__).parents[1]
    with suppress(OSError, subprocess.CalledProcessError):
        git(package, "ls-files", "--error-unmatch", "__init__.py")
        edited = git(package, "status", "--porcelain", ".", "../../plugins")
        return git(package, "rev-parse", "HEAD") + ("-dirty" if edited else "")
    return None
