"""The columns that the core fills in for every method. docs/formats.md explains each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]

#: The pandas dtype of each type that a column may have.
COLUMN_TYPES: Mapping[type, str] = {str: "string", int: "Int64", float: "float64", bool: "boolean"}

CASE: Mapping[str, type] = {
    **dict.fromkeys(["activation", "family", "target"], str),
    **dict.fromkeys(["d_in", "d_out", "length"], int),
    "method": str,
    **dict.fromkeys(["tolerance", "p"], float),
    "dtype": str,
    "seed": int,
    **dict.fromkeys(["status", "reason"], str),
}
MEASURED: Mapping[str, type] = {
    **dict.fromkeys(["error", "error_se", "digits", "sup_error", "unseen"], float),
    **dict.fromkeys(["architecture", "learnt", "output_errors"], str),
    **dict.fromkeys(["width", "depth", "parameters"], int),
    **dict.fromkeys(["max_weight", "build_s", "forward_ns", "forward_fused_ns"], float),
}
#: Which problem of a score a row is, and the form in which its activation worked.
PROBLEM_COLUMNS: Mapping[str, type] = {
    **dict.fromkeys(["setting", "setting_text", "problem_set", "problem_family"], str),
    "problem_seed": int,
    "overlap": float,
    **dict.fromkeys(["problem_origin", "setting_scale"], str),
    **dict.fromkeys(["form_centre", "form_unit", "form_value", "form_height"], float),
    "form_caveat": str,
}
RECORD: Mapping[str, type] = {
    **PROBLEM_COLUMNS,
    **dict.fromkeys(["options", "headline", "headline_better", "plugin", "plugin_version"], str),
    **dict.fromkeys(["minwidth_version", "torch_version", "commit", "cpu", "device"], str),
    **dict.fromkeys(["threads", "workers"], int),
    **dict.fromkeys(["time", "case_id", "key", "activation_digest", "target_digest"], str),
    **dict.fromkeys(
        ["method_digest", "activation_curve", "files_read", "repeat_changes", "param_columns"], str
    ),
    **dict.fromkeys(["torch_seed", "format_version"], int),
}
#: The names that a plugin's method may not use for its own columns.
CORE_COLUMNS = {*CASE, *MEASURED, *RECORD}
#: The inputs at which `activation_curve` holds an activation's values.
CURVE_INPUTS = np.linspace(-4, 4, 41)

#: What a ladder adds to each row of a table of scores.
LADDER_COLUMNS = (
    *("speedup", "speedup_low", "speedup_high", "time_speedup", "time_speedup_low"),
    *("time_speedup_high", "speedup_reason", "trend", "ladder"),
)
#: The columns that a table of scores may have, whatever its setting.
BOARD_COLUMNS = (
    *("digits", "loss", "low", "high", "delta", "delta_low", "delta_high", "verdict", "delta_se"),
    *("wins", "leading", "origins_low", "origins_high", "problems", "diverged", "failed", "reason"),
    *("rescaled", "rescaled_delta", "rescaled_low", "rescaled_high", "unit", "margin", "decimals"),
    *LADDER_COLUMNS,
)
#: One problem that is solved exactly must not outweigh many others in a mean.
MOST_DIGITS = 6.0


def digits_of(error: Any) -> Any:
    """The column `digits`, from one error or an array of them."""
    return 0.0 - np.log10(np.clip(error, 10**-MOST_DIGITS, 1))
