"""The base class of every estimator, and the all-or-nothing ``fit``."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator

from mlcore._core.parameters import Rule

Fit = TypeVar("Fit", bound=Callable[..., Any])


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


def atomic_fit(fit: Fit) -> Fit:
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
