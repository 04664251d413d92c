"""What all naive Bayes models share: classes, batches, answers and draws."""

from functools import cached_property
from operator import is_
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mlcore._core.estimator import Estimator, atomic_fit
from mlcore._core.inputs import check_matrix, check_query, check_training
from mlcore._core.memory import empty_result
from mlcore._core.parameters import integer
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.targets import check_labels, encode_labels
from mlcore._core.threads import thread_count
from mlcore._core.typing import Matrix, MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.density.class_scores import Answer, Scorer
from mlcore.naive_bayes._blocks import Blocks, checked_blocks

#: The log that stands for an impossible value, so that 0 times it is 0.
IMPOSSIBLE = -1e5


class Batch(NamedTuple):
    """Rows, the places of their labels among the classes, and their weights."""

    X: Any
    labels: np.ndarray
    weights: np.ndarray | None

    def totals(self, k: int) -> np.ndarray:
        return np.bincount(self.labels, self.weights, k).astype(float)

    def live_rows(self) -> Any:
        return self.X if self.weights is None else self.X[self.weights > 0]


def stored_values(X: Any) -> np.ndarray:
    """SciPy's own ``min`` and ``max`` would sort the indices, which may be the caller's."""
    return X.data if sp.issparse(X) else X


def checked_priors(name: str, given: Any, k: int) -> np.ndarray:
    """Return the classes' probabilities that the user gave."""
    priors = np.array(given, float)
    if priors.shape != (k,):
        raise ValueError(f"Number of priors must match number of classes: {name} needs {k}.")
    if not priors.min() >= 0:
        raise ValueError(f"Priors must be non-negative, and {name} is {given}.")
    if not np.isclose(priors.sum(), 1):
        raise ValueError(f"The sum of the priors should be 1, and {name} is {given}.")
    return priors


class NaiveBayes(ClassifierMixin, Estimator):
    """A subclass adds batches to its statistics, and derives its public attributes from those."""

    classes_: np.ndarray
    class_count_: np.ndarray
    _takes_sparse = False
    _scored: tuple[str, ...]  # the attributes that the scorer is made of

    def _add(self, batch: Batch, first: bool) -> None:
        raise NotImplementedError

    def _conclude(self) -> None:
        raise NotImplementedError

    def _make_scorer(self) -> Any:
        raise NotImplementedError

    def _draw_rows(self, labels: np.ndarray, generator: np.random.Generator) -> Any:
        raise NotImplementedError

    def _log_priors(self) -> np.ndarray:
        return self.class_log_prior_

    def _refuse(self, X: Matrix) -> None:
        """Raise the cause of what a kernel did not allow."""
        check_matrix(X, estimator=self)
        if (least := stored_values(X).min(initial=0)) < 0:
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, such as {least:g}, "
                "are no counts or codes. For measurements use GaussianNB or MixedNB."
            )
        raise ValueError("X or the weights hold values so large that their sums overflow.")

    def _blocks(self, X: Any, check: Any) -> Blocks:
        return checked_blocks(self, X, check, self._takes_sparse)

    def _encode(
        self, y: ArrayLike, n_rows: int, classes: ArrayLike | None, first: bool
    ) -> np.ndarray:
        found, codes = encode_labels(check_labels(self, y, n_rows))
        given = None if classes is None else np.unique(classes)
        if first:
            self.classes_ = found if given is None else given
            self.class_count_ = np.zeros(len(self.classes_))
        elif given is not None and not np.array_equal(given, self.classes_):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
                f"{self.classes_!r}"
            )
        if found is self.classes_:
            return codes
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in found.tolist() if label not in places]:
            raise ValueError(
                f"The target label(s) {unknown} in y do not exist in the initial classes "
                f"{self.classes_.tolist()}."
            )
        return np.array([places[label] for label in found.tolist()], np.int32)[codes]

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> Self:
        self._accumulate(X, y, classes, sample_weight, first)
        self._conclude()
        self._scorer  # noqa: B018 (built now, so that predicting changes nothing)
        return self

    def _merge(self, other: Self) -> None:
        """Add the statistics of a model of other rows, with the same classes and categories."""
        self.class_count_ = self.class_count_ + other.class_count_

    def _accumulate(self, X: Any, y: Any, classes: Any, sample_weight: Any, first: bool) -> None:
        n_rows, blocks = self._blocks(X, check_training if first else check_query)
        labels = self._encode(y, n_rows, classes, first)
        weights = check_sample_weight(sample_weight, n_rows)
        for part, block in blocks:
            batch = Batch(block, labels[part], None if weights is None else weights[part])
            self.class_count_ = self.class_count_ + batch.totals(len(self.classes_))
            self._add(batch, first)
            first = False

    @atomic_fit
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the labels y. A weight is how many times its row was seen."""
        return self._learn(X, y, None, sample_weight, True)

    @atomic_fit
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, as if ``fit`` had seen them too. The first call must list all the classes."""
        first = not hasattr(self, "classes_")
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._learn(X, y, classes, sample_weight, first)

    @cached_property
    def _scorer(self) -> tuple[list[Any], Any]:
        """An attribute may be replaced, but is locked against changes that would go unseen."""
        sources = [getattr(self, name) for name in self._scored]
        for source in sources:
            for array in source if isinstance(source, list) else [source]:
                np.asarray(array).flags.writeable = False
        return sources, self._make_scorer()

    def _current_scorer(self) -> Any:
        if not all(map(is_, self._scorer[0], map(self.__dict__.get, self._scored), strict=True)):
            self.__dict__.pop("_scorer", None)
        return self._scorer[1]

    def _check_table(self, table: np.ndarray) -> np.ndarray:
        if table.shape != (shape := (len(self.classes_), self.n_features_in_)):
            raise ValueError(
                f"The model's tables must have shape {shape}, and one has {table.shape}."
            )
        return table

    def _fill(self, X: Matrix, answer: Answer, out: np.ndarray) -> None:
        scorer: Scorer = self._current_scorer()
        if not scorer.answer(X, answer, out, 1 if len(out) == 1 else thread_count(None)):
            self._refuse(X)

    def _answer(self, X: MatrixLike, answer: Answer) -> np.ndarray:
        n_rows, blocks = self._blocks(X, check_query)
        out: Any = np.empty(n_rows, np.intp) if answer is Answer.BEST else None
        for part, block in blocks:
            out = empty_result((n_rows, len(self.classes_)), block.dtype) if out is None else out
            self._fill(block, answer, out[part])
        return out

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Return the likeliest class of each row."""
        best = self._answer(X, Answer.BEST)
        return self.classes_.take(best)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``, for each row."""
        return self._answer(X, Answer.SHARES)

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return the logs of ``predict_proba``, which stay finite where that rounds to 0."""
        return self._answer(X, Answer.LOG_SHARES)

    def predict_joint_log_proba(self, X: MatrixLike) -> np.ndarray:
        """Return log P(row, class), for each row and class."""
        return self._answer(X, Answer.JOINT)

    def sample(
        self, n_samples: int = 1, random_state: RandomState = None
    ) -> tuple[Any, np.ndarray]:
        """Return rows drawn from the joint distribution, and their classes."""
        check_is_fitted(self)
        integer(1).check("sample", "n_samples", n_samples)
        generator, priors = generator_of(random_state), np.exp(self._log_priors())
        labels = generator.choice(len(priors), n_samples, p=priors / priors.sum())
        return self._draw_rows(labels, generator), self.classes_[labels]


def draw_codes(logs: np.ndarray, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return a code for each label, drawn by that class's line of log probabilities."""
    codes = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        own, shares = labels == label, np.exp(logs[label])
        codes[own] = generator.choice(len(shares), own.sum(), p=shares / shares.sum())
    return codes
