"""A table's labels, as people type them."""

from typing import Any

import numpy as np

from mlcore._core.cells import by_loose_spelling, tidy
from mlcore._core.columns import Columns
from mlcore._core.rows import count_rows, take_rows
from mlcore._core.targets import encode_labels


def without_blank_rows(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Drop the rows that have neither a label nor a cell, if y has no other gaps."""
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind not in "OUf" or isinstance(X, dict):
        return X, y, weights
    if labels.dtype.kind == "f":
        blank = np.isnan(labels)
    elif gaps := [label for label in set(labels.tolist()) if tidy(label) is None]:
        blank = np.fromiter(map(set(gaps).__contains__, labels.tolist()), bool)
    else:
        return X, y, weights
    if not blank.any() or len(blank) != count_rows(X):
        return X, y, weights
    table = Columns(take_rows(X, np.flatnonzero(blank)))
    if any(
        tidy(cell) is not None for j in range(table.width) for cell in table[j].factorised().cells
    ):
        return X, y, weights
    kept = np.flatnonzero(~blank)
    labels = np.array(labels[kept].tolist())
    return take_rows(X, kept), labels, take_rows(weights, kept) if np.ndim(weights) else weights


def read_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and each row's. Padded labels take their commonest spelling."""
    classes, codes = encode_labels(labels)
    texts, usual = list(map(tidy, classes)), dict[Any, int]()
    if None in texts:
        raise ValueError("y has blank labels. Drop those rows, or label them.")
    for place in np.argsort(-np.bincount(codes), kind="stable"):
        usual.setdefault(texts[place], place)
    for spelling, places in by_loose_spelling(usual).items():
        if len(places) > 1 and len(spelling) > 1:  # single letters, as a and A, may well differ
            raise ValueError(
                f"y has the labels {[list(usual)[at] for at in places]}, which look like one class "
                "typed in several ways. Spell them alike, or give them names that differ by more."
            )
    kept, merged = np.unique([usual[text] for text in texts], return_inverse=True)
    return classes[kept], merged[codes]
