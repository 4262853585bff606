"""Have asv time commits of this repository, each installed into an environment of asv's own."""

import os
import subprocess
from pathlib import Path

from asv.commands.run import Run
from asv.config import Config
from asv.machine import Machine

from minwidth.timing.machine import machine

ROOT = Path(__file__).parents[1]
SCRATCH = ROOT / ".asv"
#: The last release.
RELEASE = "37925ca"


def full(commit: str) -> str:
    return subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()


def time_commits(commits: list[str], benchmarks: list[str], results: Path) -> None:
    """Commits that `results` already holds are skipped. asv lists the benchmarks at the first."""
    os.chdir(ROOT)
    # A fork server imports torch once for all benchmarks, and is safe on one thread. pip would
    # spend a minute compiling all of torch, so Python compiles and keeps what is imported.
    os.environ |= {"OMP_NUM_THREADS": "1", "PIP_COMPILE": "false", "PYTHONDONTWRITEBYTECODE": ""}
    host, known = machine(), str(SCRATCH / "machines.json")
    host["machine"] = os.environ.get("MACHINE", host["machine"])
    SCRATCH.mkdir(exist_ok=True)
    Machine.load(_path=known, machine_name=host["machine"], **host)
    conf = Config.load()
    conf.results_dir = str(results)
    Run.run(
        conf,
        range_spec=[full(commit) for commit in commits],
        bench=benchmarks,
        machine=host["machine"],
        _machine_file=known,
        skip_existing_commits=True,
        show_stderr=True,
        launch_method="forkserver",
    )
