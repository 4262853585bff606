"""The commands' arguments. Nothing here imports torch."""

from argparse import SUPPRESS, ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from importlib import metadata

from minwidth.cli import flags
from minwidth.problem import MAX_DEPTH

_DESCRIPTION = """\
A plugin-based benchmark suite across activation functions, built on the
minimum-width theorem. Register an activation with its emulation of ReLU, and:

  1. build minimum-width networks: `run`, `build`, `compare` and `bench`
  2. convert a trained model: `mw.convert`, in Python
  3. compare it in training: `score`, `study` and `cost`"""


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "minwidth", description=_DESCRIPTION, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=metadata.version("minwidth"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_arguments) in _COMMANDS.items():
        add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def _width(text: str) -> int | str:
    return text if text == "any" else int(text)


def _tolerance(text: str) -> float | str:
    return text if text == "best" else float(text)


# argparse names a type in its errors.
_width.__name__, _tolerance.__name__ = "width", "tolerance"


def _run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--suite", help="a suite's name or a TOML file (default: quick, unless --target is given)")
    flags.repeatable(parser, "--activation", "activations", "default: all")
    flags.repeatable(parser, "--target", "targets", "a name from `minwidth list`, or a CSV file")
    flags.columns(parser)
    flags.repeatable(
        parser, "--tolerance", "tolerances", "relative error (default: 0.01)", type=float
    )
    flags.repeatable(parser, "--p", "p", "the norm's exponent, or inf (default: 2)", type=float)
    flags.repeatable(parser, "--dtype", "dtypes", "float64 (default) or float32")
    flags.repeatable(
        parser, "--method", "methods", "see `minwidth list methods` (default: constructed)"
    )
    flags.repeatable(parser, "--seed", "seeds", "default: the method's own", type=int)
    flags.plugins(parser)
    flags.max_depth(parser, default=None)
    add("--dry-run", action="store_true", help="list the cases with their estimated depth")
    flags.execution(parser)


def _score(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("activations", nargs="*", metavar="NAME|FILE.py", help="default: all")
    add("--baseline", default="gelu", metavar="NAME", help="default: %(default)s")
    help = (
        "score the runs in this file, which has the columns activation, seed, loss and perhaps step"
    )
    add("--runs", metavar="FILE.csv", help=help)
    flags.setting(parser, "setting", "narrow")
    flags.counts(
        parser,
        problems="how many (default: the setting's)",
        seed="draws other problems (default: 0)",
        depth="hidden layers (default: the setting's)",
        width="default: the setting's",
        budget="steps for each problem (default: the setting's)",
    )
    help = "take each function as written, and not in its standard form"
    form = parser.add_mutually_exclusive_group().add_argument
    form("--as-typed", dest="standardise", action="store_false", default=SUPPRESS, help=help)
    help = "take each function in its standard form, in any setting"
    form("--standardise", action="store_true", default=SUPPRESS, help=help)
    flags.repeatable(
        parser, "--family", "families", "of problems, or a set of them (default: the setting's)"
    )
    flags.table_format(parser)
    flags.plugins(parser)
    flags.execution(parser)
    flags.repeats(parser)


def _study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("candidates", nargs="+", metavar="NAME|FILE.py", help="one activation or a sweep")
    flags.repeatable(parser, "--baseline", "baselines", "default: gelu", metavar="NAME")
    flags.setting(parser, "settings", "all")
    add("--precision", type=float, help="the half-width to reach (default: each setting's own)")
    add("--margin", type=float, help="leads within it are equivalent (default: each setting's own)")
    flags.counts(
        parser,
        max_problems="the cap in each setting (default: six times the setting's own, or more)",
        seed="draws other problems (default: 0)",
    )
    flags.plugins(parser)
    flags.execution(parser, "study")
    flags.repeats(parser)


def _cost(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("activations", nargs="*", metavar="NAME|FILE.py", help="default: all")
    add("--baseline", default="gelu", metavar="NAME", help="default: %(default)s")
    add("--dtype", default="float32", help="float64, float32 (default), float16 or bfloat16")
    flags.counts(
        parser,
        size="the elements in a call (default: 262144)",
        rounds="how often each is timed (default: 15)",
    )
    add("--compile", action="store_true", help="time each under torch.compile")
    add("--device", default="cpu", help="such as cuda (default: cpu)")
    flags.table_format(parser)
    flags.plugins(parser)


def _bench(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("activations", nargs="+", metavar="NAME|FILE.py")
    folder = f"{flags.DEFAULT_FOLDER}/asv"
    add("-o", "--out", default=folder, metavar="DIR", help="default: %(default)s")
    flags.plugins(parser)


def _list(parser: ArgumentParser) -> None:
    kinds = ["activations", "targets", "methods", "settings", "suites"]
    parser.add_argument("what", nargs="?", choices=kinds)
    flags.table_format(parser)
    flags.plugins(parser)


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    flags.folders(parser)
    add("--metric", help="any numeric column (default: the method's own)")
    add(
        "--baseline",
        metavar="ACTIVATION",
        help="show ratios to this activation, or differences of digits",
    )
    add("--ranking", action="store_true", help="rank the activations across the tasks")
    flags.repeatable(
        parser, "--where", "where", "keep these rows only", metavar="COLUMN=VALUE", default=[]
    )
    flags.table_format(parser)


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("subjects", nargs="+", metavar="NAME|FILE.py")
    flags.plugins(parser)


def _new(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--package", action="store_true", help="an installable one, with a test")
    parser.add_argument("--out", default=".", metavar="DIR", help="default: this folder")


def _build(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET|FILE.csv")
    flags.columns(parser)
    add("--activation", help="default: relu, or gelu with `--tolerance best`")
    add("--method", help="see `minwidth list methods` (default: constructed, or else fitted)")
    help = "relative error, or `best` for noisy data (default: 0.01, or none with --depth)"
    add("--tolerance", type=_tolerance, metavar="ERROR|best", help=help)
    flags.counts(
        parser,
        depth="for a fit (default: the least that meets the tolerance)",
        budget="a fit's steps",
        seed="default: 0",
    )
    help = "for a fit: `any` finds the fewest parameters (default: the minimum)"
    add("--width", type=_width, default=SUPPRESS, metavar="N|any", help=help)
    add("--p", type=float, default=2, help="the norm's exponent, or inf (default: 2)")
    help = (
        "prove the error at every point; needs --p inf, a target with a Lipschitz constant, and "
        "an exact emulation such as relu's"
    )
    add("--guaranteed", action="store_true", default=SUPPRESS, help=help)
    add("--dtype", default="float64", help="float64 (default) or float32")
    flags.max_depth(parser, default=MAX_DEPTH)
    add("-o", "--out", required=True, metavar="FILE", help="a .safetensors, .onnx or .pt2 file")
    flags.plugins(parser)


def _theorems(parser: ArgumentParser) -> None:
    flags.repeatable(
        parser, "--activation", "activations", "try this one beside ReLU (default: all)"
    )
    flags.plugins(parser)


def _report(parser: ArgumentParser) -> None:
    flags.folders(parser)
    parser.add_argument("-o", "--out", metavar="FILE", help="default: report.html in the first DIR")
    parser.add_argument(
        "--history", metavar="DIR", help="asv's results (default: `asv` in or beside the first DIR)"
    )


_COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "new": ("write a plugin to start from", _new),
    "check": ("check an activation or a plugin file", _check),
    "list": ("show what the plugins register", _list),
    "run": ("build minimum-width networks with each activation, and store the rows", _run),
    "build": ("build one minimum-width network, and save it", _build),
    "bench": ("time a plugin's construction and forward pass with asv", _bench),
    "compare": ("pivot one metric of stored rows, activation by target", _compare),
    "theorems": ("test each result of the paper numerically", _theorems),
    "score": ("compare activations in training, against GELU", _score),
    "study": ("choose among candidates, confirm the winner and write it up", _study),
    "cost": ("time an activation's forward and backward pass", _cost),
    "report": ("write stored results as one HTML page", _report),
}
