"""Targets that map a sequence of tokens to a sequence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from minwidth.arguments import require_count
from minwidth.errors import InputError
from minwidth.problem.arrays import Stream, sobol
from minwidth.problem.target import Target


@dataclass(frozen=True, eq=False)
class SequenceTarget(Target):
    """`f` maps (n, length, d_in) to (n, length, d_out), and `domain` is that of each token.

    If it is `causal`, output t depends on the tokens up to t alone, and it gets an RNN.
    Otherwise it gets a bidirectional one. A causal one that looks ahead is refused.
    """

    length: int
    causal: bool = True

    def __post_init__(self, low: ArrayLike | None, high: ArrayLike | None) -> None:
        super().__post_init__(low, high)
        require_count(f"target {self.name!r}: length", self.length)

    @property
    def tokens(self) -> tuple[int, ...]:
        return (self.length,)

    @property
    def architecture(self) -> str:
        return "rnn" if self.causal else "brnn"

    def require_causal(self) -> None:
        """Refuse the target, with an example, if an output moves with a later token."""
        pairs = sobol(4096, 2 * len(self.box), Stream.PLAN)
        x, others = (self.locate(half) for half in np.hsplit(pairs, 2))
        values = self(x)
        rounding = 1e-6 * np.ptp(values) + 8 * np.spacing(np.abs(values).max())
        for known in range(1, self.length):
            # Keep the first `known` tokens and replace the rest. Their outputs must not move.
            changed = np.concatenate([x[:, :known], others[:, known:]], axis=1)
            moved = self(changed)
            shifts = np.abs(moved - values)[:, :known].max(axis=2)
            if shifts.max() > rounding:
                n, t = np.unravel_index(shifts.argmax(), shifts.shape)
                raise InputError(
                    f"target {self.name!r} is declared causal but looks ahead: output {t} is "
                    f"{values[n, t].tolist()} for x = {x[n].tolist()}, and {moved[n, t].tolist()} "
                    f"for x = {changed[n].tolist()}; pass causal=False"
                )
