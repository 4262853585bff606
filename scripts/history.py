"""Add HEAD and the chosen commits to the published history, and draw it for the README.

Commits that it already holds for this machine are skipped, so it resumes. Run: make history
"""

import pandas as pd
from asv.console import log
from commits import RELEASE, ROOT, full, time_commits
from matplotlib import pyplot

import minwidth as mw

RESULTS = ROOT / "results/asv"
#: Beside HEAD: the last release, three commits before it, and the first with benchmarks.
EARLIER = [RELEASE, "784bf38", "c773946", "32b3320", "061847f"]
FRANKE, FIT = r"^franke.*(time_|_ratio)", r"^fitting.(Fit|Forward).*\('gelu'"
#: HEAD has a fitted network's forward pass for every activation, as that needs no emulation.
EVERY_FORWARD = r"^fitting.Forward"
PANELS = {
    "constructing": "benchmark == 'franke.Construct.time_construct'",
    "forward, fused engine": "engine == 'fused'",
    "forward, torch engine": "engine == 'torch'",
}
#: These activations get a marker, a colour and asv's 99% interval. The others are grey lines.
NAMED = {"gelu": "o", "relu6": "D", "relu": "s", "leaky_relu": "^"}


def draw(history: pd.DataFrame) -> None:
    history = history.assign(commit=history["commit"].str[:7])
    commits, values = history["commit"].unique(), ["ratio", "ratio_low", "ratio_high"]
    figure, axes = pyplot.subplots(1, len(PANELS), figsize=(9, 3.2), layout="constrained")
    for ax, (title, query) in zip(axes, PANELS.items(), strict=True):
        table = history.query(query).pivot(index="commit", columns="activation", values=values)
        table = table.reindex(commits).reset_index(drop=True)
        ax.plot(table["ratio"], color="0.8", linewidth=0.7)
        ax.set(title=title, yscale="log", xlim=(-0.3, len(commits) - 0.7))
        ax.set_ylim(ax.get_ylim())  # a bar from few samples can be far longer than the data
        for k, (name, marker) in enumerate(NAMED.items()):
            ratio, low, high = (table[value][name] for value in values)
            style = {"color": f"C{k}", "marker": marker, "markersize": 3, "capsize": 4}
            ax.errorbar(table.index, ratio, [ratio - low, high - ratio], label=name, **style)
        ax.set_xticks(table.index, commits, rotation=90, fontsize=8)
    axes[0].set_ylabel("time ÷ reference workload")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(ROOT / "docs/images/history.png", dpi=110)


if __name__ == "__main__":
    log.enable()
    head = full("HEAD")
    time_commits([head], [FRANKE, FIT, EVERY_FORWARD], RESULTS)
    time_commits([head, *EARLIER], [FRANKE, FIT], RESULTS)
    history = mw.load_history(RESULTS)
    # Ratios compare only within one machine, so this takes the one that has the newest commit.
    history = history[history["machine"] == history["machine"].iloc[-1]]
    draw(history)
    print(mw.render(history))
