"""What a score and a study both start from: the activations, and an arena for each setting."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from minwidth.activation.definition.activation import Activation
from minwidth.arguments import Count, as_list
from minwidth.errors import InputError, MinwidthWarning
from minwidth.plugins.catalogue import Catalogue, Plugins, find_subjects
from minwidth.plugins.setting import FunctionSetting, Setting
from minwidth.runner.plan import require_distinct_names
from minwidth.scoring.arena import Arena
from minwidth.scoring.of_function import FunctionArena
from minwidth.scoring.of_method import MethodArena

Subjects = Iterable[Activation | str | Path] | Activation | str | Path
_OneSetting = Setting | Callable[..., Any] | str
Settings = Iterable[_OneSetting] | _OneSetting
#: More problems than this would take minutes just to draw.
MOST_PROBLEMS = 10_000
Problems = Annotated[Count, Field(ge=2, le=MOST_PROBLEMS)]
#: It stands for each bundled setting that takes all the activations.
EVERY_SETTING = "all"


def contestants(
    subjects: Subjects | None, baselines: Sequence[Any], plugins: Plugins
) -> tuple[Catalogue, list[Activation], list[Activation]]:
    """The catalogue, the subjects and the baselines. A baseline's name may be a subject's."""
    catalogue, chosen = find_subjects([] if subjects is None else as_list(subjects), plugins)
    chosen = list(catalogue.activations.items.values()) if subjects is None else chosen
    named: dict[object, Activation] = {each.name: each for each in chosen}
    rivals = [named.get(each) or catalogue.activations.or_gate(each) for each in baselines]
    require_distinct_names([*rivals, *chosen], "activations")
    return catalogue, chosen, list(dict.fromkeys(rivals))


def arena_of(catalogue: Catalogue, setting: Setting, **choices: Any) -> Arena:
    """`choices` are further fields of the `Arena`."""
    kind = FunctionArena if isinstance(setting, FunctionSetting) else MethodArena
    return kind(catalogue, setting, **choices)


def settings_for(
    catalogue: Catalogue, wanted: Settings, entrants: list[Activation]
) -> list[Setting]:
    """Each of them takes all the entrants."""
    gate = next((each.name for each in entrants if each.gate), None)

    def takes_all(setting: Setting) -> bool:
        return gate is None or arena_of(catalogue, setting).takes_gates

    found: list[Setting] = []
    for each in dict.fromkeys(as_list(wanted)):
        if each == EVERY_SETTING:
            bundled = catalogue.settings.bundled()
            found += filter(takes_all, bundled)
            if names := ", ".join(setting.name for setting in bundled if not takes_all(setting)):
                message = f"the settings that take no gates are left out: {names}"
                warnings.warn(message, MinwidthWarning, stacklevel=3)
        elif takes_all(setting := catalogue.setting(each)):
            found.append(setting)
        else:
            able = ", ".join(k for k, known in catalogue.settings.items.items() if takes_all(known))
            raise InputError(
                f"{gate!r} is a gate, which the setting {setting.name!r} cannot take; "
                f"these can: {able}"
            )
    if not found:
        raise InputError("name at least one setting")
    require_distinct_names(found, "settings")
    return list(dict.fromkeys(found))


def bill_of(stages: Mapping[str, Iterable[tuple[str, int, int]]]) -> pd.DataFrame:
    """The table of a dry run, from each setting's stages with their least and most runs."""
    lines = [(setting, *stage) for setting, own in stages.items() for stage in own]
    return pd.DataFrame(lines, columns=["setting", "stage", "least", "most"])


def shift_caveats(rows: pd.DataFrame) -> list[str]:
    """What these rows say about standard forms that a shift could change."""
    return list(filter(None, rows["form_caveat"].dropna().unique()))
