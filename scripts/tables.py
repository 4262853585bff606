"""`tolerance="best"` beside scikit-learn, on noisy simulators and on real tables.

Every model is given the same rows, and is judged on others by its RMS error over their standard
deviation. A simulator gives 1,000 rows, and 4,000 fresh ones with the same noise. A real table is
cut into four folds, each judged by models of the other three. No constant of the fit was tuned on
these problems.

The Gaussian process has a squared-exponential kernel with a length for each input, and white noise,
all set by maximum likelihood. `MLPRegressor` has its defaults, and up to 2,000 epochs. Both get
standardised inputs and outputs. Seconds are CPU time on one thread, for one fit.
`over_gp` and `over_mlp` are our error over theirs, each with its standard error over the judging
rows. `expected` is the error that our fit promised.

It writes results/tables.csv after each table. Run: python scripts/tables.py [TABLE ...]
With names it redoes only those, and keeps the other rows.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.data
import torch
from publishing import publish
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import minwidth as mw

OUT = Path(__file__).parents[1] / "results/tables.csv"
ROWS, FRESH_ROWS, FOLDS = 1000, 4000, 4
#: Each simulator's noise, as a share of its outputs' deviation, and its inputs that do nothing.
SIMULATORS = {
    "friedman1": (0.05, 5),
    "borehole": (0.03, 0),
    "ishigami": (0.1, 0),
    "franke": (0.03, 0),
}

#: The inputs and outputs of the given rows, and then those of the judging rows.
Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def simulated(name: str) -> Iterator[Split]:
    target, (noise, idle) = mw.targets()[name], SIMULATORS[name]
    rng = np.random.default_rng(0)
    x = rng.uniform(*target.box.T, (ROWS + FRESH_ROWS, target.d_in))
    y = target(x)[:, 0]
    x, y = np.hstack([x, rng.random((len(x), idle))]), y + noise * y.std() * rng.normal(size=len(y))
    yield x[:ROWS], y[:ROWS], x[ROWS:], y[ROWS:]


def real_tables() -> dict[str, tuple[pd.DataFrame, str]]:
    """Tables that come with scikit-learn and plotly, each with the column to predict."""
    cancer = datasets.load_breast_cancer(as_frame=True).data.filter(like="mean")
    countries = plotly.data.gapminder().query("year >= 1982")
    countries = np.log(countries[["pop", "gdpPercap"]]).join(countries[["year", "lifeExp"]])
    return {
        "diabetes": (datasets.load_diabetes(as_frame=True).frame, "target"),
        "wine": (datasets.load_wine(as_frame=True).data, "alcohol"),
        "breast_cancer": (cancer, "mean concavity"),
        "gapminder": (countries, "lifeExp"),
    }


def folds(table: pd.DataFrame, output: str) -> Iterator[Split]:
    x, y = table.drop(columns=output).to_numpy(float), table[output].to_numpy(float)
    for given, judging in KFold(FOLDS, shuffle=True, random_state=0).split(x):
        yield x[given], y[given], x[judging], y[judging]


def ours(x: np.ndarray, y: np.ndarray) -> tuple[Callable, dict]:
    data = mw.Target.from_data("table", x, y)
    net = mw.fit(data, "gelu", "best")
    facts = {"expected": mw.measure(net, data).error, "parameters": net.parameter_count}
    return lambda rows: net(rows, "torch").numpy()[:, 0], facts


def standardised(model: object, x: np.ndarray, y: np.ndarray) -> tuple[Callable, dict]:
    pipeline = make_pipeline(StandardScaler(), model)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler()).fit(x, y).predict, {}


def gaussian_process(x: np.ndarray, y: np.ndarray) -> tuple[Callable, dict]:
    kernel = ConstantKernel() * RBF(np.full(x.shape[1], 2.0), (1e-2, 1e3)) + WhiteKernel(0.1)
    return standardised(GaussianProcessRegressor(kernel), x, y)


def perceptron(x: np.ndarray, y: np.ndarray) -> tuple[Callable, dict]:
    return standardised(MLPRegressor(max_iter=2000, random_state=0), x, y)


def row(name: str, splits: list[Split]) -> dict:
    given, truth = splits[0][0], np.concatenate([split[3] for split in splits])
    found = {"table": name, "rows": len(given), "inputs": given.shape[1]}
    found["noise"] = SIMULATORS[name][0] if name in SIMULATORS else np.nan
    squares = {}
    for label, fit in {"minwidth": ours, "gp": gaussian_process, "mlp": perceptron}.items():
        predictions, facts = [], []
        for x, y, fresh, _ in splits:
            start = time.process_time()
            predict, own = fit(x, y)
            facts.append({f"{label}_s": time.process_time() - start, **own})
            predictions.append(predict(fresh))
        squares[label] = (np.concatenate(predictions) - truth) ** 2
        found[label] = np.sqrt(squares[label].mean()) / truth.std()
        found |= pd.DataFrame(facts).mean().to_dict()
    for rival in ("gp", "mlp"):
        ratio = found["minwidth"] / found[rival]
        own, other = (squares[label] / squares[label].mean() for label in ("minwidth", rival))
        found[f"over_{rival}"] = ratio
        found[f"over_{rival}_se"] = ratio * np.std(own - other) / (2 * np.sqrt(len(truth)))
    return found


def main(wanted: list[str]) -> None:
    tables = {name: simulated(name) for name in SIMULATORS}
    tables |= {name: folds(*table) for name, table in real_tables().items()}
    rows = {}
    if wanted and OUT.exists():
        rows = {each["table"]: each for each in pd.read_csv(OUT).to_dict("records")}
    mw.fit("runge", "gelu", "best", budget=50)  # so that no fit is charged for the compiler
    for name in wanted or tables:
        rows[name] = row(name, list(tables[name]))
        table = pd.DataFrame([rows[each] for each in tables if each in rows]).round(4)
        publish(table, "tables", index=False)
    print(table.to_string(index=False))


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        main(sys.argv[1:])
