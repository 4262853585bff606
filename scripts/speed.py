"""The time and peak memory of whole commands, on one thread and with Python's start included.

It needs a quiet machine and a Unix, and writes results/speed.csv. Run: python scripts/speed.py
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from publishing import publish

NET = "net.safetensors"
#: The commands run in this order in one folder, so the second finds the rows of the first.
#: A score of the baseline alone is one activation's.
COMMANDS = [
    "minwidth score mine.py",
    "minwidth score mine.py  # again, from its stored rows",
    "python -c 'import torch'",
    *(f"minwidth score gelu --setting {x}" for x in ("classify", "residual", "wide", "signals")),
    "minwidth build franke --method fitted --activation gelu --dtype float32 --seed 1 -o " + NET,
    "minwidth build borehole --activation gelu --depth 16 --budget 50 -o " + NET,
]
#: This compiles the kernels, which is done once for a machine and is not timed.
WARM_UP = "minwidth score mine.py --setting all --problems 2 -o warm"


def timed(command: str, folder: str) -> dict:
    program, *arguments = shlex.split(command, comments=True)
    start = time.perf_counter()
    child = subprocess.Popen(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    seconds = time.perf_counter() - start
    return {"seconds": round(seconds, 1), "peak MB": round(usage.ru_maxrss / 1024)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        timed("minwidth new mine", folder)
        timed(WARM_UP, folder)
        rows = [{"what": command, **timed(command, folder)} for command in COMMANDS]
    table = pd.DataFrame(rows)
    publish(table, "speed", index=False)
    print(table)
