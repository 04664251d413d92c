"""Fit from Parquet that outgrows the workers: ``python -m studies.cluster FOLDER``.

It reports time, passes and the workers' peak memory against size, then races dask-ml. The files are
written once, and take 6 GB.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss

from mlcore import distributed
from mlcore.cluster import KMeans
from mlcore.linear_model import LogisticRegression, Ridge
from studies.memory import peak_bytes

N_WORKERS, WORKER_BYTES = 2, 700e6
FILE_ROWS, N_COLUMNS, N_FILES = 50_000, 50, 280
N_CLUSTERS = 8
COLUMNS = [f"x{j}" for j in range(N_COLUMNS)]
CENTRES = np.random.default_rng(0).normal(0, 0.6, (N_CLUSTERS, N_COLUMNS))


def part(number: int) -> pd.DataFrame:
    rng = np.random.default_rng([1, number])
    X = CENTRES[rng.integers(N_CLUSTERS, size=FILE_ROWS)] + rng.normal(size=(FILE_ROWS, N_COLUMNS))
    y = X @ np.linspace(-0.5, 0.5, N_COLUMNS) + rng.logistic(size=FILE_ROWS) > 0
    return pd.DataFrame(X, columns=COLUMNS).assign(y=y.astype(int))


def written(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{number:03}.parquet" for number in range(N_FILES)]
    for number, file in enumerate(files):
        if not file.exists():
            part(number).to_parquet(file, compression=None, use_dictionary=False)
    return files


def table(files: list[Path]) -> tuple[Any, Any]:
    frame = dd.from_map(pd.read_parquet, files, meta=part(0)[:0])
    return frame[COLUMNS], frame["y"]


@contextmanager
def workers(limit: float) -> Iterator[Client]:
    options = {"threads_per_worker": 1, "memory_limit": limit, "dashboard_address": None}
    with (
        LocalCluster(n_workers=N_WORKERS, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(lambda: __import__("mlcore.distributed") and None)
        yield client


def timed(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return fit(*arguments), time.perf_counter() - start


def growth(files: list[Path]) -> None:
    print(f"{N_WORKERS} workers, each limited to {WORKER_BYTES / 1e6:.0f} MB")
    for n_files in (N_FILES // 10, N_FILES // 3, N_FILES):
        with workers(WORKER_BYTES) as client:
            line = f"{8e-9 * n_files * FILE_ROWS * (N_COLUMNS + 1):5.2f} GB:"
            for model in (Ridge(), LogisticRegression(), KMeans(N_CLUSTERS, random_state=0)):
                seconds = timed(distributed.fit, model, *table(files[:n_files]))[1]
                line += f" {type(model).__name__} {seconds:.1f} s,"
            print(
                f"{line} peak {max(client.run(peak_bytes).values()) / 1e6:.0f} MB a worker",
                flush=True,
            )


def race(files: list[Path]) -> None:
    """dask-ml keeps the data in memory, so here both get persisted arrays, and room for them."""
    from dask_ml import cluster, linear_model

    sample = pd.concat(map(pd.read_parquet, files[:8]))
    rows, start = sample[COLUMNS].to_numpy(), sample[COLUMNS][:N_CLUSTERS].to_numpy()

    def loss(model: Any) -> float:
        return log_loss(
            sample["y"], 1 / (1 + np.exp(-rows @ np.ravel(model.coef_) - model.intercept_))
        )

    def inertia(model: Any) -> float:
        return np.min(
            [np.square(rows - c).sum(axis=1) for c in model.cluster_centers_], axis=0
        ).mean()

    def ours(model: Any) -> Callable[..., Any]:
        return lambda X, y: distributed.fit(model, X, y)

    contests = {
        "logistic, mlcore": (ours(LogisticRegression()), loss),
        "logistic, dask-ml L-BFGS": (linear_model.LogisticRegression(solver="lbfgs").fit, loss),
        "logistic, dask-ml Newton": (linear_model.LogisticRegression(solver="newton").fit, loss),
        "k-means, mlcore": (ours(KMeans(N_CLUSTERS, random_state=0)), inertia),
        "k-means, dask-ml": (cluster.KMeans(N_CLUSTERS, random_state=0).fit, inertia),
        "k-means from a start, mlcore": (
            ours(KMeans(N_CLUSTERS, init=start, max_iter=10, tol=0)),
            inertia,
        ),
        "k-means from a start, dask-ml": (
            cluster.KMeans(N_CLUSTERS, init=start, max_iter=10, tol=0).fit,
            inertia,
        ),
    }
    with workers(8e9) as client:
        X, y = client.persist([part.to_dask_array(lengths=True) for part in table(files)])
        X.sum().compute()
        print(f"{X.shape[0]:,} x {X.shape[1]}, persisted")
        for name, (fit, quality) in contests.items():
            model, seconds = timed(fit, X, y)
            print(
                f"  {name:<32}{seconds:6.2f} s  {quality.__name__} {quality(model):.6f}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    every_file = written(parser.parse_args().folder)
    growth(every_file)
    race(every_file[: N_FILES // 7])
