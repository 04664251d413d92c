"""The pieces of a boosting fit: its rows, their bins, and the scores that early stopping reads."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mlcore._core.categories import feature_label
from mlcore._core.parameters import is_integer
from mlcore._core.validation import validation_mask
from mlcore._kernels.tree.binning import Binned
from mlcore._kernels.tree.ranking import Ranking

# The bins are set by a sample of this many rows, which puts about 400 in each.
_BINNING_ROWS = 100_000


class Units(NamedTuple):
    """The sizes of a row's gradient, Hessian and loss, which stand in for absolute constants."""

    gradient: float
    hessian: float
    loss: float


@dataclass(frozen=True)
class RoundSettings:
    """The parameters as the kernels read them. ``quantile`` is 0 for a loss with curvature."""

    loss: str
    quantile: float
    learning_rate: float
    max_leaf_nodes: int
    max_depth: int
    max_features: int
    min_samples_leaf: int
    l2: float
    min_hessian: float
    gradient_unit: float
    hessian_unit: float
    is_categorical: np.ndarray | None
    directions: np.ndarray | None
    interactions: tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True)
class Part:
    """Some rows of an encoded table, which is not copied, with their targets and weights."""

    table: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray | None = None

    def take(self, chosen: np.ndarray) -> Part:
        """Return the rows at the given positions."""
        rows = chosen.astype(np.int32) if self.rows is None else self.rows[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Part(self.table, self.y[chosen], weights, rows)

    def counted(self) -> Part:
        """Return the rows that have weight."""
        if self.weights is None or self.weights.all():
            return self
        return self.take(np.flatnonzero(self.weights))

    def sample(self, size: int, generator: np.random.Generator) -> Part:
        """Return at most ``size`` rows."""
        if len(self.y) <= size:
            return self
        return self.take(np.sort(generator.choice(len(self.y), size, False, shuffle=False)))

    def matrix(self) -> np.ndarray:
        """Return the rows' features."""
        return self.table if self.rows is None else self.table.take(self.rows, axis=0)


def hold_out(
    part: Part, size: float, generator: np.random.Generator, *, stratified: bool
) -> tuple[Part, Part]:
    """Split into training and validation rows. Every class keeps a training row."""
    held = validation_mask(len(part.y), size, generator, part.y if stratified else None)
    return part.take(np.flatnonzero(~held)), part.take(np.flatnonzero(held))


def binned(model: Any, part: Part, generator: np.random.Generator, n_threads: int) -> Binned:
    """Cut each column into bins of about equal weight; a category is a bin of its own."""
    sample = part.sample(_BINNING_ROWS, generator)
    ranking = Ranking(part.table, n_threads, sample.rows)
    edges = []
    for j, categories in enumerate(model.categories_ or [None] * model.n_features_in_):
        if categories is None:
            edges.append(ranking.bin_edges(j, model.max_bins, sample.weights))
        elif len(categories) <= model.max_bins:
            edges.append(np.arange(len(categories) - 1) + 0.5)
        else:
            raise ValueError(
                f"{feature_label(model, j)} has {len(categories)} categories, and boosting takes "
                f"max_bins={model.max_bins}. Drop it, merge its rare categories, or encode it as "
                "numbers, say with scikit-learn's TargetEncoder."
            )
    del ranking
    return Binned(part.table, part.rows, edges, n_threads)


def interaction_groups(given: Any, n_features: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the groups' members, one group after another, and where each group starts."""
    if given is None:
        return None
    if isinstance(given, str):
        given = combinations(range(n_features), 2 if given == "pairwise" else 1)
    groups = []
    for group in given:
        if not hasattr(group, "__iter__") or not all(
            is_integer(j) and 0 <= j < n_features for j in group
        ):
            raise ValueError(
                f"interaction_cst cannot have the group {group!r}: give lists of column positions "
                f"from 0 to {n_features - 1}."
            )
        groups.append(set(group))
    groups.append(set(range(n_features)).difference(*groups))
    members = np.array([j for group in groups for j in group], np.int32)
    return members, np.cumsum([0, *map(len, groups)], dtype=np.int32)


class EarlyStopping:
    """Keeps the scores of the training rows and, if there are any, of the validation rows."""

    def __init__(self, scorers: list[Callable[[], float]], patience: int) -> None:
        self._scorers, self._patience = scorers, patience
        self.scores: list[list[float]] = [[], []]

    def record(self) -> None:
        """Score the model as it stands."""
        for scores, scorer in zip(self.scores, self._scorers, strict=False):
            scores.append(scorer())

    def has_stalled(self, tol: float) -> bool:
        """Say whether none of the latest rounds has beaten the score before them by ``tol``."""
        scores = self.scores[len(self._scorers) - 1]
        if len(scores) <= self._patience:
            return False
        needed = scores[-self._patience - 1] + tol
        return not any(score > needed for score in scores[-self._patience :])
