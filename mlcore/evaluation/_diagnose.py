"""Measure the gaps between a model's errors, with intervals."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from mlcore._core.parameters import NONE, number
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.selection import GridEdgeWarning
from mlcore.evaluation._binned import is_table
from mlcore.evaluation._gaps import Diagnosis, Gap
from mlcore.evaluation._judges import judges
from mlcore.evaluation._shift import shifted_columns, with_columns_from
from mlcore.evaluation._tasks import Data, Folds, classifies, fitted, make_folds, run

Loss = Callable[[Any, Any], np.ndarray]
_Z = 1.96


def _loss(unit: float | None, y: Any, predicted: Any) -> np.ndarray:
    """Each row's 0-1 loss, or its squared error in the given unit."""
    if unit is None:
        return 1.0 * (np.asarray(predicted) != y)
    return np.subtract(np.ravel(predicted), y, dtype=np.float64) ** 2 / unit


def _fold_losses(
    model: Any, data: Data, fold: tuple[np.ndarray, ...], loss: Loss, dev: Data | None
) -> list[np.ndarray]:
    """Return the losses on the held-out rows; with a dev set, also on the training rows and it."""
    train, held = data.parts(model, *fold)
    model = fitted(model, train)
    return [loss(part.y, model.predict(part.X)) for part in ([held, train, dev] if dev else [held])]


def _by_row(losses: list[np.ndarray], rows: list[np.ndarray], n_rows: int) -> np.ndarray:
    """Return each row's mean loss over the folds that have it, or NaN if none has."""
    everywhere = np.concatenate(rows)
    counts = np.bincount(everywhere, minlength=n_rows)
    return np.bincount(everywhere, np.concatenate(losses), n_rows) / np.where(
        counts, counts, np.nan
    )


def _mean_gap(losses: np.ndarray, groups: Any = None) -> Gap:
    """One imagined extra error keeps a small sample without any from looking certain."""
    known = losses == losses
    mean, n = losses[known].mean(), known.sum()
    gaps = losses[known] - mean
    if groups is not None:
        gaps = np.bincount(np.unique(np.asarray(groups)[known], return_inverse=True)[1], gaps)
    return Gap(float(mean), float(_Z * np.sqrt(gaps @ gaps + 1) / n))


def _between(higher: Gap, lower: Gap) -> Gap:
    return Gap(higher.size - lower.size, float(np.hypot(higher.radius, lower.radius)))


def _checked(name: str, pair: Any, model: Any) -> Data:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise TypeError(f"{name} must be a pair (X, y), and is {pair!r:.60}.")
    data = Data.of(*pair).read_by(model)
    data.require_one_target(name)
    return data


def _best_known(
    data: Data, classes: bool, folds: Folds, loss: Loss, n_jobs: Any, verbose: Any
) -> np.ndarray:
    """Return each row's held-out loss under the better of the two judges."""
    data, *models = judges(data, classes)
    tasks = [(model, data, fold, loss, None) for model in models for fold in folds.pairs]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GridEdgeWarning)
        found = [losses for [losses] in run(_fold_losses, tasks, n_jobs, verbose)]
    held = [test for _, test in folds.pairs]
    parts = (found[: len(folds)], found[len(folds) :])
    return min((_by_row(part, held, len(data.y)) for part in parts), key=np.nanmean)


def _whole_model(model: Any, train: Data) -> Any:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return fitted(model, train)
    return model


def diagnose(
    model: Any,
    train: tuple[Any, Any],
    dev: tuple[Any, Any],
    test: tuple[Any, Any] | None = None,
    human_error: float | None = None,
    *,
    tolerance: float = 0.02,
    cv: Any = 5,
    groups: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Diagnosis:
    """Say whether a model suffers from bias, variance, mismatched data or an overused dev set.

    Each fold of the training rows serves in turn as the train-dev set. A classifier's error is its
    error rate; a regressor's is its mean squared error as a share of the training targets'
    variance. A shifted column that sways the predictions is a mismatch, even if the error has not
    risen.

    Parameters
    ----------
    model : estimator
        Clones are fitted. If it is fitted, the gap from dev to test is measured on it as it is.
    train, dev, test : (X, y)
    human_error : float, optional
        The best error that anyone reaches: a rate, or a mean squared error in y's units. Without
        it, the lower held-out error of a booster and a scaled k-NN stands in. That is only an
        upper bound on the Bayes error, so it can prove bias but never rule it out.
    tolerance : float
        The least gap that matters.

    The other parameters are those of `evaluate`; ``groups`` are those of the training rows.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from mlcore.evaluation import diagnose, split
    >>> from mlcore.linear_model import LogisticRegression
    >>> train, dev, _ = split(*make_circles(1000, random_state=0))
    >>> "bias" in diagnose(LogisticRegression(), train, dev).problems
    True
    """
    classes = classifies(model)
    data, held = _checked("train", train, model), _checked("dev", dev, model)
    number(0, 1, "[]").check("diagnose", "tolerance", tolerance)
    (NONE | number(0, 1 if classes else np.inf, "[)")).check("diagnose", "human_error", human_error)
    if classes and not set(held.y.tolist()) & set(data.y.tolist()):
        raise ValueError(
            f"No dev label, such as {held.y[0]!r}, is a training label. Spell them alike."
        )
    unit = None if classes else float(data.y.astype(np.float64).var()) or 1.0
    loss, n_rows = partial(_loss, unit), len(data.y)
    folds = make_folds(model, Data.of(data.X, data.y, groups=groups), cv, groups, random_state)
    tasks = [(model, data, fold, loss, held) for fold in folds.pairs]
    on_unseen, on_seen, on_dev = map(
        list, zip(*run(_fold_losses, tasks, n_jobs, verbose), strict=True)
    )
    seen = _by_row(on_seen, [rows for rows, _ in folds.pairs], n_rows)
    unseen = _by_row(on_unseen, [rows for _, rows in folds.pairs], n_rows)
    remarks = []
    floor: Any = np.nan
    if human_error is not None:
        floor, errors = human_error / (unit or 1), {"human": human_error / (unit or 1)}
    elif is_table(data.X):
        floor = _best_known(data, classes, folds, loss, n_jobs, verbose)
        errors = {"Bayes, at most": float(np.nanmean(floor))}
        remarks.append(
            "Without human_error, the better of a booster and a scaled k-NN gives an upper bound "
            "on the Bayes error. That can prove bias, but never rule it out."
        )
    else:
        errors = {}
        remarks.append("X is not a table, so bias cannot be judged without human_error.")
    on_dev_set, on_train_dev = _mean_gap(np.mean(on_dev, axis=0)), _mean_gap(unseen, groups)
    errors |= {"train": np.nanmean(seen), "train_dev": on_train_dev.size, "dev": on_dev_set.size}
    gaps = {
        "bias": _mean_gap(seen - floor, groups) if len(errors) > 3 else Gap(np.nan, np.nan),
        "variance": _mean_gap(unseen - seen, groups),
        "mismatch": _between(on_dev_set, on_train_dev),
    }
    shifted = shifted_columns(data.X, held.X)
    whole: Any = _whole_model(model, data) if shifted or test is not None else None
    if test is not None:
        parts = _checked("test", test, model), held
        on_test, chosen_by = (_mean_gap(loss(part.y, whole.predict(part.X))) for part in parts)
        errors["test"], gaps["dev overfit"] = on_test.size, _between(on_test, chosen_by)
    statuses = {name: gap.status(tolerance) for name, gap in gaps.items()}
    if human_error is None and statuses["bias"] != "found":
        statuses["bias"] = "inconclusive"
    if shifted:
        restored = with_columns_from(held.X, data.X, shifted, generator_of(random_state))
        sway = loss(np.asarray(whole.predict(held.X)), whole.predict(restored)).mean()
        statuses["mismatch"] = "found" if sway > 2 * tolerance else statuses["mismatch"]
        remarks.append(
            f"The columns {shifted[:10]}{' and others' * (len(shifted) > 10)} have shifted; "
            + ("the predictions depend on them." if sway > 2 * tolerance else "they barely matter.")
        )
    found = Diagnosis(
        {name: float(e) for name, e in errors.items()}, gaps, statuses, tolerance, remarks
    )
    found.shifted = shifted
    return found
