"""A table's labels, as people type them."""

from typing import Any

import numpy as np

from mlcore._core.cells import by_loose_spelling, tidy
from mlcore._core.columns import Columns
from mlcore._core.rows import count_rows, take_rows
from mlcore._core.targets import check_labels, encode_labels


def label_array(y: Any) -> np.ndarray:
    """Return y as an array, in which a list's NaN among text has not become the text "nan"."""
    labels = np.asarray(y)
    texts = isinstance(y, list | tuple) and labels.ndim == 1 and labels.dtype.kind == "U"
    return np.array(y, object) if texts and not all(isinstance(cell, str) for cell in y) else labels


def are_text(labels: np.ndarray) -> bool:
    """Say whether y is one column of text or other objects."""
    return labels.ndim == 1 and labels.dtype.kind in "OU"


def _gaps(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "f":
        return np.isnan(labels)
    cells = labels.tolist()
    if gaps := {label for label in set(cells) if tidy(label) is None}:
        return np.fromiter(map(gaps.__contains__, cells), bool)
    return np.zeros(len(cells), bool)


def _refuse_gaps(labels: np.ndarray) -> None:
    if len(rows := np.flatnonzero(_gaps(labels))):
        raise ValueError(
            f"y is blank in {len(rows):,} of {len(labels):,} rows, at positions such as "
            f"{rows[:3].tolist()}. Drop those rows, or label them."
        )


def without_blank_rows(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Drop the rows that have neither a label nor a cell, if y has no other gaps."""
    labels = label_array(y)
    if labels.ndim != 1 or labels.dtype.kind not in "OUf" or isinstance(X, dict):
        return X, y, weights
    if not (blank := _gaps(labels)).any() or len(blank) != count_rows(X):
        return X, y, weights
    table = Columns(take_rows(X, np.flatnonzero(blank)))
    if any(
        tidy(cell) is not None for j in range(table.width) for cell in table[j].factorised().cells
    ):
        return X, y, weights
    kept = np.flatnonzero(~blank)
    labels = np.array(labels[kept].tolist())
    return take_rows(X, kept), labels, take_rows(weights, kept) if np.ndim(weights) else weights


def read_labels(model: Any, labels: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes and each row's. Padded labels take their commonest spelling."""
    _refuse_gaps(labels)
    classes, codes = encode_labels(check_labels(model, labels, n_rows))
    texts, usual = list(map(tidy, classes)), dict[Any, int]()
    for place in np.argsort(-np.bincount(codes), kind="stable").tolist():
        usual.setdefault(texts[place], place)
    for spelling, places in by_loose_spelling(usual).items():
        if len(places) > 1 and len(spelling) > 1:  # single letters, as a and A, may well differ
            raise ValueError(
                f"y has the labels {[list(usual)[at] for at in places]}, which look like one class "
                "typed in several ways. Spell them alike, or give them names that differ by more."
            )
    kept, merged = np.unique([usual[text] for text in texts], return_inverse=True)
    return classes[kept], merged[codes]


def respelt(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the labels, with those that are a class but for padding spelt as that class."""
    _refuse_gaps(labels)
    usual, cells = {tidy(name): name for name in classes.tolist()}, labels.tolist()
    spelling = {label: usual.get(tidy(label), label) for label in set(cells)}
    return np.array([spelling[label] for label in cells])
