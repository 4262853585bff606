"""`mw.run`: it sorts its arguments into what to run, where to run it and where the rows go."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import checked
from minwidth.errors import InputError
from minwidth.plugins.catalogue import Plugins
from minwidth.plugins.method import Method
from minwidth.problem.target import Target
from minwidth.runner.assessment import Building
from minwidth.runner.execution import Runner, Running
from minwidth.runner.job import Job
from minwidth.runner.plan import Suite, plan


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
    plugins: Plugins = (),
    dry_run: bool = False,
    **running: Unpack[Running],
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
        plugins: Plugin files that register the names.
        dry_run: Only list the cases, with their estimated depths.
        running: Where and how to run: `out`, `force`, `workers`, `timeout`, `executor`,
            `scheduler`, `device` and `progress`, as in `help(mw.Running)`.

    Returns:
        A row for each case, whether it succeeds or not.

    Examples:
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
    runner = Runner(running)
    jobs, found = plan(given, suite, plugins, runner.device)
    if dry_run:
        return _preview(jobs)
    if not runner.is_local and found.timeout:
        raise InputError(
            "the suite sets `timeout`, which cannot be enforced on an executor or Dask"
        )
    if runner.is_local:
        running["workers"] = running.get("workers") or found.workers
        running["timeout"] = running.get("timeout") or found.timeout
    with Runner(running) as runner:
        runner.require_devices("float64")
        return runner.execute([job for job, _ in jobs])


def _preview(jobs: list[tuple[Job, Building]]) -> pd.DataFrame:
    """A row for each job, with what its method can tell before anything is built."""
    rows = [
        {**job.rows[0], "rows": len(job.rows), **work.method.estimate(work.cases[0])}
        for job, work in jobs
    ]
    shown = ["activation", "target", "method", "tolerance", "p", "dtype"]
    return pd.DataFrame(rows, columns=[*shown, "rows", "estimated_depth", "note"])
