"""How a statistic varies from sample to sample: by formula, by the bootstrap, or by simulation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import CALLABLE, NONE, Rule, integer, number
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.rows import take_rows
from mlcore._core.tables import Table
from mlcore.stats._model import Model

_SIZES = Rule(
    lambda sizes: np.ndim(sizes) == 1 and len(sizes) > 0 and all(map(integer(1).accepts, sizes)),
    "a list of integers >= 1",
)


def _finite(estimates: list[Any], what: str) -> np.ndarray:
    values = np.array(estimates, float)
    if n_bad := np.count_nonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1)):
        raise ValueError(
            f"The statistic was NaN or infinite on {n_bad} of {len(values)} {what}. Drop missing "
            "values, or use more rows."
        )
    return values


def standard_error(
    data: Any,
    statistic: Callable[[Any], Any] | None = None,
    *,
    n_resamples: int = 2000,
    random_state: RandomState = None,
) -> Any:
    """Return the standard error of the mean of each column or, by the bootstrap, of a statistic.

    ``statistic`` gets rows drawn with replacement, as an array or a frame like ``data``, and may
    return a number or an array.

    Examples
    --------
    >>> from mlcore.stats import standard_error
    >>> print(standard_error([1, 3]))
    1.0
    """
    (NONE | CALLABLE).check("standard_error", "statistic", statistic)
    integer(2).check("standard_error", "n_resamples", n_resamples)
    rows = data if hasattr(data, "shape") else np.asarray(data)
    if (n := rows.shape[0] if rows.shape else 1) < 2:
        raise ValueError(f"Too few rows for a standard error: it takes 2, and there are {n}.")
    if statistic is None:
        values = check_matrix(np.asarray(rows).reshape(n, -1), "data", sparse=False)
        return (values.std(axis=0, ddof=1, dtype=float) / np.sqrt(n)).reshape(rows.shape[1:])[()]
    generator = generator_of(random_state)
    draws = (take_rows(rows, generator.integers(n, size=n)) for _ in range(n_resamples))
    return _finite(list(map(statistic, draws)), "resamples").std(axis=0, ddof=1)


class Study(Table):
    """An estimator's bias, variance and mean squared error at each sample size."""

    def plot(self, axes: Any = None) -> Any:
        """Draw the bias, and the variance and MSE, on two matplotlib axes; return those."""
        if axes is None:
            from matplotlib import pyplot

            axes = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")[1]
        left, right = axes
        left.axhline(0, color="grey", linewidth=0.8)
        left.errorbar(self["size"], self["bias"], 2 * self["bias_error"], marker="o", capsize=3)
        left.set(xscale="log", xlabel="sample size", ylabel="bias, within 2 standard errors")
        for name, style in (("mse", "o-"), ("variance", "s--")):
            right.plot(self["size"], self[name], style, label=name.replace("mse", "MSE"))
        scale = "log" if self["variance"].all() else "linear"
        right.set(xscale="log", yscale=scale, xlabel="sample size", ylabel="squared error")
        right.legend()
        return axes


def _sampler(distribution: Any) -> Callable[[int, np.random.Generator], Any]:
    if isinstance(distribution, Model):
        return distribution.sample
    if hasattr(distribution, "rvs"):
        return lambda size, generator: distribution.rvs(size=size, random_state=generator)
    CALLABLE.check("study_estimator", "distribution", distribution)
    return distribution


def study_estimator(
    estimator: Callable[[Any], float],
    distribution: Any,
    truth: float,
    sizes: Sequence[int] = (2, 5, 10, 30, 100, 300),
    *,
    n_repeats: int = 2000,
    random_state: RandomState = None,
) -> Study:
    """Simulate how far an estimator falls from the truth, at each sample size.

    Parameters
    ----------
    estimator : callable
        Takes a sample, and returns a number.
    distribution : a model of this module, a frozen SciPy distribution, or a callable
        What samples come from. A callable takes the size and a NumPy generator.
    truth : float
        The value that is being estimated.
    sizes, n_repeats, random_state
        The sizes, and how many samples to draw of each.

    Returns
    -------
    A table, with ``plot`` and ``to_frame``, of "size", "bias", "bias_error" (the simulation's
    standard error of the bias), "variance" and "mse". An MSE that falls to 0 shows consistency.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.stats import Normal, study_estimator
    >>> source = Normal.from_parameters(0, 1)
    >>> study_estimator(np.var, source, 1, [2, 10], random_state=0)["bias"].round(1).tolist()
    [-0.5, -0.1]
    """
    for name, value, rule in (
        ("estimator", estimator, CALLABLE),
        ("truth", truth, number()),
        ("n_repeats", n_repeats, integer(2)),
        ("sizes", sizes, _SIZES),
    ):
        rule.check("study_estimator", name, value)
    draw, generator, lines = _sampler(distribution), generator_of(random_state), []
    for size in sizes:
        estimates = [estimator(draw(size, generator)) for _ in range(n_repeats)]
        lines.append(_finite(estimates, f"samples of size {size}").ravel() - truth)
        if len(lines[-1]) != n_repeats:
            raise ValueError(
                f"The estimator must return one number, and returned {estimates[0]!r}."
            )
    errors = np.array(lines)
    columns = {
        "size": np.array(sizes),
        "bias": errors.mean(axis=1),
        "bias_error": errors.std(axis=1, ddof=1) / np.sqrt(n_repeats),
        "variance": errors.var(axis=1),
        "mse": np.square(errors).mean(axis=1),
    }
    return Study(f"Estimates of {truth:g}, from {n_repeats:,} samples of each size", {**columns})
