"""The built-in methods, registered as any plugin's are."""

from minwidth.methods.constructed import CONSTRUCTED, UNBOUNDED
from minwidth.methods.fitted.method import FITTED
from minwidth.methods.shallow import SHALLOW
from minwidth.methods.trained.method import TRAINED
from minwidth.plugins.hooks import hookimpl
from minwidth.plugins.method import Method


@hookimpl
def minwidth_methods() -> list[Method]:
    return [CONSTRUCTED, FITTED, SHALLOW, TRAINED, UNBOUNDED]
