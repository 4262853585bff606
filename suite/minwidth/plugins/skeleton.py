"""Writing a new plugin that works as it stands."""

import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from minwidth.errors import InputError
from minwidth.files import write_atomically
from minwidth.plugins.catalogue import activations

_TEMPLATES = Path(__file__).with_name("templates")


def new_plugin(name: str, folder: str | Path = ".", package: bool = False) -> Path:
    """Write NAME.py, or the package NAME, into `folder`. Nothing is ever overwritten."""
    if not re.fullmatch(r"[A-Za-z](?:[\w.-]{0,62}[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(
            f"cannot name a plugin {name!r}: start with a letter, end with a letter or digit, and "
            "use at most 64 letters, digits, dots, hyphens and underscores"
        )
    name = name.removesuffix(".py")
    stem = re.sub(r"\W", "_", name)
    path = Path(folder).expanduser() / (stem if package else f"{stem}.py")
    module = f"minwidth_{stem.lower()}" if package else stem
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists; remove it or choose another name")
    if name in activations():
        raise InputError(f"an activation named {name!r} is already installed; choose another name")
    if find_spec(module):
        raise InputError(f"{module}.py would hide the module {module}; choose another name")
    files = {path: "plugin"}  # each file to write, with the name of its template
    if package:
        files = {
            path / f"{module}.py": "plugin",
            path / f"test_{module}.py": "test",
            path / "pyproject.toml": "pyproject",
        }
    words = {"name": name, "module": module, "distribution": module.replace("_", "-")}
    for file, template in files.items():
        text = Template((_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8"))
        write_atomically(file, text.substitute(words).encode())
    return path
