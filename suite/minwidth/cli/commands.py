"""What each command prints. Each returns whether all went well."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import minwidth as mw
from minwidth.cli.parser import make_parser
from minwidth.errors import unknown_name
from minwidth.methods.fitted.noise import USE_BEST
from minwidth.network.export import EXPORTS, require_exportable
from minwidth.plugins.catalogue import find_activation, find_target
from minwidth.plugins.skeleton import new_plugin
from minwidth.problem.csv import is_csv
from minwidth.problem.task import dtype_name
from minwidth.report.tables.costs import cost_sentences
from minwidth.report.tables.formats import as_text
from minwidth.report.tables.history import short_name
from minwidth.report.tables.listing import listing
from minwidth.report.tables.scores import conclusion, standing_sentences
from minwidth.report.tables.selection import select
from minwidth.report.tables.studies import study_sentences
from minwidth.report.tables.summary import summary
from minwidth.report.tables.timings import timing_sentences
from minwidth.runner.building import BEST, build, expectation
from minwidth.runner.checkup import check_all
from minwidth.runner.store import TABLE
from minwidth.scoring.elsewhere import read_runs
from minwidth.scoring.leads import NO_VERDICT

#: The flags that choose a file's columns.
_COLUMN_FLAGS = ("x", "y", "ignore")
#: The arguments of `score` that also apply to a file of runs.
_WITH_RUNS = ("runs", "activations", "baseline", "ladder", "format", "words")


def _options(arguments: Namespace, *left_out: str) -> dict[str, Any]:
    """The arguments of the library's call. CSV files are read here if flags choose columns."""
    options = {k: v for k, v in vars(arguments).items() if k not in ("command", "words", *left_out)}
    for name in {"options", "ladder"} & set(options):
        options[name] = dict(options[name])
    columns = {flag: options.pop(flag, []) for flag in _COLUMN_FLAGS}
    if given := [flag for flag in _COLUMN_FLAGS if columns[flag]]:
        named = [options["target"]] if "target" in options else options["targets"] or []
        if not any(map(is_csv, named)):
            raise mw.InputError(f"--{given[0]} names a column of a CSV file, and no target is one")
        read = [
            mw.Target.from_csv(each, **columns) if is_csv(each) else each
            for each in dict.fromkeys(named)
        ]
        options |= {"target": read[0]} if "target" in options else {"targets": read}
    return options


def _run(arguments: Namespace) -> bool:
    options = _options(arguments)
    table = mw.run(**options, progress=True)
    if arguments.dry_run:
        print(as_text(table, labels=3, fold=False), f"\n{len(table)} cases", sep="\n")
        return True
    print(summary(table), f"\nSaved to {Path(arguments.out) / TABLE}", sep="\n")
    return not table["status"].isin(["failed", "timeout"]).any()


def _score(arguments: Namespace) -> bool:
    options = _options(arguments, "format", "runs")
    options["activations"] = arguments.activations or None
    if len(options.get("setting", [])) == 1:  # a list of one would give a table over settings
        (options["setting"],) = options["setting"]
    board = _logged(arguments) if arguments.runs else mw.score(**options, progress=True)
    if arguments.dry_run:
        return _bill(board, arguments.format)
    print(mw.render(board, format=arguments.format))
    if arguments.format == "terminal":
        print("", conclusion(board), sep="\n")
    if arguments.format == "terminal" and arguments.activations and not arguments.runs:
        for sentence in standing_sentences(board, arguments.out):
            print(sentence)
    return not (board["verdict"] == NO_VERDICT).any()


def _logged(arguments: Namespace) -> pd.DataFrame:
    """The table of the runs in a file. A flag about training would be lost, so it is refused."""
    usual = vars(make_parser().parse_args(["score"]))
    for name, value in vars(arguments).items():
        if name not in _WITH_RUNS and value != usual.get(name):
            raise mw.InputError(f"--runs scores the runs in a file, and takes no `{name}`")
    runs = read_runs(arguments.runs)
    if arguments.activations and "activation" in runs:
        for name in set(arguments.activations) - set(runs["activation"]):
            raise unknown_name("activation", name, runs["activation"].dropna())
        runs = runs[runs["activation"].isin([*arguments.activations, arguments.baseline])]
    ladder = dict(getattr(arguments, "ladder", []))
    for name, values in ladder.items():
        if values and name in runs:
            runs = runs[runs[name].isin(values)]
    return mw.scoreboard(runs, arguments.baseline, ladder=list(ladder))


def _bill(table: pd.DataFrame, format: str = "terminal") -> bool:
    print(as_text(table, format, labels=2))
    if format == "terminal":
        least, most = table[["least", "most"]].sum()
        total = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        print(f"\n{total} runs, less any that are stored. Nothing was trained.")
    return True


def _study(arguments: Namespace) -> bool:
    table = mw.study(**{k: v for k, v in _options(arguments).items() if v is not None})
    if arguments.dry_run:
        return _bill(table)
    print(
        mw.render(table),
        f"\nThe tables, the figure and the methods are in {arguments.out}\n",
        sep="\n",
    )
    print(*study_sentences(table), sep="\n")
    return not (table["verdict"] == NO_VERDICT).any()


def _cost(arguments: Namespace) -> bool:
    options = _options(arguments, "format")
    options["activations"] = arguments.activations or None
    table = mw.cost(**options)
    print(mw.render(table, format=arguments.format))
    if arguments.format == "terminal":
        print("", *cost_sentences(table), sep="\n")
    return not (table["reason"] != "").any()


def _bench(arguments: Namespace) -> bool:
    table = mw.bench(**_options(arguments))
    stored = f"Stored as {short_name(table['commit'].iloc[0])} in {arguments.out}"
    print(mw.render(table), "", stored, *timing_sentences(table), sep="\n")
    return True


def _list(arguments: Namespace) -> bool:
    print(listing(arguments.what, arguments.plugins, arguments.format))
    return True


def _compare(arguments: Namespace) -> bool:
    table = select(mw.load_results(arguments.folders), arguments.where)
    options = {"format": arguments.format, "ranking": arguments.ranking}
    print(mw.render(table, arguments.metric, arguments.baseline, **options))
    return True


def _new(arguments: Namespace) -> bool:
    written = new_plugin(arguments.name, arguments.out, arguments.package)
    path, name = shlex.quote(str(written)), arguments.name.removesuffix(".py")
    run = f"minwidth run --activation {name} --activation gelu"
    steps = [f"minwidth check {path}", f"{run} --plugin {path}", f"minwidth score {path}"]
    steps.append(f"minwidth bench {path}")
    if arguments.package:
        steps = [f"pip install -e {path}/", f"pytest {path}", run, f"minwidth score {name}"]
        steps.append(f"minwidth bench {name}")
    print(f"Wrote {path}. Put your function in it, and then:", *steps, sep="\n  ")
    return True


def _check(arguments: Namespace) -> bool:
    checkups = check_all(arguments.subjects, arguments.plugins)
    print(*checkups, sep="\n\n")
    return all(checkups)


def _build(arguments: Namespace) -> bool:
    best = arguments.tolerance == BEST
    name = arguments.activation or ("gelu" if best else "relu")
    activation, out = find_activation(name, arguments.plugins), Path(arguments.out).expanduser()
    require_exportable(out, activation, dtype_name(arguments.dtype))
    options = _options(arguments, "out", "activation")
    target = options["target"] = find_target(options["target"], arguments.plugins)
    try:
        net, measured = build(**options, activation=activation)
    except mw.ToleranceMissed as miss:
        if USE_BEST not in str(miss):
            raise
        raise mw.ToleranceMissed(f"{miss}:\n  {_with_best_tolerance(arguments.words)}") from None
    net.save(out)
    box = f" on {target.box_in_words}" if target.everywhere else ""
    print(f"Saved {net.extra_repr()} to {arguments.out}: error {measured.error:.3g}{box}")
    if net.sup_bound is not None and out.suffix.lower() in EXPORTS:
        print("The guarantee does not cover an export; a .safetensors file keeps it")
    elif net.sup_bound is not None:
        print(f"No point of the box has an absolute error over {net.sup_bound!r}")
    if best:
        print(expectation(measured))
    if net.d_out > 1:
        print("Its outputs in order, each with its own error:", measured.by_output)
    if net.columns:
        print("Its inputs, in order:", ", ".join(net.columns))
    return True


def _with_best_tolerance(words: list[str]) -> str:
    """The command that was typed, with `--tolerance best` in place of its tolerance."""
    tolerance = ArgumentParser(add_help=False, allow_abbrev=False)
    tolerance.add_argument("--tolerance")
    others = tolerance.parse_known_args(words)[1]
    return shlex.join(["minwidth", *others, "--tolerance", BEST])


def _theorems(arguments: Namespace) -> bool:
    from minwidth.paper.theorems.evidence import (  # no other command waits for it
        DISCLAIMER,
        verdicts,
    )

    agreeing = []
    for verdict in verdicts(arguments.activations, arguments.plugins):
        print(verdict, flush=True)
        agreeing.append(verdict.agrees)
    print(f"\n{sum(agreeing)} of {len(agreeing)} claims agree. {DISCLAIMER}")
    return all(agreeing)


def _report(arguments: Namespace) -> bool:
    print(f"Wrote {mw.write_report(arguments.folders, arguments.out, arguments.history)}")
    return True


COMMANDS: dict[str, Callable[[Namespace], bool]] = {
    "score": _score,
    "study": _study,
    "cost": _cost,
    "run": _run,
    "bench": _bench,
    "list": _list,
    "compare": _compare,
    "new": _new,
    "check": _check,
    "build": _build,
    "theorems": _theorems,
    "report": _report,
}
