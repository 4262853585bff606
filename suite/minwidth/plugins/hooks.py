"""The hooks that a plugin may implement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path

    from minwidth.activation.definition.activation import Activation
    from minwidth.plugins.method import Method
    from minwidth.plugins.setting import Setting
    from minwidth.problem.family import ProblemFamily
    from minwidth.problem.target import Target

PROJECT = "minwidth"
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function of a plugin as one of its hooks, such as `minwidth_activations`."""
hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def minwidth_activations() -> Iterable[Activation] | None:
    """Return the plugin's activations."""


@hookspec
def minwidth_targets() -> Iterable[Target] | None:
    """Return the plugin's targets."""


@hookspec
def minwidth_methods() -> Iterable[Method] | None:
    """Return the plugin's ways to get a network."""


@hookspec
def minwidth_problems() -> Iterable[ProblemFamily] | None:
    """Return the plugin's families of random problems, for scores."""


@hookspec
def minwidth_settings() -> Iterable[Setting] | None:
    """Return the plugin's settings, for scores and studies."""


@hookspec
def minwidth_suites() -> Iterable[Path] | None:
    """Return the paths of the plugin's suite files. Each is known by its stem."""
