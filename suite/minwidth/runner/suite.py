"""Suites: which cases to run, as a TOML file or as arguments."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from minwidth.arguments import Count, Keys, Listed, Positive, Seed, Several, checked
from minwidth.errors import InputError
from minwidth.problem import MAX_DEPTH
from minwidth.problem.csv import is_csv
from minwidth.problem.task import dtype_name


class Group(Keys):
    """Every combination of these lists is a case. A single value counts as a list of one."""

    activations: Several[Any] | None = None
    targets: Several[Any] | None = None
    tolerances: Several[Positive] = [1e-2]
    p: Several[Annotated[float, Field(ge=1)]] = [2.0]
    dtypes: Several[Annotated[str, BeforeValidator(dtype_name)]] = ["float64"]
    methods: Several[Any] = ["constructed"]
    seeds: Several[Seed] | None = None
    max_depth: Count = MAX_DEPTH
    options: dict[str, dict[str, Any]] = {}
    training: dict[str, Any] = {}

    def given(self) -> dict[str, Any]:
        """The keys that were written out, and not left at their defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set & set(Group.model_fields)}


class Suite(Group):
    """A whole suite file. A key at the top is the default for each group in `tasks`."""

    description: str = ""
    plugins: Listed[str] = []
    workers: Count | None = None
    timeout: Positive | None = None
    tasks: list[Group] = []

    def groups(self) -> list[Group]:
        """Each of `tasks` with those defaults filled in; with no `tasks`, the top level alone."""
        return [Group(**{**self.given(), **group.given()}) for group in self.tasks or [Group()]]


Table = TypeVar("Table", bound=Group)


def read_suite(path: Path) -> Suite:
    """Read a suite file. Its plugin and CSV files are found from the file's own folder."""
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the suite {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    suite = checked(Suite, keys, f"{path}: ")
    if any(group.targets is None for group in suite.groups()):
        raise InputError(f"{path}: `targets` is missing, at the top or in one of the [[tasks]]")
    plugins = [str(path.parent / Path(file).expanduser()) for file in suite.plugins]
    tasks = [_with_paths(group, path.parent) for group in suite.tasks]
    return _with_paths(suite, path.parent).model_copy(update={"plugins": plugins, "tasks": tasks})


def _with_paths(group: Table, folder: Path) -> Table:
    """The group with its CSV targets' paths taken relative to `folder`."""
    found = [str(folder / Path(t).expanduser()) if is_csv(t) else t for t in group.targets or []]
    return group.model_copy(update={"targets": found}) if found else group
