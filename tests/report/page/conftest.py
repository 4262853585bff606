"""One small folder with something for every section of the report, and its page."""

import json

import pandas as pd
import pytest
import torch

import minwidth as mw

ODD_NAMES = ["<img src=x onerror=alert(1)>&", "=1+1", "a_b%", "</script>"]
#: Each activation's planted lead over gelu. The noise is far smaller than any step between them.
CLASSIFY = {"gelu": 0, "ta.Best": 0.25, "swiglu": 0.25 - 1e-4, "relu": -0.125, "=1+1": -0.25}
CLASSIFY |= {f"filler{k}": -0.5 - k / 100 for k in range(20)}
SIGNALS = {"gelu": 0, "sin": 0.5, "relu": -0.25, "tanh": 0}


def planted(setting, leads, *, standardise=True, seed=0, decimals=2, recordings=0, problems=12):
    """The rows of a score in which each activation has exactly its lead, on average."""
    options = {"setting": setting, "standardise": standardise}
    options |= {"problem_set": "made-1", "problem_seed": seed}
    rows = []
    for name, lead in leads.items():
        for k in range(problems):
            digits = 2 + k / 10 + lead + (0 if name == "gelu" else (-1) ** k / 1000)
            rows.append(
                {
                    **{"activation": name, "target": f"made-{seed}-{k}", "seed": k, "status": "ok"},
                    **{"digits": digits, "error": 10**-digits, "d_in": 1, "d_out": 1},
                    **{"method": "trained", "options": json.dumps(options), "setting": setting},
                    **{"problem_set": "made-1", "problem_seed": seed, "problem_family": "bumps"},
                    "problem_origin": f"recording {k % recordings}" if recordings else None,
                    "setting_text": f"Networks were {setting} ones. More follows.",
                    "setting_scale": json.dumps({"decimals": decimals}),
                    "plugin": "torch-things" if name.startswith("ta.") else "minwidth",
                }
            )
    return pd.DataFrame(rows).assign(case_id=None, format_version=1)


@pytest.fixture(scope="session")
def plant():
    """Store planted scores in a folder."""

    def plant(folder, *scores):
        folder.mkdir(parents=True, exist_ok=True)
        rows = pd.concat([planted(setting, leads, **more) for setting, leads, more in scores])
        rows.to_parquet(folder / "results.parquet", index=False)
        return folder

    return plant


def write_history(folder):
    """Eight commits, of which the sixth halves gelu's ratio. `retired` is in no results."""
    (folder / "m").mkdir(parents=True)
    names = "task.Build.time_build", "task.Build.track_build_ratio"
    described = {name: {"param_names": ["activation"], "unit": "seconds"} for name in names}
    (folder / "benchmarks.json").write_text(json.dumps(described))
    for k in range(8):
        values = [1.0 + k % 2, 2.0], [50 if k >= 5 else 100, 200]
        results = [[own, [["'gelu'", "'retired'"]], "v"] for own in values]
        file = {"version": 2, "commit_hash": str(k) * 40, "date": 1.7e12 + k * 1e8}
        file |= {"params": {"machine": "m"}, "result_columns": ["result", "params", "version"]}
        file |= {"results": dict(zip(names, results, strict=True))}
        (folder / f"m/{k}.json").write_text(json.dumps(file))


@pytest.fixture(scope="session")
def odd_names():
    return ODD_NAMES


@pytest.fixture(scope="session")
def report(tmp_path_factory, plant):
    beside = tmp_path_factory.mktemp("report")
    folder = beside / "results"
    odd = [mw.Activation(name, torch.nn.Softplus(beta=2**k)) for k, name in enumerate(ODD_NAMES)]
    names = ["relu", "leaky_relu", "gelu", "tanh"]
    mw.run([*names, *odd], "runge", [0.1, 0.01], out=folder)
    mw.run(names, "forrester", [0.1, 1e-14], out=folder)
    # The fits that are stored first have no floor, no minimum width and no tanh.
    for fitted, depth, widths in [(["gelu", "relu"], 3, [3, 4]), (names, 2, [1, 2])]:
        options = {"fitted": {"depth": depth, "width": widths, "budget": 10}}
        mw.run(fitted, "runge", methods="fitted", options=options, out=folder)
    mw.score(names, setting="narrow", problems=3, budget=12, out=folder)
    plant(
        folder / "planted",
        ("signals", SIGNALS, {"recordings": 2, "decimals": 3}),
        ("signals", {"gelu": 0, "sin": -1}, {"standardise": False}),
        ("classify", CLASSIFY, {"standardise": False, "decimals": 3}),
    )
    (beside / "costs.csv").write_text(
        "dtype,activation,forward_ns,backward_ns,saved_bytes,saved_ratio,time_ratio,cpu\n"
        "float32,gelu,1,1,4,1,1,Abacus\nfloat32,ta.Best,3,4,8,2,3.5,Abacus\n"
        "float32,stranger,1,1,4,1,1,Abacus\nbfloat16,gelu,1,1,2,1,1,Abacus\n"
        "bfloat16,ta.Best,9,9,4,2,9,Abacus\n"
    )
    model = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU())
    batches = torch.arange(160.0).sin().reshape(4, 20, 2).unbind()
    mw.conversion_table(model, ["gelu", "tanh"], batches, max_width=2).to_csv(
        beside / "conversions.csv"
    )
    write_history(beside / "asv")
    return mw.write_report(folder)
