"""Classification by the vote of the nearest rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from mlcore._core.memory import empty_result
from mlcore._core.targets import check_labels, encode_labels
from mlcore._core.typing import MatrixLike
from mlcore._kernels.distance.votes import fill_shares, winners
from mlcore.neighbors._voter import Voter


class KNeighborsClassifier(ClassifierMixin, Voter):
    """Predicts the class with the most weight among the k nearest rows; a tie goes to the first.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote.
    weights : {"uniform", "distance"} or callable, default="uniform"
        "distance" is 1 / distance, and exact matches, if there are any, vote alone. A callable
        takes an array of distances and returns weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in ``NearestNeighbors``.

    Attributes
    ----------
    classes_ : ndarray, or a list of them if y has several columns
        The sorted labels.
    outputs_2d_ : bool
        Whether y has several columns.
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in ``NearestNeighbors``.

    Examples
    --------
    >>> from mlcore.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], ["ash", "ash", "elm", "elm"])
    >>> model.predict([[1.1]]).tolist(), model.predict_proba([[1.1]]).round(2).tolist()
    (['ash'], [[0.67, 0.33]])
    """

    _takes_negative_weights = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _fit_targets(self, y: MatrixLike) -> np.ndarray:
        labels = check_labels(self, y, self.n_samples_fit_, several=True)
        self.outputs_2d_ = labels.ndim == 2
        classes, codes = zip(*map(encode_labels, labels.reshape(len(labels), -1).T), strict=True)
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        self._codes = list(codes)
        return labels

    def _outputs(self) -> zip[tuple[np.ndarray, np.ndarray]]:
        return zip(self.classes_ if self.outputs_2d_ else [self.classes_], self._codes, strict=True)

    def _predict_for(
        self, neighbors: np.ndarray, weights: np.ndarray | None, ks: Sequence[int]
    ) -> np.ndarray:
        outputs = [
            classes[winners(neighbors, weights, codes, len(classes), ks)]
            for classes, codes in self._outputs()
        ]
        return np.stack(outputs, axis=-1) if self.outputs_2d_ else outputs[0]

    def predict_proba(self, X: MatrixLike | None) -> np.ndarray | list[np.ndarray]:
        """Return each class's share of the vote, in the order of ``classes_``, for each output."""
        neighbors, weights, dtype = self._electorate(X)
        outputs = []
        for classes, codes in self._outputs():
            outputs.append(empty_result((len(neighbors), len(classes)), dtype))
            fill_shares(neighbors, weights, codes, outputs[-1])
        return outputs if self.outputs_2d_ else outputs[0]
