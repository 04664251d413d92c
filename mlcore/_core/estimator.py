"""The base class of every estimator, and the all-or-nothing ``fit``."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, wraps
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from mlcore._core.parameters import ESTIMATOR, Rule


class Estimator(BaseEstimator):
    """An estimator with a rule for each parameter, and plain state.

    Whatever is packed or compiled for speed is a ``functools.cached_property``: it is rebuilt on
    demand, dropped by ``fit`` and never saved.
    """

    _rules: ClassVar[dict[str, Rule]] = {}

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            rule.check(type(self).__name__, name, getattr(self, name))

    def _without_caches(self, state: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in state.items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __getstate__(self) -> dict[str, Any]:
        return self._without_caches(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_aligned(state))


def _aligned(value: Any) -> Any:
    """Arrays that were unpickled from a network buffer may lie at any address; kernels mind."""
    if isinstance(value, np.ndarray):
        # NumPy calls an array of records aligned at any address.
        aligned = value.ctypes.data % 8 == 0 if value.dtype.names else value.flags.aligned
        return value if aligned else value.copy(order="K")
    if type(value) is dict:
        return {name: _aligned(item) for name, item in value.items()}
    if isinstance(value, list | tuple) and value and isinstance(value[0], np.ndarray | tuple):
        return getattr(value, "_make", type(value))(map(_aligned, value))
    if getattr(value, "format", None) == "csr":
        vars(value).update(_aligned(vars(value)))
    return value


class Wrapper(MetaEstimatorMixin, Estimator):
    """An estimator around a ``model``, which takes whatever X that takes."""

    _rules = {"model": ESTIMATOR}
    model: Any

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self.model))
        tags.target_tags.multi_output = tags.array_api_support = False
        tags.transformer_tags = None
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def _fit_model(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.model_ = clone(self.model).fit(X, y, **weights)

    def _fitted_model(self) -> Any:
        if "model_" not in self.__dict__:
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model was fitted on."""
        return self.model_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """Their names."""
        return self.model_.feature_names_in_


def atomic_fit[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Check the parameters before ``fit``, and put the earlier state back if it raises.

    The earlier arrays are kept, not copied: a method that continues from them, such as
    ``partial_fit``, must assign new arrays and leave the old ones unchanged.
    """

    @wraps(fit)
    def guarded(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        self._check_parameters()
        before = self.__dict__
        try:
            self.__dict__ = self._without_caches(before)
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)
