"""The method `shallow` as the core sees it."""

from minwidth.methods.shallow.features import STAGES, narrowest
from minwidth.methods.working_form import working_form
from minwidth.plugins.columns import Row
from minwidth.plugins.method import Built, Case, Method, require_plain_task


def _build(case: Case) -> Built:
    """Widens one hidden layer of random features until least squares meets the tolerance.

    The seed picks the features, so the width is only an upper bound.
    """
    require_plain_task(case.task)
    case.target.require_numbers()
    form = working_form(case.activation, case.options["standardise"])
    found = narrowest(case.task, case.activation, form, case.seed)
    reason = f"no width up to the cap of {STAGES[-1]} meets the tolerance"
    if found.error <= case.tolerance:
        reason = "it passed on the validation points, but not on fresh ones"
    columns = {"feature_scale": found.scale}
    return Built(found.model, columns, lambda seen: f"{seen.against(case.tolerance)}; {reason}")


class _Shallow(Method):
    version = 1
    implied = {"standardise": True}

    def estimate(self, case: Case) -> Row:
        return {"estimated_depth": 1}


SHALLOW = _Shallow(
    "shallow",
    _build,
    options={"standardise": True},
    columns={"feature_scale": float},
    seeds=5,
    metric="parameters",
    caveat="A size is an upper bound: a smaller network may meet the same tolerance.",
    uses_device=False,
)
