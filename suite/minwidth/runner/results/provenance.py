"""Which software and hardware produced a row."""

import json
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cpuinfo
import torch

from minwidth.plugins.columns import Row
from minwidth.runner.results.schema import FORMAT_VERSION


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
    with suppress(OSError, subprocess.CalledProcessError):
        _git("ls-files", "--error-unmatch", "__init__.py")
        # `make results` rewrites the standings on its way, and no row depends on them.
        edited = _git("status", "--porcelain", ".", "../../plugins", ":!scoring/standings.json")
        return _git("rev-parse", "HEAD") + ("-dirty" if edited else "")
    return None


def _git(*arguments: str) -> str:
    package = Path(__file__).parents[2]
    command = ["git", "-C", str(package), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
