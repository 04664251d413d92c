"""The public forests: their parameters and defaults."""

from collections.abc import Callable
from typing import Any

from mlcore._core.randomness import RandomState
from mlcore.ensemble._forest import ForestClassifier, ForestRegressor


class RandomForestClassifier(ForestClassifier):
    """The mean class shares of exact trees, each grown on a bootstrap sample (Breiman 2001).

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree draws its rows with replacement, in proportion to their weights.
    max_samples : int or float, optional
        The number of draws; a float multiplies the total weight. By default, one for each row.
    oob_score : bool or callable
        Whether to score each row by the trees that did not draw it. A callable takes
        ``(y_true, y_pred)``; True means accuracy, or R^2 in regression.
    warm_start : bool
        Whether ``fit`` keeps the trees that it has, and adds to them up to ``n_estimators``.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", optional
        Multiplies the weight of each class's rows; the last balances each tree's own sample.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.
    verbose : bool
        Whether to show a progress bar.

    The other parameters are those of `mlcore.tree.DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_ : list of trees
    estimators_samples_ : list of arrays
        The rows that each tree drew.
    oob_score_, oob_decision_function_
        With ``oob_score``. A regressor has ``oob_prediction_`` in place of the second.
    classes_, n_classes_, n_outputs_, feature_importances_, is_categorical_, categories_
        As for a tree.

    Examples
    --------
    >>> from mlcore.ensemble import RandomForestClassifier
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[-3], [25]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(ForestRegressor):
    """The mean of exact regression trees, each grown on a bootstrap sample.

    See `RandomForestClassifier` and `mlcore.tree.DecisionTreeRegressor` for the parameters.

    Examples
    --------
    >>> from mlcore.ensemble import RandomForestRegressor
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[-3], [25]]).tolist()
    [0.0, 1.0]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesClassifier(ForestClassifier):
    """A forest in which each column offers one random threshold (Geurts and others, 2006).

    The parameters are those of `RandomForestClassifier`, but every tree sees all rows by default.

    Examples
    --------
    >>> from mlcore.ensemble import ExtraTreesClassifier
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([[-3], [25]]).tolist()
    [0, 1]
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())


class ExtraTreesRegressor(ForestRegressor):
    """A regression forest in which each column offers one random threshold.

    The parameters are those of `RandomForestRegressor`, but every tree sees all rows by default.

    Examples
    --------
    >>> from mlcore.ensemble import ExtraTreesRegressor
    >>> X, y = [[x] for x in range(20)], [0] * 10 + [1] * 10
    >>> ExtraTreesRegressor(random_state=0).fit(X, y).predict([[-3], [25]]).tolist()
    [0.0, 1.0]
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())
