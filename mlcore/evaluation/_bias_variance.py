"""Split a model's loss by fitting it on many resamples."""

from typing import Any

import numpy as np

from mlcore._core.memory import require_memory
from mlcore._core.parameters import integer, one_of
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.rows import count_rows
from mlcore.evaluation._report import STRONG, Report, label_rows
from mlcore.evaluation._scores import model_name
from mlcore.evaluation._split import split
from mlcore.evaluation._tasks import Data, classifies, fitted, label_codes, run


class Decomposition(Report):
    """``loss``, ``bias``, ``variance`` and ``noise``, as means over the test rows.

    ``bias`` is squared under the squared loss. Without the truth it includes the noise, which is
    then None. Under the 0-1 loss, ``net_variance`` is what variance adds: it helps on biased rows.
    """

    loss: float
    bias: float
    variance: float
    net_variance: float
    noise: float | None = None

    def _draw(self, ax: Any) -> None:
        heights = label_rows(ax, self["part"])
        ax.barh(heights, self["mean"], xerr=self["standard_error"], color=STRONG, capsize=3)
        ax.set_xlabel("mean over the test rows, within one standard error")


def _predicted(model: Any, train: Data, rows: np.ndarray, seed: int, X: Any) -> np.ndarray:
    drawn = np.random.default_rng(seed).choice(rows, len(rows))
    return np.asarray(fitted(model, train.tested(None, drawn, drawn)).predict(X))


def _squared(predicted: np.ndarray, y: np.ndarray, best: np.ndarray) -> dict[str, np.ndarray]:
    predicted, variance = predicted.astype(np.float64), predicted.var(axis=0, dtype=np.float64)
    return {
        "loss": np.mean((predicted - y) ** 2, axis=0),
        "bias": (predicted.mean(axis=0) - best) ** 2,
        "variance": variance,
        "noise": np.subtract(y, best, dtype=np.float64) ** 2,
    }


def _zero_one(predicted: np.ndarray, y: np.ndarray, best: np.ndarray) -> dict[str, np.ndarray]:
    """Domingos, "A unified bias-variance decomposition" (2000); the main prediction is the mode."""
    codes = label_codes(np.concatenate((predicted.ravel(), y, best))).reshape(-1, len(y))
    predicted, y, best = codes[:-2], codes[-2], codes[-1]
    votes = np.zeros((len(y), codes.max() + 1))
    np.add.at(votes, (np.arange(len(y)), predicted), 1)
    main = votes.argmax(axis=1)
    bias = 1.0 * (main != best)
    return {
        "loss": np.mean(predicted != y, axis=0),
        "bias": bias,
        "variance": np.mean(predicted != main, axis=0),
        "net_variance": np.mean(predicted != best, axis=0) - bias,
        "noise": 1.0 * (y != best),
    }


def bias_variance(
    model: Any,
    X: Any,
    y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    truth: Any = None,
    loss: str = "auto",
    n_rounds: int = 100,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Decomposition:
    """Estimate bias, variance and noise, by fitting on bootstrap resamples.

    Parameters
    ----------
    test : (X, y), optional
        The rows to predict. By default, 30% of the rows are held out.
    truth : callable or array, optional
        The noise-free target, as a function of rows; or its values for ``test``, or else for X.
        Only with it can noise be told from bias.
    loss : "auto", "squared" or "zero_one"
    n_rounds : int
        The number of resamples.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.evaluation import bias_variance
    >>> from mlcore.linear_model import LinearRegression
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> found = bias_variance(LinearRegression(), X, X[:, 0] ** 2)
    >>> found.bias > 20 * found.variance
    True
    """
    one_of("auto", "squared", "zero_one").check("bias_variance", "loss", loss)
    integer(2).check("bias_variance", "n_rounds", n_rounds)
    squared = loss == "squared" or (loss == "auto" and not classifies(model))
    generator, train = generator_of(random_state), Data.of(X, y).read_by(model)
    train.require_one_target("bias_variance")
    rows = np.arange(count_rows(X))
    if test is None:
        parts = split(
            rows, train.y, dev=0, test=0.3, stratify=not squared, random_state=generator
        ).rows
        rows, held = parts["train"], train.tested(None, rows, parts["test"])
        if truth is not None and not callable(truth):
            truth = Data.of(X, truth).y[parts["test"]]
    else:
        held = Data.of(*test).read_by(model)
    require_memory(40.0 * n_rounds * len(held.y), "The predictions", "Use fewer test rows.")
    best = (
        held.y if truth is None else Data.of(held.X, truth(held.X) if callable(truth) else truth).y
    )
    tasks = [
        (model, train, rows, seed, held.X) for seed in generator.integers(2**63, size=n_rounds)
    ]
    predicted = np.array(run(_predicted, tasks, n_jobs, verbose))
    terms = (_squared if squared else _zero_one)(predicted, held.y, best.reshape(held.y.shape))
    labels = {name: name.replace("_", " ") for name in terms}
    labels["bias"] = "squared " * squared + "bias" + " and noise" * (truth is None)
    if truth is None:
        del terms["noise"]
    found = Decomposition(
        f"{model_name(model)}: {'squared' if squared else '0-1'} loss over {n_rounds} resamples",
        {
            "part": [labels[name] for name in terms],
            "mean": [values.mean() for values in terms.values()],
            "standard_error": [values.std() / len(values) ** 0.5 for values in terms.values()],
        },
    )
    means = {name: float(values.mean()) for name, values in terms.items()}
    vars(found).update({"net_variance": means["variance"]} | means)
    return found
