"""The fit and the predictions that both boosting estimators share."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.categories import CATEGORICAL_FEATURES, check_mixed_query, check_mixed_training
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import (
    BOOLEAN,
    NONE,
    SCORING,
    VERBOSE,
    Rule,
    instance_of,
    integer,
    is_integer,
    number,
    one_of,
)
from mlcore._core.progress import progress
from mlcore._core.randomness import RANDOM_STATE, seed_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike
from mlcore._core.weights import check_sample_weight
from mlcore._kernels.tree.boosting import Booster, Scores
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore.ensemble._rounds import (
    EarlyStopping,
    Part,
    RoundSettings,
    Units,
    binned,
    hold_out,
    interaction_groups,
)
from mlcore.ensemble._warm_start import keeping_columns
from mlcore.tree._constraints import MONOTONIC_CST, monotonic_directions
from mlcore.tree._model import MAX_ROWS, ManyParameters, check_row_limit, fraction, run_predictor

_AUTO_STOPPING_ROWS = 10_000
_SCORED_ROWS = 10_000  # of the training rows, that a scorer sees
_AUTO_TOL = 1e-7  # in units of the loss, or of the first score
_MIN_HESSIAN = 1e-3  # of a leaf, in units of one row's


class Boosting(ManyParameters):
    """The raw scores are ``_baseline`` plus ``_trees``, which take turns over its columns."""

    _rules = {
        "learning_rate": number(0),
        "max_iter": integer(1),
        "max_leaf_nodes": NONE | integer(2),
        "max_depth": NONE | integer(1),
        "min_samples_leaf": integer(1),
        "l2_regularization": number(0, ends="[)"),
        "max_features": fraction("(]"),
        "max_bins": Rule(lambda v: is_integer(v) and 2 <= v <= 255, "an integer from 2 to 255"),
        "categorical_features": CATEGORICAL_FEATURES,
        "monotonic_cst": MONOTONIC_CST,
        "interaction_cst": NONE
        | one_of("pairwise", "no_interactions")
        | instance_of((list, tuple), "a list of groups of column positions"),
        "warm_start": BOOLEAN,
        "early_stopping": BOOLEAN | one_of("auto"),
        "scoring": SCORING,
        "validation_fraction": NONE | integer(1) | fraction("()"),
        "n_iter_no_change": integer(1),
        "tol": number(0, ends="[)") | one_of("auto"),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
    }
    _single = True  # whether float32 rows get float32 answers
    _known_scores: tuple[np.ndarray, np.ndarray] | None = None  # some rows, and their raw scores
    _trees: list[tuple[np.ndarray, ...]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _encode_targets(
        self, y: ArrayLike, n_rows: int, weights: np.ndarray | None, *, training: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the targets as the loss reads them, and the rows' final weights."""
        raise NotImplementedError

    def _start(self, part: Part) -> tuple[np.ndarray, Units]:
        """Return the best constant scores, and the units of the loss."""
        raise NotImplementedError

    def _from_scores(self, raw: np.ndarray, output: Output) -> np.ndarray:
        """Turn raw scores into what the predictor would give."""
        raise NotImplementedError

    def _decoded(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def _quantile(self) -> float:
        return 0.0

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: MatrixLike = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Add trees. Early stopping watches ``X_val`` and ``y_val``, if they are given."""
        self._trees = list(getattr(self, "_trees", ())) if self.warm_start else []
        if not self._trees:
            self._seed = seed_of(self.random_state)
        elif self.n_iter_ > self.max_iter:
            raise ValueError(
                f"max_iter={self.max_iter} must be at least the {self.n_iter_} rounds that "
                "warm_start keeps. Raise it, or set warm_start=False."
            )
        with keeping_columns(self, bool(self._trees)):
            X = check_mixed_training(self, X, sparse=False)
            check_row_limit(X)
            training = self._part(X, y, sample_weight, training=True)
        given = X_val is not None
        if given != (y_val is not None) or (sample_weight_val is not None and not given):
            raise ValueError("Give X_val and y_val together, and sample_weight_val only with them.")
        self.do_early_stopping_ = bool(self.early_stopping)
        if self.early_stopping == "auto":
            self.do_early_stopping_ = given or len(training.y) > _AUTO_STOPPING_ROWS
        generator, validation = np.random.default_rng(self._seed), None
        if given:
            if not self.do_early_stopping_:
                raise ValueError("X_val and y_val serve early stopping, but early_stopping=False.")
            X_val = check_mixed_query(self, X_val, sparse=False)
            validation = self._part(X_val, y_val, sample_weight_val, training=False)
        elif self.do_early_stopping_ and self.validation_fraction is not None:
            training, validation = hold_out(
                training, self.validation_fraction, generator, stratified=is_classifier(self)
            )
        self._boost(training, validation, generator)
        self._predictor  # noqa: B018 (built now, so that predicting changes nothing)
        return self

    def _part(self, X: np.ndarray, y: Any, weights: ArrayLike | None, *, training: bool) -> Part:
        weights = check_sample_weight(weights, len(X))
        return Part(X, *self._encode_targets(y, len(X), weights, training=training)).counted()

    def _round_settings(self, part: Part, units: Units) -> RoundSettings:
        weight = 1 if part.weights is None else part.weights.mean()
        return RoundSettings(
            loss=self.loss,
            quantile=self._quantile(),
            learning_rate=self.learning_rate,
            max_leaf_nodes=min(self.max_leaf_nodes or MAX_ROWS, MAX_ROWS),
            max_depth=min(self.max_depth or MAX_ROWS, MAX_ROWS),
            max_features=math.ceil(self.max_features * self.n_features_in_),
            min_samples_leaf=self.min_samples_leaf,
            l2=self.l2_regularization,
            min_hessian=_MIN_HESSIAN * weight * units.hessian,
            gradient_unit=weight * units.gradient,
            hessian_unit=weight * units.hessian,
            is_categorical=self.is_categorical_,
            directions=monotonic_directions(self, one_score=self.n_trees_per_iteration_ == 1),
            interactions=interaction_groups(self.interaction_cst, self.n_features_in_),
        )

    def _boost(
        self, training: Part, validation: Part | None, generator: np.random.Generator
    ) -> None:
        n_threads, warm = thread_count(None), bool(self._trees)
        baseline, units = self._start(training)
        self._baseline: np.ndarray = self._baseline if warm else baseline
        settings = self._round_settings(training, units)

        def scores_of(part: Part) -> Scores:
            raw = np.broadcast_to(baseline, (len(part.y), len(baseline)))
            if warm:
                raw = run_predictor(self._new_predictor(), part.matrix(), Output.SUMS)
            return Scores(raw, part.y, part.weights, settings, n_threads)

        scores = scores_of(training)
        table = binned(self, training, generator, n_threads)
        booster = Booster(table, scores, settings, self._seed, n_threads)
        scorers = []
        if self.do_early_stopping_:
            scorers.append(self._scorer(training, scores, booster, _SCORED_ROWS, generator))
        if validation is not None:
            held_X, held = validation.matrix(), scores_of(validation)
            scorers.append(self._scorer(validation, held, held, MAX_ROWS, generator))
        stopping = EarlyStopping(scorers, self.n_iter_no_change)
        if warm and scorers and len(self.train_score_):
            stopping.scores = [self.train_score_.tolist(), self.validation_score_.tolist()]
        else:
            stopping.record()
        tol = self.tol
        if tol == "auto" and scorers:
            tol = _AUTO_TOL * (units.loss if self.scoring == "loss" else abs(stopping.scores[0][0]))
        zeros = [0.0] * len(baseline)
        for index in progress(self, range(self.n_iter_, self.max_iter), "round"):
            trees = booster.add_round(index)
            self._trees += trees
            if validation is not None:
                held.raw[...] += Predictor(trees, zeros).predict(held_X, Output.SUMS, n_threads)
            if scorers:
                stopping.record()
                if stopping.has_stalled(tol):
                    break
        self.train_score_: np.ndarray = np.array(stopping.scores[0])
        self.validation_score_: np.ndarray = np.array(stopping.scores[1])

    def _scorer(
        self,
        part: Part,
        scores: Scores,
        losses: Scores | Booster,
        max_rows: int,
        generator: np.random.Generator,
    ) -> Callable[[], float]:
        """Return a function that scores the part as the trees so far predict it."""
        if self.scoring == "loss":
            return lambda: -losses.mean_loss()
        scorer = check_scoring(self, self.scoring)
        chosen = np.sort(generator.permutation(len(part.y))[:max_rows])
        part = part.take(chosen)
        X, y = part.matrix(), self._decoded(part.y)
        weights = {} if part.weights is None else {"sample_weight": part.weights}

        def score() -> float:
            probe: Any = object.__new__(type(self))  # a copy would visit every tree, each round
            vars(probe).update(vars(self), categories_=None)  # X is encoded, and has no names
            vars(probe).pop("feature_names_in_", None)
            probe._known_scores = X, scores.raw[chosen]
            return scorer(probe, X, y, **weights)

        return score

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        check_is_fitted(self)
        return len(self._trees) // self.n_trees_per_iteration_

    def _new_predictor(self) -> Predictor:
        return Predictor(self._trees, self._baseline, logits=True)

    @cached_property
    def _predictor(self) -> Predictor:
        return self._new_predictor()

    def _answer(self, X: MatrixLike, output: Output) -> np.ndarray:
        if self._known_scores is not None and X is self._known_scores[0]:
            return self._from_scores(self._known_scores[1], output)
        X = check_mixed_query(self, X, sparse=False)
        return self._in_precision(run_predictor(self._predictor, X, output), X)

    def _in_precision(self, answer: np.ndarray, X: np.ndarray) -> np.ndarray:
        narrow = X.itemsize == 4 and self._single and answer.dtype.kind == "f"
        return answer.astype(np.float32) if narrow else answer

    def _stages(self, X: MatrixLike, output: Output) -> Iterator[np.ndarray]:
        X = check_mixed_query(self, X, sparse=False)
        raw, size = self._baseline, self.n_trees_per_iteration_
        for start in range(0, len(self._trees), size):
            predictor = Predictor(self._trees[start : start + size], [0.0] * size)
            raw = raw + run_predictor(predictor, X, Output.SUMS)
            yield self._in_precision(self._from_scores(raw.copy(), output), X)
