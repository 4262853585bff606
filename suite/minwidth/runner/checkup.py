"""Every check of an activation or a plugin file, with all findings at once."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch

from minwidth.activation.definition import checks
from minwidth.activation.definition.activation import GATE_ADVICE, Activation
from minwidth.activation.definition.gradient import curvature_fault, gradient_fault
from minwidth.activation.definition.learning import parameters_note
from minwidth.activation.emulation.emulator import emulator_for
from minwidth.activation.emulation.traits import verified_analytic, verified_monotone
from minwidth.arguments import as_list
from minwidth.errors import InputError, MinwidthWarning, Unsupported, describe
from minwidth.methods.working_form import shift_caveat, working_form
from minwidth.network.threads import one_thread, plain_defaults
from minwidth.plugins.catalogue import Catalogue, Plugins, find_activation_or_gate
from minwidth.plugins.shelves import file_source
from minwidth.problem.sequence import SequenceTarget
from minwidth.problem.target import Target
from minwidth.problem.task import spread

#: About the largest bound that a blueprint gives a neuron.
_BOUND = 2.0**24


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str
    #: A fault that only some uses meet. It is shown, and the check still passes.
    warns: bool = False

    @property
    def mark(self) -> str:
        return "warn" if self.warns else "ok" if self.passed else "FAIL"


@dataclass(frozen=True)
class Checkup:
    """The findings for one activation or target. It is true if all of them passed."""

    name: str
    findings: tuple[Finding, ...]

    def __bool__(self) -> bool:
        return all(finding.passed for finding in self.findings)

    def __repr__(self) -> str:
        lines = (
            f"  {f.mark:4}  {f.check}" + (f": {f.detail}" if f.detail else "")
            for f in self.findings
        )
        return "\n".join([self.name, *lines])


def _finite(activation: Activation) -> str:
    """Every level that a search could try, in both dtypes, on inputs of every size."""
    sizes = 2 ** torch.arange(-24, 61, 1 / 2, dtype=torch.float64)
    z = torch.cat([-sizes, sizes])
    try:
        emulator = emulator_for(activation)
    except Unsupported:
        z = z[z.abs() <= 64] if activation.emulation is None else z
        if len(odd := z[~activation(z).isfinite()]):
            raise InputError(f"overflow or NaN at z = {odd[odd.abs().argmin()]:g}") from None
        return f"for |z| up to {z.max():.3g}"
    for dtype in (torch.float32, torch.float64):
        for level in emulator.levels(dtype, torch.finfo(dtype).eps):
            chain, inputs = emulator.chain(level.number, _BOUND), z[z.abs() <= _BOUND].to(dtype)
            if len(odd := inputs[~chain(activation, inputs).isfinite()]):
                raise InputError(
                    f"overflow or NaN at gain {chain.gain:g} (level {level.number}), "
                    f"for z = {odd[odd.abs().argmin()]:g} in {dtype}"
                )
    return f"up to level {level.number}"


def _gradient(activation: Activation) -> str:
    if fault := gradient_fault(activation):
        raise InputError(fault)
    return "a declared surrogate" if activation.surrogate else "it agrees with the values"


def _curvature(activation: Activation) -> str:
    if fault := curvature_fault(activation):
        raise MinwidthWarning(f"{fault}; a loss with derivatives in it would be wrong")
    return "it agrees with the values"


def _declarations(activation: Activation) -> str:
    seen = "monotone" if verified_monotone(activation) else "not monotone"
    verified_analytic(activation)
    if activation.identity is not None:
        low, high = (max(min(end, 2.0**40), -(2.0**40)) for end in activation.identity)
        values = activation(torch.linspace(low, high, 1025, dtype=torch.float64))
        rise = abs(values[-1] - values[0])
        if not (rise > 0 and values.diff(2).abs().sum() <= 1e-6 * rise):
            raise InputError(f"it declares identity={activation.identity}, but is no slope there")
    return seen


def _emulation(activation: Activation) -> str:
    try:
        emulator = emulator_for(activation)
    except Unsupported as error:
        return f"none, so its constructed rows are unsupported. {error}"
    if not emulator.converges():
        nearest = min(level.error for level in emulator.levels(torch.float64, 0))
        how = "it overflows" if math.isinf(nearest) else f"at best {nearest:.2g} away on [-1, 1]"
        raise InputError(f"it does not close in on ReLU on every [-bound, bound] ({how})")
    origin = emulator.kind if callable(activation.emulation) else f"derived {emulator.emulation}"
    return f"{origin}; {emulator.convergence()}"


def _standard_form(activation: Activation) -> str:
    try:
        with one_thread():
            form = working_form(activation)
    except Unsupported as error:
        return f"none, as {error}"
    return "; ".join(filter(None, [str(form), shift_caveat(activation)]))


_CHECKS: Mapping[str, Callable[[Activation], str | None]] = {
    "elementwise": checks.elementwise,
    "deterministic": checks.deterministic,
    "leaves its input alone": checks.leaves_input_alone,
    "keeps the dtype": checks.keeps_dtype,
    "keeps its precision": checks.keeps_precision,
    "finite at the gains needed": _finite,
    "gradient": _gradient,
    "second derivative": _curvature,
    "parameters": lambda activation: parameters_note(activation) or "none",
    "declared properties": _declarations,
    "standard form": _standard_form,
    "emulation": _emulation,
}


def _finding(name: str, run: Callable[[], str | None]) -> Finding:
    try:
        return Finding(name, True, run() or "")
    except MinwidthWarning as warning:
        return Finding(name, True, str(warning), warns=True)
    except (Exception, SystemExit) as error:
        return Finding(name, False, describe(error))


def _is_handwritten_gate(activation: Activation) -> bool:
    """Whether it halves its input, or works only when it is given two."""
    z = torch.linspace(-1, 1, 64, dtype=torch.float64).reshape(4, 4, 4)
    with suppress(Exception, SystemExit):
        sigma: Callable[..., torch.Tensor] = activation.function(z.dtype)
        try:
            return 2 * sigma(z.clone()).numel() == z.numel()
        except TypeError:
            return _mixes(sigma, z)
    return False


def _mixes(sigma: Callable[..., torch.Tensor], z: torch.Tensor) -> bool:
    """Whether it is linear in one of two inputs, as a gate is and a parameter seldom is."""
    once = sigma(z.clone(), z.clone())
    doubled = sigma(z.clone(), 2 * z), sigma(2 * z, z.clone())
    return any(torch.allclose(each, 2 * once) for each in doubled)


@plain_defaults()
def check(activation: Activation | str, *, plugins: Plugins = ()) -> Checkup:
    """Run every check on an activation.

    Args:
        activation: A `mw.Activation` or its name.
        plugins: Plugin files that register the names.

    Returns:
        The findings, which print as a list. They are true if all passed, so a test can assert them.

    Examples:
        >>> bool(mw.check("relu"))
        True
    """
    found = find_activation_or_gate(activation, plugins)
    if _is_handwritten_gate(found):  # every other check would fail, and for the same reason
        detail = f"it is a gate, which mixes two inputs; {GATE_ADVICE}"
        return Checkup(found.name, (Finding("elementwise", False, detail),))
    if not (apart := _finding("elementwise", partial(checks.keeps_elements_apart, found))).passed:
        return Checkup(found.name, (apart,))
    wanted = {k: run for k, run in _CHECKS.items() if not (found.gate and k == "emulation")}
    findings = (_finding(name, partial(run, found)) for name, run in wanted.items())
    return Checkup(found.name, tuple(findings))


def _check_target(target: Target) -> Checkup:
    findings = [
        _finding(
            "finite values", lambda: f"spread {spread(target, 2):.3g} on {target.box_in_words}"
        )
    ]
    if isinstance(target, SequenceTarget) and target.causal:
        findings.append(_finding("causal", target.require_causal))
    return Checkup(f"target {target.name}", tuple(findings))


def check_all(subjects: Iterable[str], plugins: Plugins = ()) -> list[Checkup]:
    """Each subject is the name of an activation, or a plugin file with all that it registers."""
    files = {s: file_source(s).version for s in subjects if s.lower().endswith(".py")}
    catalogue, checkups = Catalogue([*as_list(plugins), *files]), []
    for subject in subjects:
        if subject not in files:
            checkups.append(check(catalogue.activations.or_gate(subject)))
            continue
        checkups += map(check, catalogue.activations.from_version(files[subject]))
        checkups += map(_check_target, catalogue.targets.from_version(files[subject]))
    return checkups
