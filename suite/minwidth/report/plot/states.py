"""The hidden states of a width-2 network, from the square to the output."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from minwidth.activation.definition.activation import Activation
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.errors import InputError
from minwidth.network.engines.running import run_torch
from minwidth.paper.construction.design import find_design
from minwidth.paper.construction.level import least_level
from minwidth.paper.construction.planning.segments import grid
from minwidth.plugins.catalogue import Plugins, find_activation, find_target
from minwidth.problem.arrays import Array
from minwidth.problem.target import Target
from minwidth.problem.task import Task
from minwidth.report.plot.canvas import canvas

#: The panels in each of the two rows.
_PANELS = 5
#: The points along each side of the input square.
_SIDE = 110
_LINE = {"color": "0.7", "linewidth": 0.6, "zorder": 0}


def peeling(
    target: Target | str,
    activation: Activation | str = "relu",
    tolerance: float = 0.25,
    *,
    plugins: Plugins = (),
) -> Figure:
    """The encoder peels the square into a line (top), and the decoder bends that into the output.

    A point keeps its colour throughout, and grey is the whole line, gaps included.

    Args:
        target: A target with two inputs and at most two outputs, or its name.
        activation: A `mw.Activation` or its name.
        tolerance: The network's tolerance. A loose one gives the clearest picture.
        plugins: Plugin files that register the names.

    Returns:
        A matplotlib figure.

    Examples:
        >>> mw.plot.peeling("franke", tolerance=0.4).savefig("peeling.png")
    """
    target = find_target(target, plugins)
    if target.tokens or target.d_in != 2 or target.d_out > 2:
        raise InputError("this picture takes a feed-forward target from 2 inputs to 1 or 2 outputs")
    design = find_design(Task(target, tolerance))
    emulated = least_level(design, emulator_for(find_activation(activation, plugins)))
    net = emulated.network
    blueprint = design.blueprint
    repeats = emulated.level.chain.depth  # the network's layers for each layer of the blueprint

    unit = grid([(np.arange(_SIDE) + 0.5) / _SIDE] * 2)
    colours = np.column_stack([unit[:, 0], 0.15 + 0.7 * unit[:, 1], 1 - unit[:, 0] * 0.9])
    x = target.locate(unit)
    sigma = net.activation
    depth = blueprint.block.depth
    turn = blueprint.encoder_depth  # the layer at which the encoder hands over to the decoder

    def hidden(h: torch.Tensor, start: int, stop: int) -> torch.Tensor:
        """Run the states `h` from the blueprint's layer `start` to its layer `stop`."""
        maps = slice(start * repeats, stop * repeats)
        h = run_torch(net.weights[maps], net.biases[maps], sigma, h)
        return sigma(h) if stop <= depth else h

    inputs = torch.tensor(x.T)
    # Show only odd layers of the encoder, which spends two layers on each gap. Between those two, a
    # steep slope has begun and not yet ended, and it would hide everything else.
    peeled = 1 + 2 * np.ceil(np.linspace(0, turn / 2, _PANELS)[1:]).astype(int)
    bent = turn + np.ceil((depth - turn) * np.array([0.15, 0.45, 0.75, 0.92])).astype(int)
    codes = hidden(inputs, 0, turn + 1)
    ends = codes[:, [int(codes[0].argmin()), int(codes[0].argmax())]]
    line = torch.lerp(ends[:, :1], ends[:, 1:], torch.linspace(0, 1, 2**14).double())

    title = f"{target.name} with {sigma.name}: the two neurons of a hidden layer"
    figure, axes = canvas(title, 2, _PANELS, panel=2.6)
    first, *between, last = axes.ravel()
    _scatter(first, x, colours, "input")
    for panel, layer in zip(between, np.minimum([*peeled, *bent], depth), strict=True):
        label = f"layer {layer * repeats:,} of {net.depth:,}"
        _scatter(panel, hidden(inputs, 0, layer).numpy().T, colours, label)
        if layer > turn + 1:
            panel.plot(*hidden(line, turn + 1, layer), **_LINE)
    states, thread = net(x).numpy(), hidden(line, turn + 1, depth + 1).numpy()
    if target.d_out == 1:
        states, thread = np.hstack([codes[:1].numpy().T, states]), np.stack([line[0], thread[0]])
    _scatter(last, states, colours, "output" if target.d_out == 2 else "output along the line")
    last.plot(*thread, **_LINE)
    axes[0, 0].set_ylabel("encoder")
    axes[1, 0].set_ylabel("decoder")
    return figure


def _scatter(panel: Any, points: Array, colours: Array, title: str) -> None:
    panel.scatter(*points.T, c=colours, s=9, linewidths=0, rasterized=True)
    panel.set_title(title, fontsize=10)
    panel.tick_params(labelsize=7)
    panel.ticklabel_format(scilimits=(-3, 4))
    for axis in (panel.xaxis, panel.yaxis):
        axis.get_offset_text().set_fontsize(7)
