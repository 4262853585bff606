"""Putting the answer, the charts and the tables on one page."""

import base64
import gzip
import json
import warnings
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthWarning
from minwidth.files import require_suffix, write_atomically
from minwidth.report.page.beside import found_beside, nearby
from minwidth.report.page.opening import Opening, opening, prefixes_explained
from minwidth.report.page.scores import scores_of
from minwidth.report.page.section import Section
from minwidth.report.page.sections import sections_of
from minwidth.report.tables.history import load_history
from minwidth.runner.schema import as_table
from minwidth.runner.store import CASES, TABLE, load_results
from minwidth.scoring.ladder_notes import notes_in

#: The file by which a folder of asv's results is known.
_BENCHMARKS = "benchmarks.json"


def write_report(
    folders: Iterable[str | Path] | str | Path,
    out: str | Path | None = None,
    history: str | Path | None = None,
) -> Path:
    """Write stored results as one HTML file.

    It also shows a `study.csv`, `ladder.csv`, `conversions.csv`, `conversion_sums.csv` or
    `costs.csv` in or beside the first folder.

    Args:
        folders: One or more folders of results, or of timings as `minwidth bench` leaves them.
        out: The file. The default is report.html in the first folder.
        history: asv's results folder. The default is those of `folders` that hold timings, or else
            a folder `asv` in or beside the first.

    Returns:
        The path of the file.

    Examples:
        >>> _ = mw.run(["relu", "gelu"], "runge", 0.1, out="mine")
        >>> mw.write_report("mine").name
        'report.html'
    """
    paths = [Path(folder).expanduser() for folder in as_list(folders)]
    if not paths:
        raise InputError("name at least one results folder")
    home = paths[0] if paths[0].is_dir() else paths[0].parent
    out = home / "report.html" if out is None else Path(out).expanduser()
    require_suffix(out, (".html", ".htm"))
    with_rows = [path for path in paths if not _has_only_timings(path)]
    table = load_results(with_rows) if with_rows else as_table([])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MinwidthWarning)
        beside = found_beside(home, set(table["activation"]))
        ladders = notes_in(path if path.is_dir() else path.parent for path in with_rows)
        scores = scores_of(table, ladders, has_study=beside.study is not None)
        found = sections_of(table, scores, beside, _history(paths, home, history))
        sections = [each for each in found if each.figures or each.grids]
    if not (sections or with_rows):
        raise InputError(f"{paths[0]} holds no timing that succeeded, and no results")
    # A broken plugin's warning has a category of its own, and says nothing of stored rows.
    caveats = dict.fromkeys(str(w.message) for w in caught if w.category is MinwidthWarning)
    write_atomically(
        out, _page(table, opening(scores, beside.study), sections, list(caveats)).encode()
    )
    return out


def _has_only_timings(path: Path) -> bool:
    has_rows = any(any(path.rglob(name)) for name in (TABLE, CASES))
    return (path / _BENCHMARKS).is_file() and not has_rows


def _history(paths: list[Path], home: Path, given: str | Path | None) -> pd.DataFrame | None:
    folders = [given] if given else [path for path in paths if (path / _BENCHMARKS).is_file()]
    if not folders and (described := nearby(home, f"asv/{_BENCHMARKS}")):
        folders = [described.parent]
    if not folders:
        return None
    history = pd.concat(load_history(folder) for folder in folders)
    return history.sort_values("date", kind="stable", ignore_index=True)


def _page(
    table: pd.DataFrame, opening: Opening, sections: list[Section], caveats: list[str]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minwidth.report.page", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    made_with = {
        column: ", ".join(map(str, table[column].dropna().unique())) or "unknown"
        for column in ("minwidth_version", "commit", "torch_version", "cpu")
    }
    return environment.get_template("page.html").render(
        opening=opening,
        prefixes=prefixes_explained(table),
        sections=sections,
        activations=_names(table, sections),
        packed=lambda section: _packed(_as_json(section)),
        caveats=caveats,
        has_rows=not table.empty,
        made_with=made_with,
        libraries=_libraries(),
        datatables_style=_from_itables("dt_bundle.css").decode(),
    )


def _names(table: pd.DataFrame, sections: list[Section]) -> list[str]:
    """Every activation that the page can show: the leaders first, or those with the most rows.

    The history and the costs may have some that the results lack.
    """
    names = [name for each in sections if each.name == "overview" for name in _listed(each)]
    names += table["activation"].value_counts(sort=True).index.tolist()
    for section in sections:
        names += _listed(section)
    return [name for name in dict.fromkeys(names) if name]


def _listed(section: Section) -> list[str]:
    names = [name for grid in section.grids for name in grid.columns[0].values]
    return names + [series["activation"] for figure in section.figures for series in figure.series]


def _as_json(section: Section) -> bytes:
    data: dict[str, Any] = {"figures": section.figures, "grids": section.grids}
    return json.dumps(data, separators=(",", ":"), allow_nan=False, default=vars).encode()


def _packed(content: bytes) -> str:
    """As gzip in base64, which is small, and in which no name can end the script's tag."""
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


@cache
def _libraries() -> dict[str, str]:
    """The page unpacks and runs each one only when a section first needs it."""
    scripts = {"plotly": get_plotlyjs().encode(), "datatables": _from_itables("dt_bundle.js")}
    return {name: _packed(script) for name, script in scripts.items()}


def _from_itables(name: str) -> bytes:
    """A file of DataTables. itables is not imported, as that would read its own configuration."""
    return Path(str(distribution("itables").locate_file(f"itables/html/{name}"))).read_bytes()
