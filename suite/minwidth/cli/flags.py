"""The flags that several commands share. Nothing here imports torch."""

import ast
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any

from minwidth.problem import MAX_DEPTH

DEFAULT_FOLDER = "results/local"


def repeatable(parser: ArgumentParser, flag: str, dest: str, help: str, **options: Any) -> None:
    options.setdefault("metavar", flag.lstrip("-").upper())
    parser.add_argument(flag, dest=dest, action="append", help=f"{help}; repeatable", **options)


def counts(parser: ArgumentParser, **helps: str) -> None:
    """Whole numbers that are passed on only if they are given."""
    for name, help in helps.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}", type=int, default=SUPPRESS, metavar="N", help=help
        )


def plugins(parser: ArgumentParser) -> None:
    repeatable(
        parser, "--plugin", "plugins", "a plugin file to load", metavar="FILE.py", default=[]
    )


def columns(parser: ArgumentParser) -> None:
    for name, help in {
        "y": "a CSV file's column of outputs (default: the last)",
        "x": "its column of inputs (default: all the others)",
        "ignore": "a column to leave out",
    }.items():
        repeatable(parser, f"--{name}", name, help, metavar="COLUMN", default=[])


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    with suppress(ValueError, SyntaxError):
        return name, ast.literal_eval(value)
    return name, value


def _rungs(text: str) -> tuple[str, list[Any]]:
    name, _, values = text.partition("=")
    return name, [_option(f"={each.strip()}")[1] for each in values.strip("[]").split(",") if each]


def setting(parser: ArgumentParser, dest: str, default: str) -> None:
    """The settings of a score or a study, and what can replace their options and problems."""
    help = f"a name from `minwidth list settings`, `all`, or FILE.py:FUNCTION (default: {default})"
    repeatable(parser, "--setting", dest, help, default=SUPPRESS)
    help = "replaces an option of the setting"
    repeatable(parser, "--option", "options", help, type=_option, metavar="NAME=VALUE", default=[])
    help = "an option that rises from rung to rung; the first measures the effort"
    repeatable(
        parser, "--ladder", "ladder", help, type=_rungs, metavar="NAME=A,B,C", default=SUPPRESS
    )
    help = "print the least and the most runs of each stage, and train nothing"
    parser.add_argument("--dry-run", action="store_true", help=help)
    repeatable(parser, "--target", "targets", "a name or a CSV file, in place of a set")
    columns(parser)


def table_format(parser: ArgumentParser) -> None:
    formats = ["terminal", "csv", "markdown", "latex"]
    parser.add_argument("--format", choices=formats, default="terminal")


def max_depth(parser: ArgumentParser, default: int | None) -> None:
    help = f"refuse deeper networks (default: {MAX_DEPTH})"
    parser.add_argument("--max-depth", type=int, default=default, metavar="N", help=help)


def folders(parser: ArgumentParser) -> None:
    help = f"default: {DEFAULT_FOLDER}"
    parser.add_argument("folders", nargs="*", default=[DEFAULT_FOLDER], metavar="DIR", help=help)


def repeats(parser: ArgumentParser) -> None:
    help = "repeat no run of a training function: reuse its rows unchecked, or redo them if edited"
    parser.add_argument("--no-repeats", dest="repeats", action="store_false", help=help)


def execution(parser: ArgumentParser, folder: str = DEFAULT_FOLDER) -> None:
    add = parser.add_argument
    add("-o", "--out", default=folder, metavar="DIR", help="default: %(default)s")
    add("--force", action="store_true", help="redo the cases that are already stored")
    add("--workers", type=int, metavar="N", help="run the cases in N processes")
    help = "a case's time limit in a worker (default: 3600)"
    add("--timeout", type=float, metavar="SECONDS", help=help)
    add("--scheduler", metavar="ADDRESS", help="run the cases on this Dask cluster")
    help = "where to fit and train, such as cuda:0; each gets a worker (default: cpu)"
    repeatable(parser, "--device", "device", help, default=SUPPRESS)
