"""The rows of scores as they are published: only the columns that a table needs, and rounded."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

_KEPT = [
    *["activation", "target", "d_in", "d_out", "method", "dtype", "seed", "status", "reason"],
    *["error", "digits", "options", "setting", "setting_text", "problem_set", "problem_seed"],
    *["problem_family", "learning_rate", "start_gain", "method_digest", "minwidth_version"],
    *["torch_version", "commit", "cpu", "format_version", "plugin", "plugin_version"],
    *["activation_curve", "setting_scale", "problem_origin"],
]


def write_compact(
    rows: pd.DataFrame, path: Path, decimals: int, further: Sequence[str] = ()
) -> None:
    """Write the rows with the `further` columns too."""
    digits = rows["digits"].round(decimals)
    error = (10**-digits).where(rows["error"] < np.inf, rows["error"])
    rows = rows[_KEPT].join(rows[list(further)].round(decimals))
    rows = rows.assign(digits=digits, error=error, case_id=None)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.sort_values(["seed", "activation"], kind="stable").to_parquet(
        path, index=False, compression="zstd", compression_level=15, write_page_checksum=True
    )
