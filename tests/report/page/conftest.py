"""One small folder with something for every section of the report, and its page."""

import json
import math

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
                    "setting_text": f"Networks were {setting} ones. The problems were made up.",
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
    """Eight commits, of which the sixth halves gelu's ratio. `retired` is in no results.

    A ninth run has no commit, and no ratio, as on a busy machine.
    """
    (folder / "m").mkdir(parents=True)
    names = "task.Build.time_build", "task.Build.track_build_ratio"
    described = {name: {"param_names": ["activation"], "unit": "seconds"} for name in names}
    (folder / "benchmarks.json").write_text(json.dumps(described))
    columns = ["result", "params", "version", "stats_ci_99_a", "stats_ci_99_b"]
    for k, commit in enumerate([*(str(k) * 40 for k in range(8)), "2027-01-01T03:24:27"]):
        seconds, ratios = [1.0 + k % 2, 2.0], [50 if k >= 5 else 100, 200]
        shared = [["'gelu'", "'retired'"]], "v"
        results = {names[0]: [seconds, *shared, [0.75, -math.inf], [2.5, math.inf]]}
        if k < 8:
            results[names[1]] = [ratios, *shared, [40, 190], [120, 210]]
        file = {"version": 2, "commit_hash": commit, "date": 1.7e12 + k * 1e8}
        file |= {"params": {"machine": "m"}, "result_columns": columns, "results": results}
        (folder / f"m/{k}.json").write_text(json.dumps(file))


def write_ladder(path):
    """sin's loss is 0.5 below gelu's after 10 steps, and 0.125 after 1,000. Tuning flatters it."""
    runs = [
        (name, steps, "confirming", seed, 4 - math.log10(steps) - lead * (1 + (-1) ** seed / 50))
        for name, leads in {"gelu": [0, 0, 0], "sin": [0.5, 0.25, 0.125]}.items()
        for steps, lead in zip([10, 100, 1000], leads, strict=True)
        for seed in range(4)
    ]
    runs.append(("sin", 1000, "tuning", 0, 0))
    table = pd.DataFrame(runs, columns=["activation", "steps", "stage", "seed", "loss"])
    table["loss"] += (-1) ** table["seed"] / table["steps"] / 100  # both sides share this noise
    path.parent.mkdir()
    table.assign(unit="nats", commit="1e5").to_csv(path, index=False)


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
    table = mw.conversion_table(model, ["gelu", "tanh"], batches, max_width=2)
    table.assign(model="tiny", data="80 sines", commit="abc").to_csv(beside / "conversions.csv")
    write_ladder(folder / "checks/ladder.csv")
    write_history(beside / "asv")
    return mw.write_report(folder)
