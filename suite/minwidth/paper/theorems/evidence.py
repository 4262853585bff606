"""The statements, each with its experiment."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from minwidth.activation.emulation.traits import is_relu
from minwidth.errors import describe
from minwidth.network.threads import one_thread
from minwidth.paper.construction.design import RELU
from minwidth.paper.theorems import necessity, sufficiency
from minwidth.paper.theorems.toolkit import Outcome, Toolkit
from minwidth.plugins.catalogue import Catalogue, Plugins

DISCLAIMER = "This is numerical evidence on a few targets, not proof."

STATEMENTS: Mapping[Callable[[Toolkit], Outcome], str] = {
    sufficiency.theorem_1: "Theorem 1: ReLU at width max(d_in, d_out, 2) approximates in L^p",
    sufficiency.theorem_2: "Theorem 2: so does every ReLU-like activation",
    necessity.input_lost: "Lower bound: a width below d_in loses input",
    necessity.output_lost: "Lower bound: a width below d_out loses output",
    necessity.monotone: "Lower bound: width 1 with a monotone activation is monotone",
    necessity.theorem_3: "Theorem 3: monotone at width d_out, the sup error is at least 1/2",
    necessity.bowl: "Dommel and Wegner: ReLU at width d_in is 1/16 off Σ(x − ½)² somewhere",
    necessity.lp_against_uniform: "Dichotomy: at width d_out the L^p error falls, the sup stays",
    necessity.one_wider: "Dichotomy: for d_in = 1 at width d_out + 1, the sup error falls too",
    sufficiency.uniform_on_a_square: "Hanin and Sellke: width d_in + d_out approximates uniformly",
    sufficiency.guarantee: "Guarantee: given a Lipschitz constant, no point is past sup_bound",
    necessity.compact_against_unbounded: "Illustration: on R^2 width 2 fails, and 3 holds",
    sufficiency.rnn: "RNN: width max(d_in, d_out, 2) is enough for a causal target",
    sufficiency.brnn: "Bidirectional RNN: the same width is enough for any sequence target",
    sufficiency.one_hidden_layer: "Classical: one hidden layer is enough, if it may be wide",
    sufficiency.exact_errors: "Measurement: sampled errors agree with exact ones, piece by piece",
    sufficiency.known_widths: "Summary: the published bounds fit the networks that we build",
}


@dataclass(frozen=True)
class Verdict:
    statement: str
    measured: str
    agrees: bool

    def __str__(self) -> str:
        return f"{'agrees' if self.agrees else 'DISAGREES':9} {self.statement} [{self.measured}]"


def judge(experiment: Callable[[Toolkit], Outcome], tools: Toolkit) -> Verdict:
    """An experiment that cannot be carried out does not agree."""
    try:
        with one_thread():
            return Verdict(STATEMENTS[experiment], *experiment(tools))
    except Exception as error:
        return Verdict(STATEMENTS[experiment], describe(error), False)


def verdicts(activations: Iterable[str] | None = None, plugins: Plugins = ()) -> Iterator[Verdict]:
    """Each claim in turn, with ReLU and every one of the `activations` to which it applies."""
    shelf = Catalogue(plugins).activations
    chosen = [shelf.find(name) for name in dict.fromkeys(activations or shelf.items)]
    tools = Toolkit(
        [RELU, *(each for each in chosen if each.name != RELU.name or not is_relu(each))]
    )
    return (judge(experiment, tools) for experiment in STATEMENTS)
