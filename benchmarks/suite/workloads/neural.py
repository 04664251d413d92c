"""Feedforward networks: equal epochs of Adam in batches of 200, and predictions."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .. import datasets
from ..workload import Workload, member

Table = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def split(X: np.ndarray, y: np.ndarray, n_rows: int) -> Table:
    """The rivals need scaled columns, so all get them."""
    return X[:n_rows], y[:n_rows], X[-len(X) // 7 :], y[-len(X) // 7 :]


def fashion(n_rows: int, dtype: Any = np.float32) -> Table:
    X, y = datasets.fashion_mnist(dtype)
    return split(X / 255, y, n_rows)


def digits() -> Table:
    X, y = datasets.digits()
    return split(X / 16, y, 1500)


def narrow(dtype: Any = np.float64) -> Table:
    """PyTorch works in float32 either way; mlcore and scikit-learn predict in X's precision."""
    X = datasets.noise(120_000, 20, dtype)
    return split(X, (X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) > 0).astype(int), 100_000)


def torch_fit(
    sizes: tuple[int, ...], epochs: int, X: np.ndarray, y: np.ndarray
) -> Callable[..., Any]:
    import torch

    rows, labels = torch.as_tensor(X, dtype=torch.float32), torch.as_tensor(y)
    shapes = pairwise([X.shape[1], *sizes, y.max() + 1])
    parts = [part for shape in shapes for part in (torch.nn.Linear(*shape), torch.nn.ReLU())]
    network = torch.nn.Sequential(*parts[:-1])
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(rows)).split(200):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(rows[batch]), labels[batch]).backward()
            optimiser.step()
    return torch.inference_mode()(
        lambda X: network(torch.as_tensor(X, dtype=torch.float32)).argmax(1).numpy()
    )


def contender(
    library: str, call: str, sizes: tuple[int, ...], epochs: int, *data: np.ndarray
) -> Callable[[], Any]:
    X, y, X_test, _ = data
    if library == "torch":
        import torch  # noqa: F401 - so that a missing rival is reported, and loading is not timed

        fit = partial(torch_fit, sizes, epochs, X, y)
    else:
        model = member(library, "neural_network.MLPClassifier")(
            sizes, max_iter=epochs, n_iter_no_change=epochs, random_state=0
        )

        def fit() -> Any:
            return model.fit(X, y).predict

    return fit if call == "fit" else partial(fit(), X_test[:1] if call == "one-row" else X_test)


def accuracy(found: Any, *data: np.ndarray) -> float:
    found = found(data[2]) if callable(found) else found
    return np.mean(found == data[3][: len(found)])


ROWS = [
    Workload(
        f"mlp-{call}-{name}-{'x'.join(map(str, sizes))}",
        data,
        {
            library: partial(contender, library, call, sizes, epochs)
            for library in ("mlcore", "sklearn", "torch")
        },
        "accuracy",
        accuracy,
        target,
    )
    for call, name, data, sizes, epochs, target in [
        ("fit", "digits", digits, (100,), 50, 2),
        ("fit", "narrow", narrow, (64, 64), 3, 2),
        ("fit", "fashion", partial(fashion, 60_000), (128,), 3, 2),
        ("fit", "fashion", partial(fashion, 30_000), (256, 256), 2, 2),
        ("fit", "fashion", partial(fashion, 10_000), (1024, 1024), 1, 1),
        ("one-row", "digits", digits, (100,), 20, 10),
        ("one-row", "fashion", partial(fashion, 5000), (128,), 2, 10),
        ("predict", "narrow", narrow, (64, 64), 1, 1),
        ("predict", "narrow-float32", partial(narrow, np.float32), (64, 64), 1, 1),
        ("predict", "fashion", partial(fashion, 5000), (128,), 2, 1),
    ]
]
