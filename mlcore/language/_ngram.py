"""Interpolated Kneser-Ney smoothing, with Chen and Goodman's three discounts.

    P(w | context) = (count - discount) / total + spared * P(w | context less its oldest word)

Below the top order, a count is the number of different words seen before the gram. The recursion
ends in the uniform distribution, so no word has probability 0.
"""

from collections.abc import Iterable

import numpy as np

from mlcore._core.corpus import Corpus
from mlcore._core.memory import require_memory
from mlcore._core.parameters import number, one_of
from mlcore._core.progress import progress
from mlcore._kernels.words.pairs import PairTable
from mlcore.language._base import LanguageModel

_USUAL_DISCOUNT = 0.75  # where the corpus is too small to estimate them
_MOST_GRAMS = 2**30


def _distinct(blocks: Iterable[np.ndarray], order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the different grams and their counts, in memory that follows their number."""

    def allow(n_bytes: int) -> None:
        remedy = "Lower the order, or raise min_count."
        require_memory(3 * order * n_bytes, "Counting the n-grams", remedy)
        if n_bytes > 32 * _MOST_GRAMS:
            raise ValueError(f"There are over {_MOST_GRAMS:,} different n-grams. {remedy}")

    tables = [PairTable(allow) for _ in range(order)]
    found, counts = [], np.zeros(0, np.int64)
    for grams in blocks:
        numbers = np.zeros(len(grams), np.int32)
        for table, column in zip(tables, grams.T, strict=True):
            numbers = table.number(numbers, column)
        highest = np.maximum.accumulate(np.r_[len(counts) - 1, numbers])
        found.append(grams[np.diff(highest) > 0])
        counts = np.pad(counts, (0, len(found[-1])))
        np.add.at(counts, numbers, 1)
    return np.concatenate(found), counts


def _estimated_discounts(counts: np.ndarray) -> np.ndarray:
    """Return what to take from counts of 1, 2, and 3 or more."""
    n, sizes = np.bincount(np.minimum(counts, 5), minlength=6)[1:5], np.arange(1, 4)
    if n.all():
        discounts = sizes - (sizes + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
        if (discounts > 0).all():
            return discounts
    return np.full(3, _USUAL_DISCOUNT)


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    at = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return at, keys[at] == wanted


class NGramModel(LanguageModel):
    """The next word from counts of the words before it, with Kneser-Ney smoothing.

    Parameters
    ----------
    order : int, default=3
        The words in a gram: the context has one fewer.
    min_count : int, default=1
        Rarer words, like unseen ones, count as "<unk>".
    discount : float or "auto", default="auto"
        What each count spares for shorter contexts. "auto" estimates three for each order.
    verbose : bool, default=False

    Attributes
    ----------
    words_ : list of str
        Commonest first, then "<unk>" and the end of a text, "</s>".
    discounts_ : ndarray of shape (order, 3)
        For grams of each length, what is taken from counts of 1, 2, and 3 or more.

    Examples
    --------
    >>> from mlcore.language import NGramModel
    >>> model = NGramModel().fit(["the cat sat", "the cat sat down", "the dog ran"])
    >>> model.next_words("the cat")[0][0]
    'sat'
    """

    _rules = LanguageModel._rules | {"discount": one_of("auto") | number(0, 1, "(]")}

    def __init__(
        self,
        order: int = 3,
        *,
        min_count: int = 1,
        discount: float | str = "auto",
        verbose: bool | int = False,
    ) -> None:
        self.order = order
        self.min_count = min_count
        self.discount = discount
        self.verbose = verbose

    def _train(self, corpus: Corpus) -> None:
        blocks = progress(self, self._corpus_grams(corpus), "block")
        grams, raw_counts = _distinct(blocks, self.order)
        n_words, context = len(self.words_), np.zeros(len(grams), np.int64)
        # Level k has contexts of k words. A key is a context's number * n_words + one more word.
        self._levels, numbers = [], []
        contexts = np.zeros(1, np.int64)
        for k in range(self.order):
            if k:
                older = context * n_words + grams[:, -1 - k]
                contexts, context = np.unique(older, return_inverse=True)
            keys, number_of_gram = np.unique(context * n_words + grams[:, -1], return_inverse=True)
            self._levels.append({"contexts": contexts, "grams": keys})
            numbers.append(number_of_gram)
        self.discounts_ = np.empty((self.order, 3))
        for k, level in enumerate(self._levels):
            counts = np.bincount(numbers[k], raw_counts).astype(np.int64)
            if k + 1 < self.order:
                shorter = np.empty(len(self._levels[k + 1]["grams"]), np.intp)
                shorter[numbers[k + 1]] = numbers[k]
                # Nothing can precede the start of a text, so there the plain count stands.
                starts = level["contexts"][level["grams"] // n_words] % n_words == n_words - 1
                counts = np.where(starts, counts, np.bincount(shorter))
            self._smooth(k, counts)

    def _smooth(self, k: int, counts: np.ndarray) -> None:
        level = self._levels[k]
        self.discounts_[k] = (
            _estimated_discounts(counts) if self.discount == "auto" else self.discount
        )
        taken = self.discounts_[k, np.minimum(counts, 3) - 1]
        context = level["grams"] // len(self.words_)
        totals = np.bincount(context, counts)
        level["own"] = (counts - taken) / totals[context]
        level["spared"] = np.bincount(context, taken) / totals

    def _log_probabilities(self, grams: np.ndarray) -> np.ndarray:
        n_words = len(self.words_)
        chances = np.full(len(grams), 1 / n_words)
        rows, context = np.arange(len(grams)), np.zeros(len(grams), np.int64)
        for k, level in enumerate(self._levels):
            if k:
                context, seen = _find(level["contexts"], context * n_words + grams[rows, -1 - k])
                rows, context = rows[seen], context[seen]
            at, seen = _find(level["grams"], context * n_words + grams[rows, -1])
            chances[rows] = level["own"][at] * seen + level["spared"][context] * chances[rows]
        return np.log(chances)

    def _distribution(self, context: np.ndarray) -> np.ndarray:
        n_words, at = len(self.words_), np.zeros((), np.int64)
        chances = np.full(n_words, 1 / n_words)
        for k, level in enumerate(self._levels):
            if k:
                at, seen = _find(level["contexts"], at * n_words + context[-k])
                if not seen:
                    break
            after = slice(*level["grams"].searchsorted([at * n_words, (at + 1) * n_words]))
            chances *= level["spared"][at]
            chances[level["grams"][after] % n_words] += level["own"][after]
        return chances
