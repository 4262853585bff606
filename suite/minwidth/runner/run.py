"""`mw.run`: it sorts its arguments into what to run, where to run it and where the rows go."""

from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import as_list, checked
from minwidth.plugins.catalogue import Plugins
from minwidth.plugins.method import Method, require_device
from minwidth.problem.target import Target
from minwidth.runner.execution import Output, Placement, execute
from minwidth.runner.plan import Request, plan
from minwidth.runner.preview import preview
from minwidth.runner.suite import Suite


def run(
    activations: Iterable[Activation | str] | Activation | str | None = None,
    targets: Iterable[Target | str] | Target | str | None = None,
    tolerances: Iterable[float] | float | None = None,
    *,
    suite: str | Path | None = None,
    p: Iterable[float] | float | None = None,
    dtypes: Iterable[str] | str | None = None,
    methods: Iterable[Method | str] | Method | str | None = None,
    seeds: Iterable[int] | int | None = None,
    max_depth: int | None = None,
    options: dict[str, dict[str, Any]] | None = None,
    training: dict[str, Any] | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    out: str | Path | None = None,
    force: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: bool = False,
) -> pd.DataFrame:
    """Run every combination of activations, tasks and methods.

    Args:
        activations: Activations or their names. The default is all.
        targets: Targets, their names or CSV files. With no `suite` either, the suite `quick` runs.
        tolerances: The relative errors to meet.
        suite: A suite's name or TOML file. The other arguments override it.
        p: The norms' exponents.
        dtypes: "float64", "float32" or both.
        methods: Methods or their names. The default is "constructed".
        seeds: The seeds, in place of each method's own.
        max_depth: A task that needs more layers is refused.
        options: A table of options for each method, under its name.
        training: The same as `options["trained"]`.
        device: Where the methods that can use a device run.
        plugins: Plugin files that register the names.
        out: A folder that stores each case as it ends. Stored cases are kept unless they changed.
        force: Redo the stored cases too.
        workers: The number of processes. By default, cases run in this one.
        timeout: The seconds that a case may take in a worker.
        executor: A `concurrent.futures` executor to run on.
        scheduler: The address of a Dask scheduler to run on.
        dry_run: Only list the cases, with their estimated depths.
        progress: Show a progress bar.

    Returns:
        A row for each case, whether it succeeds or not.

    Example:
        >>> mw.run(["gelu", "tanh"], "runge", 0.1)["status"].tolist()
        ['ok', 'unsupported']
    """
    choices = {
        "activations": activations,
        "targets": targets,
        "tolerances": tolerances,
        "p": p,
        "dtypes": dtypes,
        "methods": methods,
        "seeds": seeds,
        "max_depth": max_depth,
        "options": options,
        "training": training,
    }
    given = checked(Suite, {key: value for key, value in choices.items() if value is not None})
    placement = Placement(workers, timeout, executor, scheduler)
    planned = plan(Request(given, suite, tuple(as_list(plugins)), device))
    if dry_run:
        return preview(planned.jobs)
    if not (executor or scheduler):
        require_device(device)
    return execute(planned, placement, Output(out, force, progress))
