"""The activations to benchmark, in an order that never changes.

asv lists the parameters once, and then gives each commit only an index into that list. So the
list is kept in a file that only grows: an index means the same name whichever commit reads it.
"""

import json
import os
from pathlib import Path

import minwidth as mw

#: The folder .asv of the checkout. `mw.bench` gives another, as the package may be installed.
SCRATCH = Path(os.environ.get("MINWIDTH_ASV_SCRATCH", Path(__file__).parents[4] / ".asv"))
_FILE = SCRATCH / "roster.json"

#: Plugin files to benchmark beside the installed plugins.
FILES = [path for path in os.environ.get("MINWIDTH_ASV_PLUGINS", "").split(os.pathsep) if path]
INSTALLED = mw.activations(FILES)
#: The package loads lazily. Loading it here lets asv's fork server do so once for all benchmarks.
_LOADED = mw.construct, getattr(mw, "score", None)


def roster() -> list[str]:
    """The name of every activation seen so far, in the order in which they were first seen.

    Use it as a benchmark's first parameter. asv numbers the combinations of parameters in order, so
    only then does a new name leave the earlier numbers unchanged. `mw.bench` runs one commit
    only, and names its few activations itself.
    """
    if "MINWIDTH_ASV_ROSTER" in os.environ:
        names = json.loads(os.environ["MINWIDTH_ASV_ROSTER"])
        if lacking := set(names) - set(INSTALLED):
            raise LookupError(f"no plugin registered {', '.join(lacking)}")
        return list(names)
    known: list[str] = json.loads(_FILE.read_text()) if _FILE.exists() else []
    if new := sorted(set(INSTALLED) - set(known)):
        _FILE.parent.mkdir(exist_ok=True)
        _FILE.write_text(json.dumps(known + new))
    return known + new


def require(name: str) -> mw.Activation:
    """The activation, or asv's signal to skip a plugin that this commit lacks."""
    if name not in INSTALLED:
        raise NotImplementedError(name)
    return INSTALLED[name]
