"""Each claim agrees with the real tools, and disagrees when one of them is made faulty."""

import math
from dataclasses import replace

import pytest
import torch

import minwidth as mw
from minwidth.paper.theorems import evidence, necessity, sufficiency
from minwidth.paper.theorems.evidence import STATEMENTS, judge
from minwidth.paper.theorems.toolkit import Toolkit
from support import BUNDLED, plugin_text

REAL, BUILT = Toolkit([BUNDLED["relu"]]), {}


def built_once(target, activation, tolerance, p=2):
    """The run with a faulty tool asks for many of the networks that the honest run had."""
    if (key := (target.name, activation.name, tolerance, p)) not in BUILT:
        BUILT[key] = REAL.construct(target, activation, tolerance, p)
    return BUILT[key]


TOOLS = replace(REAL, construct=built_once)


def loose(target, activation, tolerance, p=2):
    return TOOLS.construct(target, activation, min(8 * tolerance, 0.9), p)


def uniform(target, activation, tolerance, p=2):
    return TOOLS.construct(target, activation, 0.1, math.inf)


def never_uniform(target, activation, tolerance, p=2):
    return TOOLS.construct(target, activation, tolerance)


def flattering(*arguments, **options):
    rows = mw.run(*arguments, **options)
    return rows.assign(error=rows["error"] / 2)


def swapped(*arguments):
    return mw.unbounded_errors(*arguments).set_axis(["unbounded", "compact"], axis=1)


def wider(*arguments, **options):
    return mw.fit(*arguments, **options | {"width": 4})


def too_low(*arguments):
    found = mw.measure(*arguments)
    return replace(found, error=0.95 * found.error)


def boastful(*arguments):
    net = TOOLS.guaranteed(*arguments)
    net.sup_bound *= 0.95
    return net


FAULTS = {
    sufficiency.guarantee: {"guaranteed": boastful},
    necessity.bowl: {"fit": wider},
    sufficiency.exact_errors: {"measure": too_low},
    sufficiency.theorem_1: {"construct": loose},
    sufficiency.theorem_2: {"construct": uniform},
    necessity.input_lost: {"run": flattering},
    necessity.output_lost: {"run": flattering},
    necessity.monotone: {"run": flattering},
    necessity.theorem_3: {"construct": uniform},
    necessity.lp_against_uniform: {"construct": uniform},
    necessity.one_wider: {"construct": never_uniform},
    sufficiency.uniform_on_a_square: {"construct": loose},
    necessity.compact_against_unbounded: {"unbounded_errors": swapped},
    sufficiency.rnn: {"construct": loose},
    sufficiency.brnn: {"construct": loose},
    sufficiency.one_hidden_layer: {"activations": [mw.Activation("square", torch.square)]},
    sufficiency.known_widths: {"minimum_width": lambda a, b, *rest: mw.minimum_width(a + 2, b)},
}


@pytest.mark.parametrize("experiment", STATEMENTS, ids=lambda each: each.__name__)
def test_each_claim_holds_and_can_fail(experiment, monkeypatch):
    assert judge(experiment, TOOLS).agrees
    # A square fails at every width, and trying the widest layers would take seconds.
    monkeypatch.setattr("minwidth.methods.shallow.STAGES", (64,))
    _, agrees = experiment(replace(TOOLS, **FAULTS[experiment]))
    assert not agrees


def test_a_false_emulation_fails_the_command(cli, write, monkeypatch):
    first_two = (sufficiency.theorem_1, sufficiency.theorem_2)  # the others have their test above
    monkeypatch.setattr(sufficiency, "_SHAPES", [(1, 1)])
    monkeypatch.setattr(evidence, "STATEMENTS", {each: STATEMENTS[each] for each in first_two})
    write("false.py", plugin_text(false="z.tanh(), emulation=mw.Rescale()"))
    status, out, _ = cli("theorems", "--plugin=false.py", "--activation=false")
    assert status == 1 and "not proof" in out
    assert "agrees    Theorem 1" in out and "DISAGREES Theorem 2" in out
