"""Race every estimator on one kind of table: ``python -m studies.wide [FILTER] [--results FILE]``.

Each fit, batch output and one-row output is timed at 200, 20,000 and a million rows, and at 20,000
with one thing varied. FILTER is a regular expression on "Estimator/case". Rivals' times that are
already in the results file are kept, so a second run times only mlcore.
"""

import argparse
import json
import math
import multiprocessing
import re
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import is_regressor
from sklearn.utils import get_tags
from suite.race import duration
from suite.workload import member
from threadpoolctl import threadpool_limits

from studies.memory import peak_bytes

SIZES = {"200": 200, "20k": 20_000, "1M": 1_000_000}
VARIED = ("float32", "fortran", "sparse", "frame", "1-thread")
CALLS = ("fit", "batch", "row")
OUTPUTS = ("predict", "transform", "score_samples", "kneighbors")
MIN_SECONDS, TIMEOUT = 0.03, 10  # a rival that is stopped, after whole seconds, gives a lower bound


class Entry(NamedTuple):
    """An estimator, with parameters that give both sides the same work and keep the race short."""

    path: str
    parameters: dict[str, Any] = {}
    most_rows: int = 1_000_000
    n_queries: int = 1_000_000
    rival: str = ""  # scikit-learn's nearest class, if it has none of this name
    skipped: tuple[str, ...] = ()


FOREST, ROUNDS = {"n_estimators": 8, "n_jobs": -1}, {"max_iter": 30, "early_stopping": False}
EPOCHS, NETWORK = {"max_iter": 5, "tol": None}, {"max_iter": 3, "hidden_layer_sizes": (64,)}
# These fits take most of a minute, in an n x n matrix that X's layout has no part in.
SQUARE = {"most_rows": 20_000, "n_queries": 1000, "skipped": ("fortran", "frame", "1-thread")}
NEAR = {"parameters": {"n_jobs": -1}, "n_queries": 1000}
ENTRIES = [
    *(Entry(f"linear_model.{name}") for name in ("LinearRegression", "Ridge", "RidgeCV")),
    *(Entry(f"linear_model.{name}", {"alpha": 0.01}) for name in ("Lasso", "ElasticNet")),
    *(Entry(f"linear_model.{name}CV", {"alphas": 30}) for name in ("Lasso", "ElasticNet")),
    *(Entry(f"linear_model.SGD{task}", EPOCHS) for task in ("Classifier", "Regressor")),
    Entry("linear_model.LogisticRegression"),
    Entry("linear_model.BayesianLinearRegression", rival="linear_model.BayesianRidge"),
    Entry("linear_model.BayesianLogisticRegression", rival="linear_model.LogisticRegression"),
    Entry("neighbors.NearestNeighbors", **NEAR),
    *(Entry(f"neighbors.KNeighbors{task}", **NEAR) for task in ("Classifier", "Regressor")),
    *(
        Entry(f"neighbors.KNeighbors{task}CV", {}, 20_000, 1000)
        for task in ("Classifier", "Regressor")
    ),
    Entry("neighbors.KernelDensity", n_queries=100),
    *(Entry(f"tree.DecisionTree{task}") for task in ("Classifier", "Regressor")),
    *(
        Entry(f"ensemble.{kind}{task}", parameters)
        for kind, parameters in (
            ("RandomForest", FOREST),
            ("ExtraTrees", FOREST),
            ("HistGradientBoosting", ROUNDS),
        )
        for task in ("Classifier", "Regressor")
    ),
    *(Entry(f"svm.{name}", {}, 20_000, 1000) for name in ("SVC", "SVR")),
    *(Entry(f"svm.{name}") for name in ("LinearSVC", "LinearSVR")),
    Entry("kernel_ridge.KernelRidge", {"kernel": "rbf"}, **SQUARE),
    Entry("kernel_approximation.Nystroem"),
    *(
        Entry(f"naive_bayes.{name}NB")
        for name in ("Gaussian", "Multinomial", "Bernoulli", "Categorical")
    ),
    Entry("naive_bayes.MixedNB", rival="naive_bayes.GaussianNB"),
    Entry("cluster.KMeans", {"n_clusters": 12, "max_iter": 20}),
    Entry("cluster.MiniBatchKMeans", {"n_clusters": 12}),
    Entry("decomposition.PCA", {"n_components": 5}),
    Entry("decomposition.FastICA", {"n_components": 5, "max_iter": 20, "tol": 0}),
    Entry("mixture.GaussianMixture", {"n_components": 4, "max_iter": 5, "tol": 0}),
    Entry("manifold.Isomap", {"n_neighbors": 10}, **SQUARE),
    Entry("manifold.TSNE", {}, 20_000),
    Entry("semi_supervised.LabelSpreading", {"kernel": "knn"}, 20_000, 1000),
    *(Entry(f"neural_network.MLP{task}", NETWORK) for task in ("Classifier", "Regressor")),
    Entry("neural_network.MultiTaskMLP", NETWORK, rival="neural_network.MLPClassifier"),
    Entry("neural_network.Autoencoder", NETWORK, rival="neural_network.MLPRegressor"),
    Entry("neural_network.NADE", {"max_iter": 3, "binarize": 0}),
]
INTEL = r"(LinearRegression|Ridge|LogisticRegression|KMeans|PCA|TSNE|SV[CR])$"
INTEL += r"|NearestNeighbors|(KNeighbors|RandomForest|ExtraTrees)(Classifier|Regressor)$"


@cache
def table(case: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return 24 correlated, skewed or whole-numbered columns, a target, and three classes."""
    rng, n_rows = np.random.default_rng(2027), SIZES.get(case, 20_000)
    if case == "sparse":
        X = sp.random_array((n_rows, 600), density=0.03, rng=rng, format="csr")
        y = X @ rng.normal(size=600) + rng.normal(0, 0.3, n_rows)
        X = sp.csr_matrix(X)
    else:
        latent = rng.normal(size=(n_rows, 8)) + rng.normal(0, 1.5, (5, 8))[np.arange(n_rows) % 5]
        X = latent @ rng.normal(0, 0.2, (8, 24)) + rng.uniform(-0.7, 0.7, (n_rows, 24))
        X[:, :6], X[:, 6:12] = np.exp(X[:, :6] / 2), np.round(X[:, 6:12])
        y = (
            X[:, ::3] @ rng.normal(0, 0.5, 8)
            + np.sin(X[:, 13] * X[:, 14])
            + rng.normal(0, 0.3, n_rows)
        )
    if case == "frame":
        X = pd.DataFrame(X).add_prefix("x")
    X = {"float32": lambda: X.astype(np.float32), "fortran": lambda: np.asfortranarray(X)}.get(
        case, lambda: X
    )()
    return X, y, np.quantile(y, [0.4, 0.75]).searchsorted(y)


def best_time(call: Callable[[], Any]) -> float:
    times = [0.0]
    while sum(times) < MIN_SECONDS or (len(times) < 3 and sum(times) < 0.3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def measure(entry: Entry, case: str, library: str, out: Any) -> None:
    warnings.simplefilter("ignore")
    name, path = entry.path.partition(".")[2], entry.path if library == "mlcore" else entry.rival
    model = member(library, path or entry.path)(**entry.parameters)
    for key, value in [("random_state", 0), ("n_jobs", 1)][: 1 + (case == "1-thread")]:
        if key in model.get_params():
            model.set_params(**{key: value})
    X, target, labels = table(case)
    if name in ("MultinomialNB", "CategoricalNB") and case != "sparse":
        X = np.round(np.abs(X))
    if case == "sparse" and not get_tags(model).input_tags.sparse:
        return out.send({})
    y = target if is_regressor(model) else labels
    y = {"Autoencoder": X, "BayesianLogisticRegression": labels > 0}.get(name, y)
    if name == "LabelSpreading":
        y[np.arange(len(y)) % 10 > 0] = -1
    with threadpool_limits(1 if case == "1-thread" else joblib.cpu_count()):
        time.sleep(0.12)  # a fork starts BLAS's threads afresh, and they spin for a while
        before = peak_bytes()
        out.send({"fit": best_time(lambda: model.fit(X, y)), "bytes": peak_bytes() - before})
        if method := next((getattr(model, m) for m in OUTPUTS if hasattr(model, m)), None):
            batch, row = X if entry.n_queries >= X.shape[0] else X[: entry.n_queries], X[:1]
            out.send(
                {"batch": best_time(lambda: method(batch)), "row": best_time(lambda: method(row))}
            )


def measure_apart(entry: Entry, case: str, library: str, seconds: float) -> dict[str, float]:
    """Measure in a fork. This process has started no threads, nor imported mlcore."""
    table(case)
    if library != "mlcore":
        try:
            import_module(f"{library}.{(entry.rival or entry.path).partition('.')[0]}")
        except ImportError:  # scikit-learn-intelex can lag behind scikit-learn
            return {}
    receiver, sender = multiprocessing.Pipe(False)
    child = multiprocessing.get_context("fork").Process(
        target=measure, args=(entry, case, library, sender)
    )
    child.start()
    child.join(seconds)
    stopped = child.is_alive()
    found = {"fit": round(seconds)} if stopped else {}
    child.kill()
    if library == "mlcore" and (stopped or child.exitcode):
        raise RuntimeError(f"{entry.path} failed, or did not finish, on the {case} table.")
    while receiver.poll():
        found |= receiver.recv()
    return found if stopped or not child.exitcode else {}


def rivals(entry: Entry, case: str) -> Iterator[str]:
    module, _, name = (entry.rival or entry.path).partition(".")
    if hasattr(import_module(f"sklearn.{module}"), name):
        yield "sklearn"
    # Elsewhere scikit-learn-intelex hands the work to scikit-learn, or ignores the thread limit.
    if re.match(INTEL, name) and case not in ("sparse", "1-thread") and find_spec("sklearnex"):
        yield "sklearnex"


class Outcome(NamedTuple):
    ratio: float
    estimator: str
    case: str
    call: str
    rival: str
    times: dict[str, float]

    def __str__(self) -> str:
        ours, bound = self.times["mlcore"], "+" * isinstance(self.times[self.rival], int)
        plain = self.times.get("sklearn", np.nan) / ours
        ratios = f"{self.ratio:7.2f}x{bound} {self.rival:<9} ({plain:.2f}x sklearn)"
        return f"{ratios} {self.estimator}/{self.case} {self.call} {duration(ours)}"


def outcomes(results: dict[str, Any], pattern: str = "") -> Iterator[Outcome]:
    for key, found in results.items():
        for call, ours in found["mlcore"].items() if re.search(pattern, key) else ():
            times = {
                library: t[call] for library, t in found.items() if call in t and call in CALLS
            }
            if rival := min(times.keys() - {"mlcore"}, key=times.__getitem__, default=None):
                estimator, case = key.split("/")
                yield Outcome(times[rival] / ours, estimator, case, call, rival, times)


def growth(results: dict[str, Any], pattern: str) -> Iterator[str]:
    """Say how mlcore's fits grow from 20,000 rows to a million, which is 50 times as many."""
    for key, found in results.items():
        small = results.get(key.replace("/1M", "/20k"), {}).get("mlcore")
        if key.endswith("/1M") and small and re.search(pattern, key):
            times, share = (
                found["mlcore"]["fit"] / small["fit"],
                found["mlcore"]["bytes"] / table("1M")[0].nbytes,
            )
            yield f"{key}: {times:.0f}x the time at 20k, and {share:.2f}x the table's memory"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="")
    parser.add_argument("--results", type=Path, default=Path(".asv/wide.json"))
    options = parser.parse_args()
    options.results.parent.mkdir(exist_ok=True)
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for entry in ENTRIES:
        for case in (case for case in (*SIZES, *VARIED) if case not in entry.skipped):
            key = f"{entry.path.partition('.')[2]}/{case}"
            if SIZES.get(case, 20_000) > entry.most_rows or not re.search(options.filter, key):
                continue
            found = results.setdefault(key, {})
            found["mlcore"] = measure_apart(entry, case, "mlcore", 20 * TIMEOUT)
            for library in rivals(entry, case) if found["mlcore"] else ():
                seconds = max(TIMEOUT, math.ceil(2 * found["mlcore"]["fit"]) + 1)
                found[library] = found.get(library) or measure_apart(entry, case, library, seconds)
                if not found[library]:
                    print(f"{key}: {library} did not run")
            options.results.write_text(json.dumps(results))
    print(*sorted(outcomes(results, options.filter)), *growth(results, options.filter), sep="\n")


if __name__ == "__main__":
    main()
