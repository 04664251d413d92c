"""Data for the workloads: seeded generators, and real sets that come from packages."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


class UnavailableError(NotImplementedError):
    """The data cannot be had here. asv skips a benchmark whose set-up raises this base class."""


def fashion_mnist(dtype: DTypeLike = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Return Fashion-MNIST (Xiao, Rasul, Vollgraf): 60,000 training rows, then 10,000 test rows."""
    if DEBIAN_FASHION.exists():

        def read(kind: str, header: int) -> np.ndarray:
            files = (DEBIAN_FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
            payload = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
            return np.frombuffer(payload, np.uint8)

        X, y = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    else:
        from sklearn.datasets import fetch_openml

        try:
            X, y = fetch_openml("Fashion-MNIST", version=1, return_X_y=True, as_frame=False)
        except OSError as error:
            raise UnavailableError(
                "install Debian's dataset-fashion-mnist, or go online"
            ) from error
    return X.astype(dtype, order="C"), y.astype(int)


def digits() -> tuple[np.ndarray, np.ndarray]:
    """Return scikit-learn's 1,797 handwritten digits (Alpaydin, Kaynak), shuffled."""
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], y[order]


def noise(n_rows: int, n_columns: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return independent standard normal columns."""
    return np.random.default_rng(0).normal(size=(n_rows, n_columns)).astype(dtype)


def low_rank(n_rows: int, n_columns: int, rank: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return points near a randomly turned subspace."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns))
    return (X + 0.01 * rng.normal(size=X.shape)).astype(dtype)


def blobs(n_rows: int, n_columns: int, n_blobs: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return well separated round clusters."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(-10, 10, (n_blobs, n_columns))
    return (centres[rng.integers(0, n_blobs, n_rows)] + noise(n_rows, n_columns)).astype(dtype)


def raw_table(n_rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Return 10 related measurements in very different units, beside 44 one-hot columns."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n_rows, 5))
    units = [300, 100, 8, 200, 60, 1500, 25, 20, 40, 1300]
    measured = np.round((np.tanh(latent @ rng.normal(size=(5, 10)) / 3) + 2) * units)
    flags = [np.eye(width)[rng.integers(0, width, n_rows)] for width in (4, 40)]
    return np.hstack([measured, *flags]).astype(dtype)


def word_counts(n_rows: int, n_words: int = 50_000, length: int = 150) -> sp.csr_matrix:
    """Return documents whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    words = (np.exp(rng.uniform(np.log(20), np.log(n_words), n_rows * length))).astype(np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    return sp.csr_matrix((np.ones(len(words)), (rows, words)), (n_rows, n_words))


def mixed_frame(n_rows: int) -> tuple[Any, np.ndarray]:
    """Return a pandas frame of 8 numeric and 7 text columns, some with gaps, and its labels."""
    import pandas as pd

    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(8, n_rows))
    codes = [rng.integers(0, n_levels, n_rows) for n_levels in (2, 3, 5, 7, 9, 14, 25)]
    risk = numbers[0] + numbers[1] * numbers[2] + codes[2] % 2 - codes[5] / 14
    numbers[:3][rng.random((3, n_rows)) < 0.05] = np.nan
    columns = {f"number {j}": 100 * values + 500 for j, values in enumerate(numbers)}
    names = np.array([None, *(f"level {k}" for k in range(24))])
    columns |= {f"text {j}": names[column] for j, column in enumerate(codes)}
    return pd.DataFrame(columns), np.where(risk + rng.logistic(size=n_rows) > 0, "bad", "good")
