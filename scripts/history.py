"""Say what changed in asv's history, and draw it for the README.

Given the commits that `make bench` ran, it only says what changed between those.
Run: python scripts/history.py [COMMIT ...]
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import minwidth as mw

ROOT = Path(__file__).parents[1]
PANELS = {
    "constructing": "benchmark == 'franke.Construct.time_construct'",
    "forward, fused engine": "engine == 'fused'",
    "forward, torch engine": "engine == 'torch'",
}
#: These activations get a marker and a colour. The others are grey lines.
NAMED = {"gelu": "o", "mish": "D", "relu": "s", "leaky_relu": "^"}


def draw(history: pd.DataFrame) -> None:
    history = history.assign(commit=history["commit"].str[:7])
    commits = history["commit"].unique()
    figure, axes = pyplot.subplots(1, len(PANELS), figsize=(9, 3.2), layout="constrained")
    for ax, (title, query) in zip(axes, PANELS.items(), strict=True):
        ratios = history.query(query).pivot(index="commit", columns="activation", values="ratio")
        ratios = ratios.reindex(commits).reset_index(drop=True)
        ax.plot(ratios, color="0.8", linewidth=0.7)
        for k, (name, marker) in enumerate(NAMED.items()):
            ax.plot(ratios[name], color=f"C{k}", marker=marker, markersize=4, label=name)
        ax.set(title=title, yscale="log", xlim=(-0.3, len(commits) - 0.7))
        ax.set_xticks(ratios.index, commits, rotation=90, fontsize=8)
    axes[0].set_ylabel("time ÷ reference workload")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(ROOT / "docs/images/history.png", dpi=110)


if __name__ == "__main__":
    history, commits = mw.load_history(ROOT / "results/asv"), sys.argv[1:]
    is_local = history["machine"] == "local"
    if commits:
        history = history[is_local & history["commit"].isin(commits)]
    else:  # ratios compare only within one machine, so this takes the one that ran last
        history = history[history["machine"] == history["machine"][~is_local].iloc[-1]]
        draw(history)
    print(mw.render(history))
