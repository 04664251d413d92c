"""Scores of word vectors on analogy and similarity questions."""

from dataclasses import dataclass, field

import numpy as np
from scipy.stats import pearsonr, spearmanr

from mlcore._core.tables import Table
from mlcore.neighbors import NearestNeighbors


@dataclass(frozen=True)
class AnalogyScore:
    """``accuracy`` counts the questions whose words are all known; ``coverage`` is their share."""

    accuracy: float
    coverage: float
    n_questions: int
    sections: Table = field(repr=False)


@dataclass(frozen=True)
class SimilarityScore:
    """Correlations count the pairs whose words are both known; ``coverage`` is their share."""

    spearman: float
    pearson: float
    coverage: float
    n_pairs: int


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors at length 1; one of length 0 stays so."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))[..., None]
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)


def answers(
    matrix: np.ndarray, search: NearestNeighbors, asked: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """Return for each (a, b, c) the row nearest b - a + c that is of none of their kinds, or -1."""
    a, b, c = (unit(matrix[rows]) for rows in asked.T)
    n_barred = np.bincount(kinds)[kinds[asked]].sum(axis=1).max()
    _, found = search.kneighbors(b - a + c, min(len(matrix), 1 + n_barred))
    allowed = (kinds[found][:, :, None] != kinds[asked][:, None]).all(axis=2)
    return np.where(allowed.any(axis=1), found[np.arange(len(found)), allowed.argmax(axis=1)], -1)


def analogy_score(known: np.ndarray, right: np.ndarray, sections: list[str]) -> AnalogyScore:
    """Sum up which questions were ``known``, and which of those were answered ``right``."""
    names = {name: at for at, name in enumerate(dict.fromkeys(sections))}
    codes = np.array([names[name] for name in sections])
    asked, answered = np.bincount(codes), np.bincount(codes, known)
    with np.errstate(invalid="ignore"):
        accuracy = np.bincount(codes[known], right, len(names)) / answered
    columns = {"section": np.array(list(names)), "questions": asked, "coverage": answered / asked}
    table = Table("Analogies", {**columns, "accuracy": accuracy})
    return AnalogyScore(float(right.mean()), float(known.mean()), len(known), table)


def similarity_score(
    matrix: np.ndarray, pairs: np.ndarray, scores: np.ndarray, known: np.ndarray
) -> SimilarityScore:
    """Correlate the known pairs' cosines with their scores."""
    cosines = (unit(matrix[pairs[known, 0]]) * unit(matrix[pairs[known, 1]])).sum(axis=1)
    by_rank, linear = (test(cosines, scores[known]).statistic for test in (spearmanr, pearsonr))
    return SimilarityScore(float(by_rank), float(linear), float(known.mean()), len(known))
