"""Reuniting a stored network with its plugin."""

from pathlib import Path

from minwidth.activation.definition.activation import Activation
from minwidth.errors import InputError
from minwidth.network.file import read_network
from minwidth.network.module import Network
from minwidth.network.recurrent import network_of
from minwidth.network.threads import plain_defaults
from minwidth.plugins.catalogue import Catalogue, Plugins


@plain_defaults()
def load_network(
    path: str | Path,
    activation: Activation | str | None = None,
    *,
    plugins: Plugins = (),
) -> Network:
    """The network that `net.save` wrote. The file holds no code, only the activation's name.

    Args:
        path: The file.
        activation: The activation itself, if it is not installed.
        plugins: Plugin files that register its name.

    Returns:
        A `mw.Network`.

    Example:
        >>> _ = mw.construct("runge", "relu", 0.1).save("net.safetensors")
        >>> mw.load_network("net.safetensors").width
        2
    """
    stored, shelf = read_network(Path(path).expanduser()), Catalogue(plugins).activations
    if activation is None and stored.activation not in shelf.items:
        raise InputError(
            f"{path} needs the activation {stored.activation!r}, and no installed plugin has it; "
            "install its plugin, or pass plugins=[FILE] or activation=mw.Activation(...)"
        )
    found = shelf.find(stored.activation if activation is None else activation)
    if not stored.made_with(found):
        raise InputError(
            f"{path} was built with an activation {stored.activation!r} whose values differ from "
            f"those of the {found.name!r} at hand; its weights are wrong for this one"
        )
    network = network_of(stored.stack, found, stored.origin)
    network.accuracy, network.sup_bound = stored.accuracy, stored.sup_bound
    return network
