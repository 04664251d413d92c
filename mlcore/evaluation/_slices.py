"""Find the slices of a table that hold more than their share of the errors.

A slice is a condition on one column, or on two. Its errors get Fisher's exact test against the
other rows, with Bonferroni's correction for every slice that could have been tried. The columns
share the level equally, and within one the tails get more of it than the many inner ranges. A
slice's rows are set aside before the next is sought, so no two tell the same story.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, xlogy
from scipy.stats import hypergeom

from mlcore.evaluation._binned import Binned

_LEVEL = 0.05
_PAIR_SHARE, _INNER_SHARE = 0.1, 0.15  # of the level, and of an ordered column's
_LEAST_LIFT = 1.25  # over the other rows' error rate
_LEAST_SHARE = 0.01  # of the errors
_MOST_SLICES, _REFINED, _TESTED = 5, 3, 4
_DOUBT_LEVEL = 0.002


class Slice(NamedTuple):
    """Some rows, and the logarithm of their adjusted p."""

    log_p: float
    words: str
    rows: np.ndarray
    ordered: bool
    price: float  # the part of log_p that is the correction


def _conditions(column: Binned) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return the bins that each condition takes, its words, and the log of its test's penalty."""
    name = column.name if isinstance(column.name, str) else f"column {column.name}"
    bins, last, labels = np.arange(column.n_bins), column.n_bins - 2, column.labels
    spans = {f"{name} is missing": (last + 1, last + 1)}
    if column.ordered:
        for high, upper in enumerate(labels):
            spans[f"{name} <= {upper}"] = 0, high
            spans[f"{name} > {upper}"] = high + 1, last
            spans |= {f"{labels[low]} < {name} <= {upper}": (low + 1, high) for low in range(high)}
    else:
        spans |= {f"{name} = {label}": (at, at) for at, label in enumerate(labels)}
        spans[f"{name} is rare"] = last, last
    low, high = np.array(list(spans.values())).T[..., None]
    takes = (low <= bins) & (bins <= high)
    filled = takes @ np.bincount(column.bins, minlength=column.n_bins) > 0
    inner = ((low > 0) & (high < last)).ravel() & column.ordered
    n_inner, n_others = max(1, np.sum(filled & inner)), max(1, np.sum(filled & ~inner))
    share = _INNER_SHARE * inner.any()
    return (
        takes,
        list(spans),
        np.log(np.where(inner, n_inner / _INNER_SHARE, n_others / (1 - share))),
    )


class _Search:
    def __init__(self, columns: list[Binned], wrong: np.ndarray) -> None:
        self.columns, self.wrong = columns, wrong
        self.conditions = list(map(_conditions, columns))

    def best(self, within: np.ndarray, among: np.ndarray, price: float) -> list[Slice]:
        """Return the conditions that pick the most striking parts of ``within``, one a column."""
        n, n_wrong, found = len(among), self.wrong[among].sum(), []
        wrong = within[self.wrong[within]]
        for column, (takes, words, prices) in zip(self.columns, self.conditions, strict=True):
            sizes, errors = (
                takes @ np.bincount(column.bins[rows], minlength=column.n_bins)
                for rows in (within, wrong)
            )
            lifted = errors * (n - sizes) > _LEAST_LIFT * (n_wrong - errors) * sizes
            # The log likelihood ratio is near enough to -log p to pick what is worth a test.
            ratios = _fit(errors, sizes) + _fit(n_wrong - errors, n - sizes) - _fit(n_wrong, n)
            if lifted[at := np.where(lifted, ratios - prices, -np.inf).argmax()]:
                found.append(
                    (prices[at] - ratios[at], errors[at], column, takes[at], words[at], prices[at])
                )
        slices = []
        for _, errors, column, takes, text, own in sorted(found, key=itemgetter(0))[:_TESTED]:
            rows, total = (
                within[takes[column.bins[within]]],
                price + own + np.log(len(self.columns)),
            )
            log_p = _log_tail(errors, n, n_wrong, len(rows)) + total
            slices.append(Slice(log_p, text, rows, column.ordered, total))
        return sorted(slices, key=itemgetter(0))

    def candidates(self, rows: np.ndarray) -> list[Slice]:
        """Return single conditions and pairs, the most significant first."""
        found = self.best(rows, rows, -np.log(1 - _PAIR_SHARE))
        for first in found[:_REFINED]:
            for pair in self.best(first.rows, rows, first.price - np.log(_PAIR_SHARE))[:1]:
                words, ordered = f"{first.words} and {pair.words}", first.ordered or pair.ordered
                found.append(pair._replace(words=words, ordered=ordered))
        return sorted(found, key=itemgetter(0))


def _fit(errors: Any, sizes: Any) -> np.ndarray:
    """Return the log likelihood of the errors under their own rate."""
    rates = errors / np.maximum(sizes, 1)
    return xlogy(errors, rates) + xlogy(sizes - errors, 1 - rates)


def _log_tail(errors: int, n: int, n_wrong: int, size: int) -> float:
    counts = np.arange(errors, min(n_wrong, size) + 1)[:2000]  # later terms are far smaller
    return float(np.logaddexp.reduce(hypergeom.logpmf(counts, n, n_wrong, size)))


def _beyond_doubt(rows: np.ndarray, wrong: np.ndarray, expected: np.ndarray) -> bool:
    """Say whether the rows err more than others about which the model is as unsure."""
    excess, variance = (wrong - expected)[rows].sum(), (expected * (1 - expected))[rows].sum()
    return bool(ndtr(-excess / np.sqrt(variance + 0.25)) < _DOUBT_LEVEL)


def find_slices(
    columns: list[Binned], wrong: np.ndarray, scored: np.ndarray, expected: np.ndarray | None
) -> list[Slice]:
    """Return slices of the scored rows. ``expected`` is each row's chance of error by confidence.

    A range of numbers that only holds the decision boundary is no finding.
    """
    search, left, slices = _Search(columns, wrong), scored, list[Slice]()
    while columns and len(slices) < _MOST_SLICES and wrong[left].any():
        found = (
            c
            for c in search.candidates(left)
            if c.log_p < np.log(_LEVEL)
            and wrong[c.rows].mean() > wrong[scored].mean()
            and wrong[c.rows].sum() >= _LEAST_SHARE * wrong.sum()
        )
        best = next(
            (
                c
                for c in found
                if expected is None or not c.ordered or _beyond_doubt(c.rows, wrong, expected)
            ),
            None,
        )
        if best is None:
            break
        slices.append(best)
        left = np.setdiff1d(left, best.rows, assume_unique=True)
    return slices
