"""Read a model's out-of-fold errors: which classes, which slices, and which labels."""

from typing import Any

import numpy as np
from scipy.special import softmax

from mlcore._core.randomness import RandomState
from mlcore._core.tables import Table
from mlcore.evaluation._binned import bin_columns, is_table
from mlcore.evaluation._judges import judges
from mlcore.evaluation._report import FAINT, STRONG, Report, label_rows
from mlcore.evaluation._scores import model_name
from mlcore.evaluation._slices import find_slices
from mlcore.evaluation._suspects import doubtful_labels, outliers
from mlcore.evaluation._tasks import Data, Folds, classifies, fitted, label_codes, make_folds, run

_LARGE_SHARE = 0.1  # of a regression's residuals count as errors
_SHOWN = 10


class ErrorAnalysis(Report):
    """The table is the slices, which ``slices`` also has.

    Attributes
    ----------
    error : float
        The out-of-fold error rate. In regression, the tenth of the rows that are furthest off.
    confusions : Table
        Each true and predicted class that were confused, the commonest first.
    slices : Table
        Conditions whose rows err more than chance explains. Each leaves out the rows of the earlier
        ones; ``slice_rows`` has their positions.
    suspects : Table
        The positions of rows whose labels look wrong, the likeliest first.
    label_noise : float
        The estimated share of wrong labels, or 0 if overlapping classes would explain the errors.
    predictions : array
        The out-of-fold prediction of each scored row.
    """

    error: float
    confusions: Table
    slices: Table
    slice_rows: list[np.ndarray]
    suspects: Table
    label_noise: float
    predictions: np.ndarray

    def _draw(self, ax: Any) -> None:
        heights = label_rows(ax, [*self["slice"], "all rows"])
        bars = ax.barh(heights, [*self["error"], self.error], color=[STRONG] * len(self) + [FAINT])
        shares = [f"{share:.0%} of errors" for share in self["share_of_errors"]]
        ax.bar_label(bars, [*shares, ""], padding=3)
        ax.margins(x=0.35)
        ax.set_xlabel("error rate")


def _answers(
    model: Any, data: Data, fold: tuple[np.ndarray, ...], classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the held-out predictions, and a share for each class if the model has scores."""
    train, held = data.parts(model, *fold)
    model = fitted(model, train)
    predicted = np.ravel(model.predict(held.X))
    if classes is None or not (
        hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    ):
        return predicted, None
    if hasattr(model, "predict_proba"):
        found = model.predict_proba(held.X)
    else:
        scores = np.asarray(model.decision_function(held.X))
        found = softmax(np.column_stack((-scores, scores)) if scores.ndim == 1 else scores, axis=1)
    if np.shape(found)[1] != len(model.classes_):
        return predicted, None
    shares = np.zeros((len(predicted), len(classes)))
    shares[:, classes.searchsorted(model.classes_)] = found
    return predicted, shares


def _out_of_fold(
    model: Any, data: Data, folds: Folds, classes: Any, n_jobs: Any, verbose: Any
) -> tuple[np.ndarray, Any, Any]:
    """Return the rows that were held out, and the first prediction and shares that each got."""
    tasks = [(model, data, fold, classes) for fold in folds.pairs]
    predicted, shares = zip(*run(_answers, tasks, n_jobs, verbose), strict=True)
    rows, first = np.unique(np.concatenate([test for _, test in folds.pairs]), return_index=True)
    known = all(part is not None for part in shares)
    return rows, np.concatenate(predicted)[first], np.vstack(shares)[first] if known else None


def _confusions(y: np.ndarray, predicted: np.ndarray, wrong: np.ndarray) -> Table:
    labels = np.concatenate((y, predicted))
    true, said = label_codes(labels).reshape(2, -1)
    pairs = (true * len(labels) + said)[wrong]
    _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    rows, counts = np.flatnonzero(wrong)[first[order]], counts[order]
    columns = {"label": y[rows], "predicted": predicted[rows], "rows": counts}
    columns["share_of_label"] = counts / np.bincount(true)[true[rows]]
    return Table("Confusions", columns | {"share_of_errors": counts / wrong.sum()}, 3, _SHOWN)


def _expected_errors(shares: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Return the error rate of the rows about which the model is as sure as it is of each."""
    confidence = shares.max(axis=1)
    bins = np.quantile(confidence, [0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5]).searchsorted(
        confidence
    )
    return (np.bincount(bins, wrong) / np.maximum(np.bincount(bins), 1))[bins]


def error_analysis(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> ErrorAnalysis:
    """Find where a model errs: the confusions, the slices, and the labels that look wrong.

    Every row is predicted by a model that did not see it. Labels are judged by this model and a
    booster together, so that one model's blind spot is not blamed on them. The parameters are those
    of `evaluate`.

    Examples
    --------
    >>> import numpy as np
    >>> from mlcore.evaluation import error_analysis
    >>> from mlcore.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(600, 2))
    >>> y = (X[:, 0] > 0) != (X[:, 1] > 1.3)
    >>> str(error_analysis(LogisticRegression(), X, y).slices["slice"][0])[:10]
    'column 1 >'
    """
    data = Data.of(X, y, groups=groups).read_by(model)
    data.require_one_target("error_analysis")
    folds = make_folds(model, data, cv, groups, random_state)
    classes = np.unique(data.y) if classifies(model) else None
    rows, predicted, shares = _out_of_fold(model, data, folds, classes, n_jobs, verbose)
    truth, suspects, noise, expected = data.y[rows], rows[:0], 0.0, None
    suggested = predicted
    if classes is None:
        residuals = np.subtract(truth, predicted, dtype=np.float64)
        wrong = np.abs(residuals) > np.quantile(np.abs(residuals), 1 - _LARGE_SHARE)
        suspects = outliers(residuals)
    else:
        wrong, opinions = truth != predicted, [] if shares is None else [shares]
        if shares is not None:
            expected = np.zeros(len(data.y))
            expected[rows] = _expected_errors(shares, wrong)
        if is_table(data.X):
            table, booster, _ = judges(data, True)
            opinions.append(_out_of_fold(booster, table, folds, classes, n_jobs, verbose)[2])
        if opinions:
            agreed = np.mean(opinions, axis=0)
            suspects, noise = doubtful_labels(agreed, classes.searchsorted(truth))
            suggested = classes[agreed.argmax(axis=1)]
    wrong_rows = np.isin(np.arange(len(data.y)), rows[wrong])
    slices = find_slices(bin_columns(data.X), wrong_rows, rows, expected)
    columns = {
        "slice": np.array([found.words for found in slices], str),
        "rows": [len(found.rows) for found in slices],
        "error": [wrong_rows[found.rows].mean() for found in slices],
        "share_of_errors": [wrong_rows[found.rows].sum() / wrong.sum() for found in slices],
        "p": np.exp([found.log_p for found in slices]),
    }
    confusions = _confusions(truth, predicted, wrong & (classes is not None))
    doubted = {"row": rows[suspects], "label": truth[suspects], "suggested": suggested[suspects]}
    doubted_table = Table("Labels that look wrong", doubted, 4, _SHOWN)
    notes = [f"The out-of-fold error rate is {wrong.mean():.1%}."]
    if classes is None:
        notes = ["An error here is one of the tenth of the rows that are predicted furthest off."]
    notes += ["No slice errs more than chance explains."] * (not slices)
    if noise:
        notes.append(f"About {noise:.0%} of the labels look wrong, or depend on what X lacks.")
    title = f"{model_name(model)}: slices that hold the errors"
    found = ErrorAnalysis(title, columns, notes, [confusions, doubted_table])
    found.error, found.label_noise, found.predictions = float(wrong.mean()), noise, predicted
    found.slices, found.slice_rows = Table(title, columns, 4), [part.rows for part in slices]
    found.confusions, found.suspects = confusions, doubted_table
    return found
