"""The built-in methods, registered as any plugin's are."""

from minwidth.methods.constructed import CONSTRUCTED
from minwidth.methods.fitted.method import FITTED
from minwidth.methods.shallow.method import SHALLOW
from minwidth.methods.trained.method import TRAINED
from minwidth.methods.unbounded import UNBOUNDED
from minwidth.plugins.hooks import hookimpl
from minwidth.plugins.method import Method


@hookimpl
def minwidth_methods() -> list[Method]:
    return [CONSTRUCTED, FITTED, SHALLOW, TRAINED, UNBOUNDED]
