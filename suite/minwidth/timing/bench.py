"""`mw.bench`: a plugin's construction and forward pass, timed by asv beside the baseline's."""

import logging
import subprocess
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list
from minwidth.errors import InputError, ToleranceMissed, Unsupported
from minwidth.files import git, require_writable
from minwidth.paper.construction.construct import construct
from minwidth.plugins.catalogue import Catalogue, Plugins, find_subjects
from minwidth.plugins.shelves import not_a_gate
from minwidth.report.tables.history import load_history
from minwidth.report.tables.timings import timings
from minwidth.scoring.board import BASELINE
from minwidth.timing.benchmarks import TARGET, TOLERANCE

_CONSTRUCTED = "franke.Construct.time_construct", "franke.Forward.time_forward"
_FITTED = "fitting.Fit.time_4000_steps", "fitting.Forward.time_forward"


def bench(
    activations: Iterable[str | Path] | str | Path,
    out: str | Path = "results/local/asv",
    *,
    plugins: Plugins = (),
) -> pd.DataFrame:
    """Have asv time the construction and the forward pass of each activation, beside GELU's.

    An activation with no emulation is timed on a fitted network. It needs the extra `asv`.

    Args:
        activations: Plugin files, or the names of registered activations.
        out: The folder that keeps every run, for `mw.load_history` and the report. A run is named
            by the commit of the plugin's repository, or by its time if that has changes.
        plugins: Plugin files that register the names.

    Returns:
        This run's rows of `mw.load_history`, with a `label` for what was timed, and with
        `over_baseline`, its ratio over GELU's. The last run that timed the same thing on this
        machine gives `last_commit`, `last_value` and `change`, the ratio now over the ratio then.

    Examples:
        >>> mw.bench("silu", "timings")[["activation", "label", "value"]]  # doctest: +SKIP
    """
    if find_spec("asv") is None:
        raise InputError("timing a plugin needs the extra `asv`: pip install asv")
    from minwidth.timing.asv_run import run_into  # it imports asv

    folder = Path(out).expanduser().absolute()
    require_writable(folder)
    catalogue, chosen = _subjects(as_list(activations), plugins)
    baseline = catalogue.activations.find(BASELINE)
    timed: dict[str, list[str]] = {}
    for each in chosen:
        for benchmark in _benchmarks_for(each):
            timed[benchmark] = list(
                dict.fromkeys([*timed.get(benchmark, [baseline.name]), each.name])
            )

    now = datetime.now(UTC)
    own_files = [catalogue.activations.sources[each.name].file() for each in chosen]
    commit = _commit_of(own_files, folder) or now.strftime("%Y-%m-%dT%H:%M:%S")
    logging.getLogger("minwidth").warning("Timing with asv, for a minute or two ...")
    run_into(folder, commit, now, timed, catalogue.files)
    return timings(load_history(folder), now, BASELINE)


def _subjects(subjects: list[str | Path], plugins: Plugins) -> tuple[Catalogue, list[Activation]]:
    if not subjects or not all(isinstance(each, str | Path) for each in subjects):
        raise InputError("name a plugin file or an activation, as asv loads it in other processes")
    catalogue, chosen = find_subjects(subjects, plugins)
    return catalogue, [not_a_gate(each) for each in chosen]


def _benchmarks_for(activation: Activation) -> tuple[str, str]:
    """A first construction shows whether there is one to time, and explains a miss."""
    try:
        construct(TARGET, activation, TOLERANCE)
    except Unsupported as error:
        cause = str(error).partition(";")[0]
        logging.getLogger("minwidth").warning(f"Timing a fitted network, since {cause}.")
        return _FITTED
    except ToleranceMissed as miss:
        raise InputError(f"nothing was timed, as the construction missed: {miss}") from None
    return _CONSTRUCTED


def _commit_of(files: list[Path], out: Path) -> str | None:
    """The commit that holds these files, unless its repository has changes.

    A change is an edit of a tracked file, or new Python code, which the plugin might import.
    """
    try:
        top = Path(git(files[0].parent, "rev-parse", "--show-toplevel")).resolve()
        git(top, "ls-files", "--error-unmatch", "--", *(f":(literal){file}" for file in files))
        edited = git(top, "diff", "--name-only", "-z", "HEAD").split("\0")
        new = git(top, "ls-files", "--others", "--exclude-standard", "--", "*.py")
        commit = git(top, "rev-parse", "HEAD")
    except (OSError, subprocess.CalledProcessError):
        return None
    paths = [top / name for name in edited if name]
    # The results of earlier runs may be tracked too, and are no change of the plugin.
    changed = [
        path for path in paths if path.suffix != ".json" or out.resolve() not in path.parents
    ]
    return None if changed or new else commit
