"""Rewrite the tables of the README and the manual from the published results.

Each table stands between `<!-- NAME -->` and `<!-- end -->`. Run: python scripts/findings.py
"""

import math
import re
from functools import cache
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import minwidth as mw
from minwidth.report.tables.formats import as_text
from minwidth.report.tables.phrases import lead_cell, ratio_cell

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / name for name in ("README.md", "docs/findings.md", "docs/performance.md")]
SETTINGS = ["classify", "residual", "narrow", "wide", "signals"]
VERDICTS = ["better", "equivalent", "undecided", "worse", "none"]


@cache
def rows(suite: str) -> pd.DataFrame:
    return mw.load_results(ROOT / "results" / suite)


def stored(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "results" / f"{name}.csv").drop(columns="commit")


def markdown(table: pd.DataFrame) -> str:
    """The index makes the columns of labels."""
    return as_text(table.reset_index().rename(columns=str), "markdown", table.index.nlevels)


@cache
def board_of(folder: str) -> pd.DataFrame:
    return mw.scoreboard(rows(f"leaderboard/{folder}"))


def history() -> str:
    return mw.render(mw.load_history(ROOT / "results/asv"))


def winners() -> str:
    table = stored("study/study")
    table["cell"] = [f"{lead_cell(row)} {row['verdict']}" for _, row in table.iterrows()]
    shown = table.set_index(["setting", "activation"])[["problems", "cell"]]
    return markdown(shown.rename(columns={"cell": "lead over gelu"}))


def transfer() -> str:
    table = stored("validation/transfer")
    table["cell"] = [
        "{rho:z.2f} [{low:z.2f}, {high:z.2f}]".format(**row) for _, row in table.iterrows()
    ]
    table["table"] += " (" + table["activations"].astype(str) + ")"
    cells = table.pivot(index="predictor", columns="table", values="cell")
    return markdown(cells.loc[table["predictor"].unique()])


def census() -> str:
    table = {}
    for setting in SETTINGS:
        board = board_of(setting).drop("gelu")
        counts = board["verdict"].value_counts()
        table[setting] = {
            "functions": len(board),
            "problems": board["problems"].max(),
            **counts.reindex(VERDICTS, fill_value=0),
            "leading": board_of(setting)["leading"].sum(),
        }
    return markdown(pd.DataFrame(table).T.rename_axis("setting"))


def simulation() -> str:
    names = {
        "covered, %": "covered",
        "if 1.5% fail": "if 1.5% of runs fail",
        "if 3% fail": "if 3% do",
        "best of 20 equals better, %": "best of 20 equals is better",
        "lead of 0.1 found, %": "lead of 0.1 found",
    }
    table = stored("validation/simulation").set_index("setting")
    return markdown(table[list(names)].round(1).rename(columns=names))


@cache
def ladder_board() -> pd.DataFrame:
    runs = stored("validation/ladder").query("stage == 'confirming'")
    return mw.scoreboard(runs, unit="nats", ladder="steps").assign(decimals=3)


def ladder() -> str:
    lines = {}
    for name, row in ladder_board().iterrows():
        lead = f"{row['loss']:.3f} nats" if name == "gelu" else f"{lead_cell(row)} {row['verdict']}"
        lines[name, row["steps"]] = {
            "rate": f"{row['rate']:g}",
            "lead": lead,
            "speed-up": ratio_cell(row, "speedup"),
            "trend": row["trend"],
        }
    table = pd.DataFrame(lines).T.rename_axis(["activation", "steps"])
    return markdown(table.loc[["gelu", "z_cos_z", "bounded_bifiring", "swiglu", "relu2"]])


def conversions() -> str:
    def size(row: pd.Series) -> str:
        is_sum = math.isnan(row["level"])
        cell = f"width {row.width:.0f}" if is_sum else f"gain {row.gain:,.0f} × {row.depth:.0f}"
        return cell if row["status"] == "ok" else f"{cell}, missed: {row.error:.2g}"

    table, cells = stored("conversions").set_index("activation"), {}
    for model, own in table.groupby("model", sort=False):
        name = model.partition("/")[2]
        cells[f"{name}: error of a plain swap"] = own["swap_error"].map("{:.2g}".format)
        cells[f"{name}: converted"] = own.apply(size, axis=1)
    shown = ["gelu", "silu", "elu", "relu6", "leaky_relu", "abs", "relu2", "tanh", "sin"]
    return markdown(pd.DataFrame(cells).loc[shown])


def conversion_sums() -> str:
    def losses(row: pd.Series) -> str:
        if math.isnan(row["loss"]):
            return ""
        return f"{row.loss:.3f} ({row.swap_loss:.2f}; {row.original_loss:.3f})"

    table = stored("conversion_sums")
    table["model"] = table["model"].str.partition("/")[2]
    table = table.set_index(["model", "activation"])
    missed = table["status"].map({"ok": "", "missed": ", missed"})
    cells = {
        "width": table["width"].astype(str) + missed,
        "stated error": table["error"].map("{:.4f}".format),
        "error (swap)": table.apply("{0.fresh_error:.4f} ({0.swap_error:.2g})".format, axis=1),
        "top kept (swap)": table.apply("{0.same_top:.1%} ({0.swap_same_top:.0%})".format, axis=1),
        "loss (swap; original)": table.apply(losses, axis=1),
    }
    return markdown(pd.DataFrame(cells))


def conversion_cost() -> str:
    titles = {
        "width": "copies",
        "passes": "passes over the inputs",
        "fit_s": "seconds for the fits",
        "convert_s": "seconds in all",
        "original_memory": "MB for a pass of the original",
        "memory_at_2": "MB with 2 copies",
        "memory_at_32": "MB with 32 copies",
        "eager_ratio": "time over the original's",
        "compiled_ratio": "the same, both compiled",
    }
    table = stored("conversion_cost")
    table = table.set_index(table["model"].str.partition("/")[2])[list(titles)]
    return markdown(table.rename(columns=titles).T.rename_axis(index="figure", columns=None))


def fitted() -> str:
    def medians(own: pd.DataFrame, column: str) -> pd.Series:
        """A miss counts as the largest."""
        sizes = own[column].astype(float).where(own["status"] == "ok", math.inf)
        found = sizes.groupby([own["target"], own["tolerance"]]).median()
        return found.astype(object).replace(math.inf, "missed")

    def of(method: str, name: str) -> pd.DataFrame:
        own = rows("fitted").query("dtype == 'float64'")
        return own[(own["method"] == method) & (own["activation"] == name)]

    table = {
        "constructed depth": medians(of("constructed", "gelu"), "depth"),
        "fitted depth": medians(of("fitted", "gelu"), "depth"),
        "with tanh": medians(of("fitted", "tanh"), "depth"),
        "parameters": medians(of("fitted", "gelu"), "parameters"),
        "at any width": medians(rows("smallest"), "parameters"),
    }
    return markdown(pd.DataFrame(table))


def peers() -> str:
    own = stored("fit_peers")
    runs = own.rename(columns={"optimiser": "activation", "problem": "seed", "digits": "loss"})
    board = mw.scoreboard(runs[["activation", "seed", "loss"]], "minwidth", better="higher")
    totals = own.groupby("optimiser")[["steps", "seconds"]].sum()
    table = {
        "steps a second": (totals["steps"] / totals["seconds"]).round(),
        "digits": board["loss"].map("{:.2f}".format),
        "its lead": board.assign(decimals=2).drop("minwidth").apply(lead_cell, axis=1),
    }
    return markdown(pd.DataFrame(table).rename_axis("optimiser"))


def engines() -> str:
    table = stored("peers").set_index("activation").drop(columns=["depth", "one thread over two"])
    return markdown(table.loc[["relu", "leaky_relu", "relu6", "gelu", "elu", "selu", "squareplus"]])


def trainers() -> str:
    table = stored("trainers").groupby("trainer", sort=False)[["steps a second"]].max()
    return markdown(table)


TABLES = {
    table.__name__: table
    for table in (
        *(conversions, conversion_sums, conversion_cost),
        *(fitted, transfer, winners, ladder, census, simulation),
        *(history, engines, trainers, peers),
    )
}


def refreshed(page: Path) -> str:
    def fill(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n\n{TABLES[found[1]]()}\n\n<!-- end -->"

    text = page.read_text(encoding="utf-8")
    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, text, flags=re.DOTALL)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")
    mw.plot.scores(ladder_board()).savefig(ROOT / "docs/images/ladder.png", dpi=170)
    mw.plot.peeling("franke").savefig(ROOT / "docs/images/peeling.png", dpi=80)
    figure, axes = pyplot.subplots(2, 2, figsize=(8, 5.5), layout="constrained")
    for ax, (_, own) in zip(axes.flat, rows("threshold").groupby("target"), strict=True):
        mw.plot.threshold(own, ax=ax)
    figure.savefig(ROOT / "docs/images/threshold.png", dpi=110)
