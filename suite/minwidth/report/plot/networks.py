"""Pictures of a network beside its target.

A constructed network gives up being right on thin intervals of each input, its *gaps*. They are far
thinner than a pixel, so these pictures mark them.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from minwidth.errors import InputError
from minwidth.network.module import Network
from minwidth.paper.construction.construct import construct
from minwidth.paper.theory.crossing import WITNESS_ERROR, crossing_target, find_witness
from minwidth.plugins.catalogue import Plugins, find_target
from minwidth.plugins.networks import measure
from minwidth.problem.arrays import Array
from minwidth.problem.target import Target
from minwidth.report.plot.canvas import canvas

_GAP = {"color": "tab:red", "linewidth": 0.6}
_PIXELS = 300


def approximation(
    net: Network, target: Target | str, output: int = 0, *, plugins: Plugins = ()
) -> Figure:
    """Target, network and error side by side. Inputs after the second are held at their middle.

    Args:
        net: A `mw.Network`.
        target: A `mw.Target` or its name.
        output: Which output to show, for a target with two inputs or more.
        plugins: Plugin files that register the names.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.approximation(mw.construct("runge", "relu", 0.1), "runge").savefig("fit.pdf")
    """
    target = find_target(target, plugins)
    if target.tokens:
        raise InputError("this picture takes a feed-forward target")
    if output not in range(target.d_out):
        raise InputError(f"output must be 0 to {target.d_out - 1}, not {output!r}")
    measured = measure(net, target)
    title = (
        f"{target.name} with {net.activation.name}: width {net.width}, depth {net.depth:,}, "
        f"relative error {measured.error:.2g}, worst absolute error {measured.sup_error:.2g}"
    )
    figure, axes = canvas(title, 1, 3, panel=4.2)
    if target.d_in == 1:
        _curves(axes, net, target)
    else:
        _images(axes, net, target, output)
    gaps = sum(map(len, net.origin.gaps[:2]))
    names = ["target", "network", f"|error|, and {gaps} gaps in red" if gaps else "|error|"]
    for panel, name in zip(axes, names, strict=True):
        panel.set_title(name)
    return figure


def _through_gaps(net: Network, target: Target) -> Array:
    """A fine grid of the one input, and a finer one in each gap."""
    low, high = target.box[0]
    inside = (np.linspace(gaps[:, 0], gaps[:, 1], 257) for gaps in net.origin.gaps)
    parts = [np.linspace(low, high, 4001), *inside]
    return np.unique(np.concatenate([part.ravel() for part in parts]))[:, None]


def _curves(axes: Any, net: Network, target: Target) -> None:
    x = _through_gaps(net, target)
    wanted, found = target(x), net(x).numpy(force=True)
    edges = np.concatenate([[], *(gaps.ravel() for gaps in net.origin.gaps)])
    # The edges alternate between a gap's start and its end, so an odd position is inside a gap.
    inside = np.searchsorted(edges, x) % 2 == 1
    for panel, values in zip(axes, (wanted, found, np.abs(found - wanted)), strict=True):
        panel.plot(x, values, color="0.8", linewidth=0.6)
        panel.plot(x, np.where(inside, np.nan, values))
        panel.set_xlabel("x")
    for gaps in net.origin.gaps:
        axes[2].vlines(gaps[:, 0], 0, 0.04, transform=axes[2].get_xaxis_transform(), **_GAP)


def _images(axes: Any, net: Network, target: Target, output: int) -> None:
    unit = np.full((_PIXELS, _PIXELS, target.d_in), 0.5)
    unit[..., 0], unit[..., 1] = np.meshgrid(*[(np.arange(_PIXELS) + 0.5) / _PIXELS] * 2)
    x, box = target.locate(unit.reshape(-1, target.d_in)), target.box
    wanted, found = target(x)[:, output], net(x).numpy(force=True)[:, output]
    shared = {"vmin": wanted.min(), "vmax": wanted.max()}
    styles = [(wanted, shared), (found, shared), (np.abs(found - wanted), {"cmap": "Greys"})]
    for panel, (values, style) in zip(axes, styles, strict=True):
        pixels = values.reshape(_PIXELS, _PIXELS)
        image = panel.imshow(pixels, origin="lower", extent=box[:2].ravel(), aspect="auto", **style)
        panel.figure.colorbar(image)
        panel.set(xlabel="x[0]", ylabel="x[1]")
    # The first input's gaps are vertical lines, which run along the second input's range, and the
    # second's are horizontal.
    drawing = zip((axes[2].vlines, axes[2].hlines), net.origin.gaps, box[1::-1], strict=False)
    for lines, gaps, (low, high) in drawing:
        reach = 1 if len(gaps) <= 40 else 0.04  # many gaps would hide the picture
        lines(gaps[:, 0], low, low + reach * (high - low), **_GAP)


def crossing(net: Network | None = None) -> Figure:
    """Theorem 3 for 1 -> 2: the two pieces that cross, the network's way round, and the witness.

    Args:
        net: A network for that target. The default is ReLU's at a tolerance of 0.1.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.crossing().savefig("crossing.pdf")
    """
    target = crossing_target(1, 2)
    net = construct(target, tolerance=0.1) if net is None else net
    measured, witness = measure(net, target, 2), find_witness(net, target)
    verdict = "a witness has" if witness.found else "no witness: the worst is"
    title = f"width {net.width}: L² error {measured.error:.2g}; {verdict} error {witness.error:.2g}"
    figure, (plane, line) = canvas(title, 1, 2, panel=5.2)

    x = np.sort(np.vstack([_through_gaps(net, target), witness.point]), axis=0)
    wanted, found = target(x), net(x).numpy(force=True)
    plane.plot(*found.T, color="0.55", linewidth=0.7, label="network, gaps included")
    plane.plot(*wanted.T, "k:", linewidth=1, label="target between the pieces")
    for name, piece in (("D1", x[:, 0] <= 1 / 3), ("D2", x[:, 0] >= 2 / 3)):
        plane.plot(*wanted[piece].T, linewidth=3, alpha=0.7, label=f"target on {name}")
    line.plot(x, np.abs(found - wanted).max(axis=1), color="0.4", linewidth=0.7)
    line.axhline(WITNESS_ERROR, color="k", linestyle="--", label="the bound 1/2")
    if witness.found:
        ends = np.vstack([target(witness.point[None]), net(witness.point[None]).numpy(force=True)])
        plane.plot(*ends.T, "o-", color="tab:red", label="witness: wanted and found")
        line.plot(witness.point, witness.error, "o", color="tab:red")
    plane.set(xlabel="y[0]", ylabel="y[1]", title="outputs")
    line.set(xlabel="x", title="error in the max norm")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
