"""Whether the tuned settings' grids favour anyone: each is moved by a factor of 2, either way.

It checks the grids of the standard form and those as typed. One training on the union of the grids
serves every move. It resumes from .cases, and writes each activation's difference from GELU, and
how often it chose the highest rate, to results/validation/grids.csv. Run: python scripts/grids.py
"""

import itertools
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from publishing import publish

from minwidth.methods.trained.method import best_of
from minwidth.methods.trained.tuning import every_attempt
from minwidth.network.measurement.error import measure_with
from minwidth.network.measurement.meters import QuickMeter
from minwidth.plugins.catalogue import Catalogue
from minwidth.plugins.columns import digits_of
from minwidth.scoring.of_method import MethodArena

ROOT, CATALOGUE = Path(__file__).parents[1], Catalogue()
PROBLEMS = {"wide": 25, "signals": 15}
FORMS = {"standard": True, "as typed": False}
#: The factors on the rates and on the gains.
MOVES = {
    "as set": (1, 1),
    "rates / 2": (0.5, 1),
    "rates × 2": (2, 1),
    "gains / 2": (1, 0.5),
    "gains × 2": (1, 2),
}
TOP_RATE = "at the top rate"


def attempts(arena, activation, rates, gains):
    moved = replace(arena, overrides={"learning_rates": rates, "gains": gains})
    for work, _ in moved.batches(activation, PROBLEMS[arena.setting.name]):
        yield from every_attempt(work.cases)


def digits(arena, activation) -> pd.Series:
    options = next(arena.batches(activation, 1))[0].cases[0].options
    rates, gains = list(options["learning_rates"]), list(options["gains"])
    found = list(attempts(arena, activation, [rates[0] / 2, *rates, rates[-1] * 2], gains))
    moves = {name: move for name, move in MOVES.items() if move[1] == 1 or len(gains) > 1}
    if len(gains) > 1:
        found += attempts(arena, activation, rates, [gains[0] / 2, gains[-1] * 2])
    rows = []
    found.sort(key=lambda each: each.attempt.case.seed)
    for _, group in itertools.groupby(found, lambda each: each.attempt.case.seed):
        own, row = list(group), {}
        meter = QuickMeter(own[0].attempt.case.target, "float32", 2)
        for name, (on_rates, on_gains) in moves.items():
            on_grid = [each for each in own if each.attempt.rate / on_rates in rates]
            built = best_of([each for each in on_grid if each.attempt.gain / on_gains in gains], "")
            row[name] = digits_of(measure_with(meter, built.model).error)
            row.setdefault(TOP_RATE, float(built.columns["learning_rate"] == rates[-1]))
        rows.append(row)
    return pd.DataFrame(rows).mean()


def stored(arena, activation) -> pd.Series:
    name = f"{arena.setting.name}-{arena.standardise}-{activation.name}.json"
    path = ROOT / ".cases/grids" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        digits(arena, activation).to_json(path)
    return pd.read_json(path, typ="series")


if __name__ == "__main__":
    torch.set_num_threads(1)
    tables = {}
    for setting, (form, standardise) in itertools.product(PROBLEMS, FORMS.items()):
        arena = MethodArena(CATALOGUE, CATALOGUE.settings.find(setting), standardise=standardise)
        table = pd.DataFrame({a.name: stored(arena, a) for a in CATALOGUE.activations.bundled()}).T
        top_rate = table.pop(TOP_RATE)
        tables[setting, form] = (table - table.loc["gelu"]).join(top_rate)
    table = pd.concat(tables, names=["setting", "form", "activation"])
    publish(table.round(3), "validation/grids")
