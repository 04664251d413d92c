"""What the trainers of word vectors share."""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mlcore._core.corpus import Corpus, TextEstimator, Texts, spooled
from mlcore._core.estimator import atomic_fit
from mlcore._core.memory import aligned_zeros, require_memory
from mlcore._core.parameters import N_JOBS, VERBOSE, integer
from mlcore._core.randomness import RANDOM_STATE, RandomState, generator_of
from mlcore._core.threads import thread_count
from mlcore._kernels.words.word2vec import padded_width
from mlcore.embeddings._vectors import WordVectors

NO_PAIRS = (
    "No text has two words to pair, once rare and subsampled words are left out. Give whole texts, "
    "not a flat list of words; or lower min_count, or sample."
)


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TextEstimator):
    """A subclass supplies ``_train``."""

    _rules = {
        "vector_size": integer(1),
        "window": integer(1),
        "min_count": integer(0),
        "epochs": integer(1),
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
    }
    vector_size: int
    min_count: int
    random_state: RandomState
    n_jobs: int | None

    @atomic_fit
    def fit(self, corpus: Texts, y: Any = None) -> Self:
        """Learn from a file with a text on each line, or an iterable of strings or token lists."""
        rng = generator_of(self.random_state)
        n_threads = thread_count(self.n_jobs) if self.random_state is None else 1
        with spooled(corpus, self.min_count) as texts:
            if len(texts.words) < 2:
                raise ValueError(
                    f"Only {texts.words[0]!r:.80} occurs min_count={self.min_count} times. Lower "
                    "min_count, or give more text."
                )
            what = f"{len(texts.words):,} vectors of size {self.vector_size:,}"
            require_memory(16 * len(texts.words) * self.vector_size, what, "Raise min_count.")
            self.loss_curve_: list[float] = []
            matrix = self._train(texts, rng, n_threads)
        self.vectors_, self.counts_ = WordVectors(texts.words, matrix), texts.counts
        return self

    def fit_transform(self, corpus: Texts, y: Any = None) -> np.ndarray:
        """Fit, and return each text's vector. An iterator is first read into a list."""
        if isinstance(corpus, Iterable) and not (
            isinstance(corpus, str) or hasattr(corpus, "shape")
        ):
            corpus = [list(text) if hasattr(text, "__next__") else text for text in corpus]
        return self.fit(corpus).vectors_.text_vectors(corpus)

    def transform(self, texts: Texts) -> np.ndarray:
        """Return the mean vector of each text's known words, or zeros if it has none."""
        check_is_fitted(self)
        return self.vectors_.text_vectors(texts)

    @property
    def _n_features_out(self) -> int:
        return self.vectors_.matrix.shape[1]

    def _train(self, corpus: Corpus, rng: np.random.Generator, n_threads: int) -> np.ndarray:
        raise NotImplementedError

    def _start(self, n_rows: int, rng: np.random.Generator | None) -> np.ndarray:
        """Return padded rows of small random numbers, or without ``rng`` of zeros."""
        size = self.vector_size
        rows = aligned_zeros(n_rows, padded_width(size))
        if rng is not None:
            rows[:, :size] = (2 * rng.random((n_rows, size), np.float32) - 1) / size
        return rows

    def _record(self, loss: float, first: float) -> None:
        """Add an epoch's mean loss to the curve. ``first`` is the loss of untrained vectors."""
        if loss > 100 * first or not math.isfinite(loss):
            raise ValueError(f"{type(self).__name__} diverged. Lower learning_rate.")
        self.loss_curve_.append(loss)
