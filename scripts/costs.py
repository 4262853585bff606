"""What the bundled activations and gates cost in training, in two dtypes, eager and compiled.

Run it on a quiet machine. It writes results/costs.csv. Run: python scripts/costs.py
"""

import cpuinfo
import pandas as pd
from publishing import publish

import minwidth as mw

GATES, DTYPES, ROUNDS = ["swiglu", "geglu", "reglu"], ["float32", "bfloat16"], 31

if __name__ == "__main__":
    names = [*mw.activations(), *GATES]
    tables = {dtype: mw.cost(names, dtype=dtype, rounds=ROUNDS) for dtype in DTYPES}
    for dtype, table in tables.items():
        compiled = mw.cost(names, dtype=dtype, rounds=ROUNDS, compile=True)
        print(table.attrs, mw.render(table), "Compiled:", mw.render(compiled), sep="\n")
        for column in ("time_ratio", "time_low", "time_high", "saved_ratio"):
            table[f"compiled_{column}"] = compiled[column]
    joined = pd.concat(tables, names=["dtype"]).assign(cpu=cpuinfo.get_cpu_info()["brand_raw"])
    publish(joined, "costs", float_format="%.4g")
