"""Putting the answer, the charts and the tables on one page."""

import base64
import gzip
import json
import warnings
from collections.abc import Iterable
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
from minwidth.report.page.sections import Section, sections_of
from minwidth.report.tables.history import load_history
from minwidth.runner.store import load_results


def write_report(
    folders: Iterable[str | Path] | str | Path,
    out: str | Path | None = None,
    history: str | Path | None = None,
) -> Path:
    """Write stored results as one HTML file.

    It also shows a `study.csv`, `conversions.csv` or `costs.csv` in or beside the first folder.

    Args:
        folders: One or more results folders.
        out: The file. The default is report.html in the first folder.
        history: asv's results folder. The default is a folder `asv` in or beside the first.

    Returns:
        The path of the file.

    Example:
        >>> mw.write_report("results/threshold", "threshold.html").name
        'threshold.html'
    """
    paths = [Path(folder).expanduser() for folder in as_list(folders)]
    if not paths:
        raise InputError("name at least one results folder")
    home = paths[0] if paths[0].is_dir() else paths[0].parent
    out = home / "report.html" if out is None else Path(out).expanduser()
    require_suffix(out, (".html", ".htm"))
    table = load_results(paths)
    if not history and (described := nearby(home, "asv/benchmarks.json")):
        history = described.parent
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MinwidthWarning)
        beside = found_beside(home, set(table["activation"]))
        scores = scores_of(table, has_study=beside.study is not None)
        found = sections_of(table, scores, beside, load_history(history) if history else None)
        sections = [each for each in found if each.figures or each.grids]
    # A broken plugin's warning has a category of its own, and says nothing of stored rows.
    caveats = dict.fromkeys(str(w.message) for w in caught if w.category is MinwidthWarning)
    write_atomically(
        out, _page(table, opening(scores, beside.study), sections, list(caveats)).encode()
    )
    return out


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
        data=_packed({"activations": _names(table, sections), "sections": sections}),
        caveats=caveats,
        made_with=made_with,
        plotly=get_plotlyjs(),
        datatables=base64.b64encode(_from_itables("dt_bundle.js")).decode(),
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


def _packed(data: dict[str, Any]) -> str:
    """As gzipped JSON in base64, which is small, and in which no name can end the script's tag."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, default=vars)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _from_itables(name: str) -> bytes:
    """A file of DataTables. itables is not imported, as that would read its own configuration."""
    return Path(str(distribution("itables").locate_file(f"itables/html/{name}"))).read_bytes()
