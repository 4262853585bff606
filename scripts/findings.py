"""Rewrite the tables of the README and the manual from the published results.

Each table stands between `<!-- NAME -->` and `<!-- end -->`. Run: python scripts/findings.py
"""

import math
import re
import runpy
from functools import cache
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import minwidth as mw
from minwidth.plugins.setting import ROUNDING
from minwidth.report.tables.formats import as_text
from minwidth.report.tables.phrases import lead_cell
from minwidth.scoring.intervals import stratified_mean

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md"]
PAGES += [ROOT / "docs" / f"{name}.md" for name in ("findings", "performance", "converting")]
SETTINGS = ["classify", "residual", "narrow", "wide", "signals"]
VERDICTS = ["better", "equivalent", "undecided", "worse", "none"]


@cache
def rows(suite: str) -> pd.DataFrame:
    return mw.load_results(ROOT / "results" / suite)


def stored(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "results" / f"{name}.csv")


def markdown(table: pd.DataFrame) -> str:
    """The index makes the columns of labels."""
    return as_text(table.reset_index().rename(columns=str), "markdown", table.index.nlevels)


@cache
def board_of(folder: str) -> pd.DataFrame:
    return mw.scoreboard(rows(f"leaderboard/{folder}"))


def headline() -> str:
    names, table = ["gelu", "swiglu", "silu", "relu", "tanh", "sin"], {}
    for setting in SETTINGS:
        own = rows(f"leaderboard/{setting}")
        board = mw.scoreboard(own[own["activation"].isin(names)])
        decimals = int(board["decimals"].iloc[0])
        table[setting] = board.apply(lead_cell, axis=1)
        table[setting]["gelu"] = f"{board['digits']['gelu']:.{decimals}f} digits"
    return markdown(pd.DataFrame(table).loc[names])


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
            "highest": board["delta"].idxmax(),
            "its lead": lead_cell(board.iloc[0]),
        }
    return markdown(pd.DataFrame(table).T.rename_axis("setting"))


def agreement() -> str:
    leads = pd.DataFrame({setting: board_of(setting)["delta"] for setting in SETTINGS})
    return markdown(leads.corr("spearman").map("{:z.2f}".format).rename_axis("ρ"))


def typed() -> str:
    folders = [setting + form for setting in ("wide", "signals") for form in ("", "-as-typed")]
    table = pd.DataFrame({folder: board_of(folder)["delta"] for folder in folders})
    return markdown(table.loc[["sin", "softplus", "tanh", "sigmoid"]].map("{:+z.2f}".format))


def grids() -> str:
    table = stored("validation/grids").set_index(["setting", "form", "activation"])
    top_rate = table.pop("at the top rate")
    moves = table.sub(table["as set"], axis=0).abs().max(axis=1)
    by_grid = ["setting", "form"]
    found = {
        "moved by over 0.05": (moves > 0.05).groupby(by_grid, sort=False).sum(),
        "largest move": moves.groupby(by_grid, sort=False).max().map("{:.2f}".format),
        "at the top rate": top_rate.groupby(by_grid, sort=False).mean().map("{:.0%}".format),
    }
    return markdown(pd.DataFrame(found))


def simulation() -> str:
    table = stored("validation/simulation").set_index("setting")
    return markdown(table.drop(columns=["deviation", "skew"]).round(1))


def rescalings() -> str:
    table, found = stored("validation/rescalings"), {}
    for setting, own in table.groupby("setting"):
        best = own.loc[own["delta"].idxmax()]
        found[setting] = {
            **own["verdict"].value_counts().reindex(VERDICTS, fill_value=0),
            "highest": f"a = {best['a']:g}, b = {best['b']:g}",
            "its lead": lead_cell({**best, "decimals": 3}),
        }
    return markdown(pd.DataFrame(found).T.rename_axis("setting"))


def language_model() -> str:
    runs, table = stored("validation/language_model").query("stage == 'confirming'"), {}
    for steps, own in runs.groupby("steps"):
        board = mw.scoreboard(own[["activation", "seed", "loss"]]).assign(decimals=3)
        cells = board.apply(lead_cell, axis=1) + " " + board["verdict"]
        cells["gelu"] = f"{board['loss']['gelu']:.3f} nats"
        rates = own.groupby("activation")["rate"].first().map("{:g}".format)
        table |= {f"lead after {steps:,} steps": cells, f"rate for {steps:,}": rates}
    order = next(iter(table.values())).index
    in_residual = board_of("residual")["delta"].drop("gelu").map("{:+.3f}".format)
    table = {"lead in residual": in_residual, **table}
    return markdown(pd.DataFrame(table).loc[order].rename_axis("activation"))


def classifiers() -> str:
    return markdown(stored("classifiers").set_index("trainer"))


def overhead() -> str:
    return markdown(stored("overhead").set_index("what"))


def conversions() -> str:
    return runpy.run_path(str(ROOT / "scripts/conversions.py"))["markdown"]()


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


def sturdiness() -> str:
    table = stored("sturdiness").groupby("activation", sort=False).mean(numeric_only=True)
    return markdown(table.map("{:.2f}".format))


def noise() -> str:
    table = stored("noise").pivot(index="network", columns="noise", values="error")
    return markdown(table[[0, 1e-9, 1e-7, 1e-5, 1e-3]])


def excerpt() -> str:
    franke = rows("full").query("target == 'franke' and tolerance == 0.01 and dtype == 'float64'")
    shown = franke.set_index("activation").loc[["relu", "leaky_relu", "gelu", "tanh"]]
    return markdown(shown[["status", "width", "depth", "emulation_gain", "error"]])


def peers() -> str:
    own = stored("fit_peers")
    digits = own.pivot(index="problem", columns="optimiser", values="digits")
    leads = {"minwidth": ""}
    for name in digits.columns.drop("minwidth"):
        gap = stratified_mean((digits["minwidth"] - digits[name]).to_numpy())
        leads[name] = f"{gap.value:+.2f} ± {gap.half_width() + ROUNDING:.2f}"
    totals = own.groupby("optimiser")[["steps", "seconds"]].sum()
    table = {
        "steps a second": (totals["steps"] / totals["seconds"]).round(),
        "digits": digits.mean().map("{:.2f}".format),
        "our lead": leads,
    }
    return markdown(pd.DataFrame(table).rename_axis("optimiser"))


def speed() -> str:
    return markdown(stored("speed").set_index("what"))


def trainers() -> str:
    table = stored("trainers").set_index(["trainer", "models"])
    table["share of peak"] = table["share of peak"].map("{:.0%}".format)
    return markdown(table[["steps a second", "share of peak", "error"]])


def tables() -> str:
    names = {"minwidth": "minwidth", "gp": "Gaussian process", "mlp": "MLPRegressor"}
    names |= {"expected": "promised", "minwidth_s": "seconds"}
    table = stored("tables").set_index(["table", "rows", "inputs"])
    return markdown(table[list(names)].rename(columns=names))


def costs() -> str:
    table = stored("costs").query("dtype == 'float32'").set_index("activation")
    shown = table.loc[["relu", "gelu", "silu", "mish", "tanh", "sin", "xielu", "swiglu"]]
    return markdown(shown[["forward_ns", "backward_ns", "saved_bytes", "time_ratio"]].round(2))


TABLES = {
    table.__name__: table
    for table in (
        *(headline, transfer, census, agreement, typed, grids, simulation, fitted),
        *(tables, costs, sturdiness, noise, excerpt, peers, speed, trainers),
        *(rescalings, language_model, classifiers, overhead, conversions),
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
    mw.plot.peeling("franke").savefig(ROOT / "docs/images/peeling.png", dpi=80)
    figure, axes = pyplot.subplots(2, 2, figsize=(8, 5.5), layout="constrained")
    for ax, (_, own) in zip(axes.flat, rows("threshold").groupby("target"), strict=True):
        mw.plot.threshold(own, ax=ax)
    figure.savefig(ROOT / "docs/images/threshold.png", dpi=110)
