"""asv as a library, in the current environment. It asks nothing, and needs no file of its own."""

import io
import json
import logging
import os
import platform
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.environment import ExistingEnvironment
from asv.machine import Machine
from asv.results import Results
from asv.runner import BENCHMARK_RUN_SCRIPT, run_benchmarks
from asv.util import ProcessError, UserError, is_na

from minwidth.errors import InputError, describe
from minwidth.files import write_atomically
from minwidth.timing.machine import machine

#: A user's run gives up on a ratio after this many seconds on a busy machine.
_PATIENCE_S = 5
#: A fork server imports torch once for all benchmarks. It is safe on Linux, on one thread.
_LAUNCH = "forkserver" if sys.platform == "linux" else "spawn"
_DESCRIBED = "benchmarks.json"


def run_into(
    folder: Path, commit: str, now: datetime, timed: Mapping[str, list[str]], files: Sequence[Path]
) -> None:
    """Add one file of results to `folder`, or nothing if a benchmark fails.

    `timed` has the activations of each `time_` benchmark, and `files` are the plugin files.
    """
    theirs, host = _described_in(folder), machine()
    with tempfile.TemporaryDirectory() as scratch, _silenced():
        conf = Config.from_json({"repo": scratch, "branches": [None], "results_dir": scratch})
        conf.benchmark_dir = str(Path(__file__).parent / "benchmarks")
        names = list(dict.fromkeys(name for own in timed.values() for name in own))
        variables = {
            "MINWIDTH_ASV_SCRATCH": scratch,
            "OMP_NUM_THREADS": "1",
            "MINWIDTH_ASV_PLUGINS": os.pathsep.join(map(str, files)),
            "MINWIDTH_ASV_ROSTER": json.dumps(names),
            "MINWIDTH_ASV_PATIENCE": str(_PATIENCE_S),
        }
        tagged = {("nobuild", name): value for name, value in variables.items()}
        environment = ExistingEnvironment(conf, sys.executable, {}, tagged)
        # asv names a file after its commit and its interpreter's path. Naming it after the time
        # keeps every run of a commit, and keeps that path out of the folder.
        stamp, python = now.strftime("%Y%m%dT%H%M%S%f"), platform.python_version()
        results = Results(host, {}, commit, round(now.timestamp() * 1000), python, stamp, {})
        described = _discovered(conf, environment, Path(scratch))

        def run(wanted: Mapping[str, list[str]]) -> None:
            patterns = [re.escape(f"{key}({name!r}") for key in wanted for name in wanted[key]]
            chosen = Benchmarks(conf, described.values(), patterns)
            try:
                run_benchmarks(chosen, environment, results, launch_method=_LAUNCH)
            except UserError as error:
                # asv gives Ctrl-C the same type as its own errors.
                if isinstance(error.__context__, KeyboardInterrupt):
                    raise KeyboardInterrupt from None
                raise InputError(f"asv stopped, and nothing was stored: {error}") from None

        run(timed)
        _require_results(results, timed)
        for key, own in timed.items():
            ratio = key.replace(".time_", ".track_") + "_ratio"
            run({ratio: own})
            _require_results(results, [ratio])
            if all(map(is_na, results.get_result_value(ratio, described[ratio]["params"]))):
                break  # the machine is busy, and the other ratios would only wait

        results.save(scratch)
        (file,) = Path(scratch).glob(f"{host['machine']}/*.json")
        versioned = theirs | described | {"version": Benchmarks.api_version}
        write_atomically(folder / _DESCRIBED, json.dumps(versioned, indent=4).encode())
        home = folder / host["machine"]
        about = host | {"version": Machine.api_version}
        write_atomically(home / "machine.json", json.dumps(about, indent=4).encode())
        write_atomically(home / f"{stamp}.json", file.read_bytes())


def _discovered(conf: Any, environment: Any, scratch: Path) -> dict[str, Any]:
    """Each benchmark's description by its name. asv's own search would hide why a plugin failed."""
    file = scratch / "found"
    command = [BENCHMARK_RUN_SCRIPT, "discover", conf.benchmark_dir, str(file)]
    try:
        environment.run(command, cwd=scratch, env={**os.environ, **environment.env_vars})
    except ProcessError as error:
        lines = error.stderr.strip().splitlines() or ["its process died"]
        cause = next((line for line in lines if "PluginWarning: " in line), lines[-1])
        raise InputError(
            "asv could not load the plugin, in a process and a folder of its own: "
            + cause.rpartition("PluginWarning: ")[2]
        ) from None
    return {each["name"]: each for each in json.loads(file.read_bytes())}


def _described_in(folder: Path) -> dict[str, Any]:
    """The benchmarks that the folder already describes, which may be the user's own."""
    try:
        return dict(json.loads((folder / _DESCRIBED).read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot add to {folder / _DESCRIBED} ({describe(error)})") from None


def _require_results(results: Any, benchmarks: Iterable[str]) -> None:
    """asv goes on after a failure, and keeps the benchmark's output, which ends with the cause."""
    for key in benchmarks:
        if results.errcode[key] != 0:
            lines = results.stderr[key].strip().splitlines() or ["its process died"]
            raise InputError(f"the benchmark {key} failed, and nothing was stored: {lines[-1]}")


@contextmanager
def _silenced() -> Iterator[None]:
    """asv logs to the root logger, and prints its own tables."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)
