"""Words with their vectors."""

import difflib
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from mlcore._core.corpus import Texts, token_lists
from mlcore._core.files import PathLike
from mlcore._core.inputs import check_matrix
from mlcore._core.parameters import NONE, integer, one_of
from mlcore._core.randomness import RandomState
from mlcore._core.typing import MatrixLike, Sparse
from mlcore.embeddings._bias import bias_direction, debiased
from mlcore.embeddings._evaluation import (
    AnalogyScore,
    SimilarityScore,
    analogy_score,
    answers,
    similarity_score,
    unit,
)
from mlcore.embeddings._formats import FORMATS, read_vectors, write_vectors
from mlcore.embeddings._questions import read_analogies, read_similarities
from mlcore.manifold import TSNE
from mlcore.neighbors import NearestNeighbors

Words = str | Iterable[str]
Pairs = Iterable[Sequence[str]]
_SPELLINGS = 100_000  # the first words, which are the commonest, are searched for near spellings
_TEXTS_AT_ONCE = 1024


def _listed(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


class WordVectors:
    """Words, and a matrix with a row for each. Similarity is the cosine.

    Parameters
    ----------
    words : iterable of str
    matrix : array-like of shape (n_words, vector_size)

    Attributes
    ----------
    words : list of str
    matrix : read-only float32 ndarray of shape (n_words, vector_size)

    Examples
    --------
    >>> from mlcore.embeddings import WordVectors
    >>> matrix = [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1], [-1, 0, 0]]
    >>> vectors = WordVectors(["man", "woman", "king", "queen", "pear"], matrix)
    >>> vectors.analogy("man", "king", "woman")
    'queen'
    """

    def __init__(self, words: Iterable[str], matrix: MatrixLike) -> None:
        self.words = _listed(words)
        if odd := [word for word in self.words if not isinstance(word, str)]:
            raise TypeError(f"Words must be strings, and one is {odd[0]!r}.")
        self.words = list(map(str, self.words))
        with np.errstate(over="ignore"):
            narrowed = np.array(matrix, np.float32, order="C")
        self.matrix = check_matrix(narrowed, "matrix", sparse=False)
        self.matrix.flags.writeable = False
        if len(self.words) != len(self.matrix):
            raise ValueError(f"There are {len(self.words)} words and {len(self.matrix)} vectors.")
        self._rows = {word: at for at, word in enumerate(self.words)}
        if len(self._rows) < len(self.words):
            raise ValueError(f"The word {Counter(self.words).most_common(1)[0][0]!r} is repeated.")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a word2vec text, word2vec binary or GloVe file, gzipped or not."""
        return cls(*read_vectors(path))

    def save(self, path: PathLike, format: str = "word2vec") -> None:
        """Write a "word2vec", "word2vec-binary" or "glove" file, gzipped if it ends in ".gz"."""
        one_of(*FORMATS).check("save", "format", format)
        write_vectors(path, self.words, self.matrix, format)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.words, self.matrix)

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self):,} words, size {self.matrix.shape[1]}>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def __getitem__(self, words: Words) -> np.ndarray:
        """Return a word's vector, or a row for each of several words."""
        return self.matrix.take(self.index(words) if isinstance(words, str) else self._at(words), 0)

    def index(self, word: str) -> int:
        """Return the word's row in ``matrix``."""
        if word in self._rows:
            return self._rows[word]
        spelt = str(word).casefold()
        near = difflib.get_close_matches(spelt, list(islice(self._folded, _SPELLINGS)), cutoff=0.7)
        hint = " or ".join(repr(self.words[self._folded[other]]) for other in near)
        raise KeyError(f"{word!r} is not a known word." + f" Did you mean {hint}?" * bool(near))

    def one_hot(self, words: Words) -> Sparse:
        """Return a sparse row for each word: ``one_hot(words) @ matrix`` is their vectors."""
        at = self._at(words)
        parts = np.ones(len(at), np.float32), at, np.arange(len(at) + 1)
        return sp.csr_array(parts, shape=(len(at), len(self)))

    def text_vectors(self, texts: Texts) -> np.ndarray:
        """Return the mean vector of each text's known words, or zeros if it has none."""
        lists, means, find = token_lists(texts), [self.matrix[:0]], self._rows.get
        while batch := list(islice(lists, _TEXTS_AT_ONCE)):
            known = [[at for at in map(find, words) if at is not None] for words in batch]
            sums = [self.matrix.take(at, 0).sum(0, np.float64) / (len(at) or 1) for at in known]
            means.append(np.array(sums, np.float32))
        return np.concatenate(means)

    def similarity(self, first: str, second: str) -> float:
        """Return the cosine of two words."""
        return float(np.clip(unit(self[first]) @ unit(self[second]), -1, 1))

    def most_similar(
        self, positive: Words | np.ndarray, negative: Words = (), topn: int = 10
    ) -> list[tuple[str, float]]:
        """Return other words and their cosines with a vector, or with a sum of unit vectors."""
        integer(1).check("most_similar", "topn", topn)
        if isinstance(negative, int):
            raise TypeError(f"negative takes words. Did you mean topn={negative}?")
        given = self._at(negative)
        query = -unit(self.matrix[given]).sum(axis=0)
        if isinstance(positive, np.ndarray) and positive.dtype.kind in "fiu":
            if positive.shape != query.shape:
                raise ValueError(f"The vector has shape {positive.shape}, not {query.shape}.")
            query += unit(positive.astype(np.float64))
        else:
            added = self._at(positive)
            query, given = query + unit(self.matrix[added]).sum(axis=0), np.r_[given, added]
        if not query.any():
            raise ValueError("The query is a vector of zeros, which is similar to nothing.")
        distances, found = self._search.kneighbors(query[None], min(len(self), topn + len(given)))
        ranked = zip(found[0].tolist(), distances[0].tolist(), strict=True)
        barred = set(given.tolist())
        others = [(self.words[at], 1 - distance) for at, distance in ranked if at not in barred]
        return others[:topn]

    def analogy(self, a: str, b: str, c: str) -> str:
        """Return the word, other than these, that is to ``c`` as ``b`` is to ``a``."""
        if not (found := self.most_similar([b, c], [a], topn=1)):
            raise ValueError("There is no other word to answer with.")
        return found[0][0]

    def evaluate_analogies(self, path: PathLike) -> AnalogyScore:
        """Answer a file of "a b c d" lines under ": section" lines, whatever the words' case."""
        questions, sections = read_analogies(path)
        rows, known = self._covered(questions, path, 1)
        kinds = np.array([self._folded[word.casefold()] for word in self.words])
        found = answers(self.matrix, self._search, rows[known, :3], kinds)
        return analogy_score(
            known, (found >= 0) & (kinds[found] == kinds[rows[known, 3]]), sections
        )

    def evaluate_similarity(
        self, path: PathLike, score_column: int | None = None
    ) -> SimilarityScore:
        """Correlate cosines with a file of "word word score" lines, whatever the words' case."""
        (NONE | integer(2)).check("evaluate_similarity", "score_column", score_column)
        pairs, scores = read_similarities(path, score_column)
        rows, known = self._covered(pairs, path, 2)
        return similarity_score(self.matrix, rows, np.array(scores), known)

    def debias(
        self, definitional_pairs: Pairs, equalize_pairs: Pairs = (), keep: Words = ()
    ) -> Self:
        """Return vectors of length 1 without the direction along which the first pairs differ.

        Words in ``keep`` hold on to it. Both kinds of pairs come to differ in nothing else.
        """
        defining = self._pairs(definitional_pairs, "definitional_pairs", 1)
        pairs = np.concatenate([defining, self._pairs(equalize_pairs, "equalize_pairs", 0)])
        kept = self._loosely([[word] for word in _listed(keep)]).ravel()
        direction = bias_direction(self.matrix, defining)
        return type(self)(self.words, debiased(self.matrix, direction, pairs, kept[kept >= 0]))

    def direct_bias(self, words: Words, pairs: Pairs) -> float:
        """Return the mean size of the words' cosines with the direction in which pairs differ."""
        direction = bias_direction(self.matrix, self._pairs(pairs, "pairs", 1))
        rows = self._known([[word] for word in _listed(words)], "words", 1).ravel()
        return float(np.abs(unit(self.matrix[rows]) @ direction).mean())

    def plot(self, words: Words, ax: Any = None, random_state: RandomState = 0) -> Any:
        """Draw the words, placed by t-SNE, on matplotlib axes; return those."""
        words = list(dict.fromkeys(_listed(words)))
        if len(words) < 3:
            raise ValueError(f"A map needs 3 different words or more, and there are {len(words)}.")
        perplexity = min(30, max(1, (len(words) - 1) / 3))
        points = (
            TSNE(perplexity=perplexity, random_state=random_state).fit(unit(self[words])).embedding_
        )
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(8, 6), layout="constrained")[1]
        ax.scatter(*points.T, s=12)
        for word, point in zip(words, points, strict=True):
            ax.annotate(
                word, point, (4, 2), textcoords="offset points", parse_math=False, usetex=False
            )
        ax.set(xticks=[], yticks=[], xmargin=0.12, ymargin=0.08)
        return ax

    @cached_property
    def _search(self) -> NearestNeighbors:
        return NearestNeighbors(metric="cosine").fit(self.matrix)

    @cached_property
    def _folded(self) -> dict[str, int]:
        """The first row of each spelling, whatever its case."""
        rows: dict[str, int] = {}
        for at, word in enumerate(self.words):
            rows.setdefault(word.casefold(), at)
        return rows

    def _at(self, words: Words) -> np.ndarray:
        return np.array(list(map(self.index, _listed(words))), np.intp)

    def _loosely(self, groups: list[list[str]]) -> np.ndarray:
        """Return each word's row; else that of its spelling in another case; else -1."""
        exact, folded = self._rows.get, self._folded.get
        rows = [[exact(word, folded(word.casefold(), -1)) for word in group] for group in groups]
        return np.array(rows, np.intp)

    def _covered(
        self, groups: list[list[str]], source: object, least: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the groups' rows, and which groups have only known words."""
        rows = self._loosely(groups).reshape(len(groups), len(groups[0]) if groups else 2)
        known = rows.min(axis=1) >= 0
        if known.sum() < least:
            raise ValueError(
                f"{source}: {known.sum()} of {len(groups)} entries have only known words, which is "
                f"too few. The first are {groups[:3]}."
            )
        return rows, known

    def _known(self, groups: list[list[str]], name: str, least: int) -> np.ndarray:
        if odd := [word for group in groups for word in group if not isinstance(word, str)]:
            raise TypeError(f"{name} has {odd[0]!r} in place of a word.")
        rows, known = self._covered(groups, name, least)
        if missing := [group for group, found in zip(groups, known, strict=True) if not found]:
            message = f"{len(missing)} of {name} have unknown words and are left out: {missing[:5]}"
            warnings.warn(message, stacklevel=3)
        return rows[known]

    def _pairs(self, pairs: Pairs, name: str, least: int) -> np.ndarray:
        groups = list(map(_listed, pairs))
        if odd := [group for group in groups if len(group) != 2]:
            raise ValueError(f"{name} must hold pairs of words, and has {odd[0]!r}.")
        return self._known(groups, name, least)
