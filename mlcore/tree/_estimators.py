"""The decision trees."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from mlcore._core.categories import check_mixed_query
from mlcore._core.estimator import atomic_fit
from mlcore._core.parameters import one_of
from mlcore._core.randomness import RandomState, seed_of
from mlcore._core.threads import thread_count
from mlcore._core.typing import MatrixLike, Sparse
from mlcore._kernels.tree.growth import Growth
from mlcore._kernels.tree.predictor import Output, Predictor
from mlcore.tree._model import TreeModel, averaging_predictor, ranked
from mlcore.tree._structure import Tree
from mlcore.tree._targets import TreeClassifier, TreeRegressor

_SPLITTER = {"splitter": one_of("best", "random")}


class DecisionTree(TreeModel):
    """One tree. ``check_input`` is accepted for scikit-learn's sake: the checks always run."""

    __metadata_request__fit = __metadata_request__predict = {"check_input": UNUSED}
    __metadata_request__predict_proba = {"check_input": UNUSED}

    @atomic_fit
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Grow the tree. X may be sparse and have missing values, and y may have many columns."""
        X, targets, weights = self._read_training(X, y, sample_weight)
        settings = self._growth_settings(
            targets,
            len(targets) if weights is None else int(np.count_nonzero(weights)),
            random=self.splitter == "random",
            whole=weights is None,
        )
        n_threads = thread_count(None)
        growth = Growth(ranked(X, n_threads), settings, weights, n_threads)
        self._stored = self._finished(growth.tree(seed_of(self.random_state)))
        self.max_features_ = settings.max_features
        self._predictor  # noqa: B018 (built now, so that predicting changes nothing)
        return self

    @cached_property
    def _predictor(self) -> Predictor:
        return averaging_predictor([self._stored])

    @cached_property
    def tree_(self) -> Tree:
        """The nodes' arrays."""
        return self._passing_tree()

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the total decrease of impurity."""
        return self._passing_tree().compute_feature_importances()

    def _passing_tree(self) -> Tree:
        """Return the arrays without keeping them, which would double a forest's memory."""
        check_is_fitted(self)
        return Tree(self._stored, self.n_features_in_, self._class_counts)

    def get_depth(self) -> int:
        """Return the number of splits on the longest path."""
        return self._passing_tree().max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._passing_tree().n_leaves

    def apply(self, X: MatrixLike, check_input: bool = True) -> np.ndarray:
        """Return the node number of each row's leaf."""
        return self._answer(check_mixed_query(self, X), Output.LEAVES).ravel()

    def decision_path(self, X: MatrixLike, check_input: bool = True) -> Sparse:
        """Return a CSR matrix with a 1 for each node that a row passes."""
        return self._passing_tree().paths_to(self.apply(X))

    def cost_complexity_pruning_path(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Return the ``ccp_alphas`` at which these data's tree shrinks, and its ``impurities``."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = full.tree_.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class DecisionTreeClassifier(TreeClassifier, DecisionTree):
    """A classification tree (CART) with exact splits.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss"
        The impurity; the last two are the same.
    splitter : "best" or "random"
        Whether a column offers its best threshold, or one drawn evenly from its range.
    max_depth : int, optional
        The most splits on a path.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf; a float is a share of all rows.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns each node draws.
    max_leaf_nodes : int, optional
        Grow best first, up to this many leaves.
    min_impurity_decrease : float
        The least decrease of impurity, weighted by the node's share, that justifies a split.
    ccp_alpha : float
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : list or dict, optional
        For each column, 1 or -1 if the prediction may only rise or only fall with it, else 0.
    categorical_features : "from_dtype", list or None
        The columns that are split by subsets: positions, names or booleans. By default, a
        frame's categorical and string columns.
    class_weight : dict, list of dicts or "balanced", optional
        Multiplies the weight of each class's rows.
    random_state : int, RandomState or Generator, optional
        Seeds the order in which columns are tried, which also settles ties.

    Attributes
    ----------
    tree_ : Tree
        Read-only arrays over the nodes.
    classes_, n_classes_, n_outputs_, max_features_, feature_importances_
        As in scikit-learn.
    is_categorical_, categories_
        Which columns are categorical, and each one's sorted categories; None if there are none.

    Examples
    --------
    >>> from mlcore.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
    >>> model.predict([[1.4], [1.6]]).tolist()
    ['low', 'high']
    """

    _rules = TreeClassifier._rules | _SPLITTER

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: MatrixLike, check_input: bool = True) -> np.ndarray:
        """Return the most common class in each row's leaf; a tie goes to the first."""
        return TreeClassifier.predict(self, X)

    def predict_proba(
        self, X: MatrixLike, check_input: bool = True
    ) -> np.ndarray | list[np.ndarray]:
        """Return the shares of ``classes_`` in each row's leaf; a list, for several outputs."""
        return TreeClassifier.predict_proba(self, X)


class DecisionTreeRegressor(TreeRegressor, DecisionTree):
    """A regression tree (CART) with exact splits.

    Parameters
    ----------
    criterion : "squared_error", "absolute_error" or "poisson"
        The loss. Leaves hold medians under absolute error, and otherwise means.

    The other parameters and the attributes are those of `DecisionTreeClassifier`.

    Examples
    --------
    >>> from mlcore.tree import DecisionTreeRegressor
    >>> model = DecisionTreeRegressor(max_depth=1).fit([[0], [1], [2], [3]], [1, 2, 10, 12])
    >>> model.predict([[0.5], [5]]).tolist()
    [1.5, 11.0]
    """

    _rules = TreeRegressor._rules | _SPLITTER

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: MatrixLike, check_input: bool = True) -> np.ndarray:
        """Return the value of each row's leaf: float32 if both X and the training targets are."""
        return TreeRegressor.predict(self, X)
