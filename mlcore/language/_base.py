"""What every model of the next word offers. It sees a *gram*: a context of ids, then a word's."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, repeat
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils.validation import check_is_fitted

from mlcore._core.corpus import END, Corpus, TextEstimator, Texts, spooled, token_lists
from mlcore._core.estimator import atomic_fit
from mlcore._core.memory import empty_result
from mlcore._core.parameters import VERBOSE, Rule, integer, is_integer
from mlcore._core.randomness import RandomState, generator_of

UNKNOWN, END_OF_TEXT = "<unk>", "</s>"
_TEXTS_AT_ONCE = 1024
_LONGEST_GRAM = 32
Context = str | Iterable[str]


class LanguageModel(TextEstimator):
    """A subclass supplies ``_train``, ``_log_probabilities`` and ``_distribution``."""

    _rules = {
        "order": Rule(
            lambda order: is_integer(order) and 1 <= order <= _LONGEST_GRAM,
            f"an integer from 1 to {_LONGEST_GRAM}",
        ),
        "min_count": integer(0),
        "verbose": VERBOSE,
    }
    order: int
    min_count: int

    @atomic_fit
    def fit(self, corpus: Texts, y: Any = None) -> Self:
        """Learn from a file with a text on each line, or an iterable of strings or token lists."""
        with spooled(corpus, self.min_count) as texts:
            plain = [word for word in texts.words if word not in (UNKNOWN, END_OF_TEXT)]
            self.words_, self._order = [*plain, UNKNOWN, END_OF_TEXT], self.order
            self._train(texts)
        return self

    def predict_proba(self, contexts: Texts) -> np.ndarray:
        """Return, for the start of each text, the probability that each of ``words_`` is next."""
        check_is_fitted(self)
        starts = [self._context(words) for words in token_lists(contexts)]
        found = empty_result((len(starts), len(self.words_)), np.float64)
        for row, context in zip(found, starts, strict=True):
            row[:] = self._distribution(context)
        return found

    def next_words(self, context: Context = "", topn: int = 10) -> list[tuple[str, float]]:
        """Return the likeliest words after the start of a text, with their probabilities."""
        integer(1).check("next_words", "topn", topn)
        chances = self.predict_proba([context])[0]
        best = np.argsort(-chances, kind="stable")[:topn]
        return [(self.words_[at], float(chances[at])) for at in best]

    def score_samples(self, texts: Texts) -> np.ndarray:
        """Return the natural logarithm of each text's probability, its end included."""
        return np.concatenate([np.zeros(0), *(sums for sums, _ in self._scored(texts))])

    def score(self, texts: Texts, y: Any = None) -> float:
        """Return the mean log probability of a word or an end, over the texts that have words."""
        total, n_predictions = 0.0, 0
        for sums, lengths in self._scored(texts):
            total += sums[lengths > 1].sum()
            n_predictions += lengths[lengths > 1].sum()
        if not n_predictions:
            raise ValueError("The texts have no words to score.")
        return float(total / n_predictions)

    def perplexity(self, texts: Texts) -> float:
        """Return exp(-score): the number of equally likely words that would be as hard to guess."""
        return float(np.exp(-self.score(texts)))

    def sample(
        self,
        n_samples: int = 1,
        *,
        start: Context = "",
        max_words: int = 100,
        random_state: RandomState = None,
    ) -> list[str]:
        """Return random texts: ``start``, then up to ``max_words`` more."""
        check_is_fitted(self)
        integer(1).check("sample", "n_samples", n_samples)
        integer(1).check("sample", "max_words", max_words)
        rng, first = generator_of(random_state), next(token_lists([start]))
        texts = []
        for words in (list(first) for _ in range(n_samples)):
            for _ in range(max_words):
                totals = self._distribution(self._context(words)).cumsum()
                word = self.words_[totals.searchsorted(rng.random() * totals[-1])]
                if word == END_OF_TEXT:
                    break
                words.append(word)
            texts.append(" ".join(words))
        return texts

    def _train(self, corpus: Corpus) -> None:
        raise NotImplementedError

    def _log_probabilities(self, grams: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _distribution(self, context: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words_)}

    def _encode(self, words: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.get, words, repeat(self._ids[UNKNOWN])), np.int32)

    def _grams(self, ids: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Return the gram that ends at each id. The end mark fills a context before its text."""
        end = len(self.words_) - 1
        before = np.full(self._order - 1, end, np.int32) if before is None else before
        grams = sliding_window_view(np.concatenate([before, ids]), self._order).copy()
        for column in range(self._order - 3, -1, -1):
            grams[grams[:, column + 1] == end, column] = end
        return grams

    def _context(self, words: list[str]) -> np.ndarray:
        return self._grams(self._encode([*words[-self._order :], UNKNOWN]))[-1, :-1]

    def _corpus_grams(self, corpus: Corpus) -> Iterator[np.ndarray]:
        own_ids = self._encode([*corpus.words, UNKNOWN, UNKNOWN])
        own_ids[END], before = self._ids[END_OF_TEXT], None
        for ids in corpus.blocks(keep_rare=True):
            grams = self._grams(own_ids[ids], before)
            before = grams[-1, 1:].copy()
            yield grams

    def _scored(self, texts: Texts) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield, for a batch of texts, their log probabilities and numbers of predictions."""
        check_is_fitted(self)
        lists = token_lists(texts)
        while batch := [
            self._encode([*words, END_OF_TEXT]) for words in islice(lists, _TEXTS_AT_ONCE)
        ]:
            lengths = np.array(list(map(len, batch)))
            logs = self._log_probabilities(self._grams(np.concatenate(batch)))
            yield np.add.reduceat(logs, lengths.cumsum() - lengths, dtype=np.float64), lengths
