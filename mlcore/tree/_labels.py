"""The words for a tree's splits and classes, shared by the text and the plot."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from mlcore._core.parameters import instance_of
from mlcore.tree._estimators import DecisionTree

FITTED_TREE = instance_of(DecisionTree, "an mlcore decision tree, such as forest.estimators_[0]")
_MAX_LISTED = 12  # categories in one label


def _names(given: Any, expected: int, parameter: str) -> list[str]:
    names = list(map(str, given))
    if len(names) != expected:
        raise ValueError(f"{parameter} must contain {expected} names, but has {len(names)}.")
    return names


class Labels:
    """Names for one fitted tree's features and classes."""

    def __init__(self, model: Any, feature_names: Any, class_names: Any, unnamed: str) -> None:
        check_is_fitted(model)
        self.model, self.tree, self._unnamed = model, model.tree_, unnamed
        self.has_classes = is_classifier(model) and model.n_outputs_ == 1
        self._features = self.classes = None
        if feature_names is not None:
            self._features = _names(feature_names, model.n_features_in_, "feature_names")
        if self.has_classes and class_names is not None:
            self.classes = _names(class_names, len(model.classes_), "class_names")

    def conditions(self, node: int, decimals: int, *, padded: bool) -> tuple[str, str]:
        """Return what holds on the left and on the right of a split."""
        tree, feature = self.tree, self.tree.feature[node]
        name = self._features[feature] if self._features else self._unnamed.format(feature)
        if tree.is_categorical[node]:
            listed = self.model.categories_[feature][tree.listed_categories(node)].tolist()
            shown = list(map(str, listed[:_MAX_LISTED]))
            if len(listed) > _MAX_LISTED:
                shown.append(f"and {len(listed) - _MAX_LISTED} more")
            inside, outside = (f"{name} {word} {{{', '.join(shown)}}}" for word in ("in", "not in"))
            return (outside, inside) if tree.missing_go_to_left[node] else (inside, outside)
        if tree.threshold[node] == np.inf:
            return f"{name} is not missing", f"{name} is missing"
        threshold = number_text(tree.threshold[node], decimals, padded=padded)
        return f"{name} <= {threshold}", f"{name} >  {threshold}"


def number_text(value: float, decimals: int, *, padded: bool = False) -> str:
    """Round to ``decimals`` places, or to that many digits where the places would show only 0."""
    if decimals and value and round(float(value), decimals) == 0:
        return f"{value:.{decimals}g}"
    return f"{value:.{decimals}f}" if padded else str(round(float(value), decimals))
