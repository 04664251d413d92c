"""What must hold of a loaded object before a kernel may see its arrays.

In the patterns, d counts the columns, c the classes, n the training rows and k the components.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from mlcore._core.estimator import Estimator
from mlcore._core.inputs import check_matrix
from mlcore.metrics._metric import METRIC
from mlcore.persistence._shapes import Shapes
from mlcore.persistence._tree_checks import check_booster, check_forest, check_tree

Check = Callable[[Shapes], None]


def _arrays(*finite: str, **patterns: str) -> Check:
    def check(shapes: Shapes) -> None:
        shapes.attributes(**patterns)
        shapes.finite(*finite)

    return check


def _linear(shapes: Shapes) -> None:
    shapes.attributes(coef_="real csr[k, d] | real[d]", intercept_="number | real[k] | real[1]")
    if is_classifier(shapes.model):
        shapes.attributes(classes_="any[c]")
        k, c = shapes.sizes.get("k", 1), shapes.sizes["c"]
        shapes.require(k == c or (k, c) == (1, 2), "coef_ does not fit classes_")


def _descending_linear(shapes: Shapes) -> None:
    shapes.require(0 <= vars(shapes.model).get("t_", 0) < 2**53, "t_ is no count of steps")
    shapes.sizes["z"] = shapes.sizes.get("d", 0) + 1
    for name, moments in vars(shapes.model).get("_memory", {}).get("scales", {}).items():
        if name in ("mean", "variance", "fourth"):
            shapes.array(name, moments, "f8[z]")
            shapes.within(name, moments, -1e300 * (name == "mean"), np.inf)


def _kept_rows(shapes: Shapes, name: str, pattern: str) -> None:
    """Check rows that kernels read in place, and give them the layout that those expect."""
    shapes.attributes(**{name: pattern})
    setattr(shapes.model, name, check_matrix(getattr(shapes.model, name), name))


def _neighbours(shapes: Shapes) -> None:
    model = shapes.model
    shapes.count("n_samples_fit_", "n")
    _kept_rows(shapes, "_rows", "float csr[n, d]")
    shapes.attributes(_origin="None | f8[d]")
    METRIC.check(type(model).__name__, "effective_metric_", model.effective_metric_)
    if model._metric().name == "precomputed":
        shapes.attributes(_rows="float csr[n, n]")
    shapes.require(model._metric().function is None, "the metric is a function")


def _voters(shapes: Shapes) -> None:
    for classes, codes in shapes.model._outputs():
        shapes.array("classes_", classes, "any[_]")
        shapes.array("the rows' classes", codes, "i4[n]")
        shapes.within("a row's class", codes, 0, len(classes))


def _density(shapes: Shapes) -> None:
    _kept_rows(shapes, "_rows", "float[n, d]")
    _arrays("_weights", "bandwidth_", _weights="f8[n]", bandwidth_="number")(shapes)
    model = shapes.model
    known = model._name in ("euclidean", "manhattan", "chebyshev", "minkowski")
    shapes.require(known and model._p >= 1 and model.bandwidth_ > 0, "the kernel is unknown")


def _support_vectors(shapes: Shapes) -> None:
    model = shapes.model
    c = len(model.classes_) if is_classifier(model) else 1
    shapes.sizes |= {"c": c, "others": max(1, c - 1), "pairs": max(1, c * (c - 1) // 2)}
    shapes.require(c > is_classifier(model), "there are too few classes")
    shapes.attributes(_counts="i4[c]", support_="i4[S]", dual_coef_="f8 csr[others, S]")
    shapes.attributes(_level="f8[pairs]", intercept_="f8[pairs]", _centre="None | f8[d]")
    counts = model._counts.astype(np.int64)
    shapes.require(counts.min() >= 0 and counts.sum() == shapes.sizes["S"], "n_support_ is wrong")
    shapes.require(isinstance(model._kernel, str), "the kernel is a function")
    if model._kernel == "precomputed":
        shapes.within("support_", model.support_, 0, shapes.sizes["d"])
    else:
        _arrays("support_vectors_", support_vectors_="float csr[S, d]")(shapes)
        model.support_vectors_ = _in_rows(model.support_vectors_)


def _in_rows(matrix: Any) -> Any:
    return matrix if sp.issparse(matrix) else np.ascontiguousarray(matrix)


def _counted_bayes(shapes: Shapes) -> None:
    shapes.attributes(
        feature_count_="f8[c, d]", feature_log_prob_="float[c, d]", class_log_prior_="float[c]"
    )


def _gaussian_bayes(shapes: Shapes) -> None:
    shapes.attributes(theta_="float[c, d]", var_="float[c, d]", class_prior_="float[c]")
    for moments in shapes.model._moments:
        shapes.array("the moments", moments, "f8[c, d]")


def _categorical_bayes(shapes: Shapes) -> None:
    shapes.attributes(class_log_prior_="float[c]", n_categories_="i8[d]")
    for name in ("feature_log_prob_", "category_count_"):
        shapes.each(name, "f8[c, _]", shapes.sizes["d"])
        sizes = [table.shape[1] for table in getattr(shapes.model, name)]
        shapes.require(sizes == shapes.model.n_categories_.tolist(), f"{name} has wrong sizes")


def _mixed_bayes(shapes: Shapes) -> None:
    model = shapes.model
    shapes.attributes(_measured="i8[M]", _counted="i8[R]", _coded="i8[K]", class_log_prior_="f8[c]")
    shapes.attributes(theta_="f8[c, M]", var_="f8[c, M]", rates_="f8[c, R]")
    columns = np.sort(np.concatenate((model._measured, model._counted, model._coded)))
    shapes.require(np.array_equal(columns, range(len(columns))), "the kinds of columns overlap")
    shapes.require(len(columns) == shapes.sizes["d"], "a column has no kind")
    for j, logs in zip(model._coded, model.category_log_prob_, strict=True):
        shapes.sizes["L"] = len(model.categories_[j])
        shapes.array("category_log_prob_", logs, "f8[c, L]")


def _mixture(shapes: Shapes) -> None:
    _arrays("means_", weights_="float[k]", means_="float[k, d]")(shapes)
    shapes.model._components(np.zeros(shapes.sizes["d"]))


def _layers(shapes: Shapes, width: int) -> int:
    """Check a chain of layers that takes ``width`` values; return how many it gives."""
    model = shapes.model
    shapes.require(len(model.coefs_) == len(model._activations) > 0, "a layer has no activation")
    for at, (coef, intercept) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        shapes.sizes[f"in{at}"] = width
        shapes.array("coefs_", coef, f"real[in{at}, out{at}]")
        shapes.array("intercepts_", intercept, f"real[out{at}]")
        width = len(intercept)
    return width


def _network(shapes: Shapes) -> None:
    model = shapes.model
    shapes.sizes["out"] = width = _layers(shapes, shapes.sizes["d"])
    widths = [head.width for head in model._heads]
    shapes.require(sum(widths) == width and min(widths) > 0, "the heads do not fit the last layer")
    for units, pattern in ((model._inputs, "f8[d]"), (model._outputs, "f8[out]")):
        shapes.array("a centre", units.centre, pattern)
        shapes.array("a scale", units.scale, pattern)


def _perceptron_classes(shapes: Shapes) -> None:
    shapes.attributes(classes_="any[c]")
    [head], c = shapes.model._heads, shapes.sizes["c"]
    shapes.require(head.width == (c if c > 2 or shapes.model._multilabel else 1), "bad classes_")


def _task_classes(shapes: Shapes) -> None:
    model = shapes.model
    for task, head in zip(model.tasks_, model._heads, strict=True):
        c = len(model.task_classes_.get(task, ()))
        shapes.require(c <= max(2, head.width), "a task has more classes than its head")


def _nade(shapes: Shapes) -> None:
    shapes.each("coefs_", "f8[d, h]", 2)
    for intercept, pattern in zip(shapes.model.intercepts_, ("f8[h]", "f8[d]"), strict=True):
        shapes.array("intercepts_", intercept, pattern)


def _neural_language(shapes: Shapes) -> None:
    model = shapes.model
    n_words, size = model.vectors_.matrix.shape
    width = _layers(shapes, size * (model._order - 1))
    shapes.require(width == n_words == len(model.words_), "the layers do not fit the words")


def _ngrams(shapes: Shapes) -> None:
    shapes.require(shapes.model._order == len(shapes.model._levels), "the order is wrong")
    for k, level in enumerate(shapes.model._levels):
        patterns = {
            "contexts": "i8[c{}]",
            "spared": "f8[c{}]",
            "grams": "i8[g{}]",
            "own": "f8[g{}]",
        }
        for name, pattern in patterns.items():
            shapes.array(name, level[name], pattern.format(k))


def _embedding(finder: str, **patterns: str) -> Check:
    def check(shapes: Shapes) -> None:
        _arrays("embedding_", embedding_="float[n, k]", **patterns)(shapes)
        rows = getattr(shapes.model, finder)._rows
        shapes.require(rows.shape[0] == shapes.sizes["n"], "embedding_ does not fit the rows")

    return check


def _neighbour_map(shapes: Shapes) -> None:
    _embedding("_finder")(shapes)
    model = shapes.model
    shapes.require(shapes.sizes["k"] <= 3, "embedding_ has too many columns")
    shapes.require(model._perplexity > 0 and 0 <= model._angle <= 1, "the settings are impossible")


def _spreading(shapes: Shapes) -> None:
    shapes.attributes(classes_="any[c]", label_distributions_="f8[n, c]", _gains="None | f8[d]")
    _kept_rows(shapes, "X_", "float csr[n, d]")


def _table(shapes: Shapes) -> None:
    shapes.require(len(shapes.model._fields) == shapes.sizes["d"], "a column has no field")
    shapes.model._reader  # noqa: B018 (the kernel checks each feature)


def _wrapper(shapes: Shapes) -> None:
    shapes.require(hasattr(shapes.model.estimator_, "fit"), "estimator_ is no estimator")


def _one_hot(shapes: Shapes) -> None:
    """SciPy trusts the indices that this makes when it fills a dense array."""
    probe = copy(shapes.model)
    probe.__dict__.pop("feature_names_in_", None)
    probe.sparse_output, probe._sklearn_output_config = True, {"transform": "default"}
    longest = max(map(len, probe.categories_))
    cells = [np.resize(known, longest).astype(object) for known in probe.categories_]
    probe.transform(np.column_stack(cells)).check_format(full_check=True)


def _vocabulary(shapes: Shapes) -> None:
    places = sorted(shapes.model.vocabulary_.values())
    shapes.require(places == list(range(len(places))), "vocabulary_ is out of range")


# An object is checked under the name of each of its classes, from the most general.
CHECKS: dict[str, Check] = {
    "LinearModel": _linear,
    "SGD": _descending_linear,
    "BayesianLinearModel": _arrays(_mean="f8[d]", _coef="f8[d]", _root="f8[d, _]"),
    "NeighborsBase": _neighbours,
    "KNeighborsClassifier": _voters,
    "KNeighborsRegressor": _arrays(_targets="float[n] | float[n, _]"),
    "KernelDensity": _density,
    "DecisionTree": check_tree,
    "Forest": check_forest,
    "Boosting": check_booster,
    "KernelMachine": _support_vectors,
    "KernelRidge": _arrays(X_fit_="float csr[n, d]", dual_coef_="float[n] | float[n, _]"),
    "Nystroem": _arrays(component_indices_="i8[k]", normalization_="float[k, k]"),
    "CentreModel": _arrays("cluster_centers_", cluster_centers_="real[k, d]"),
    "MiniBatchKMeans": _arrays("_centres", _centres="f8[k, d]", _totals="f8[k]"),
    "Projection": _arrays(components_="float[K, d]"),
    "PCA": _arrays(mean_="float[d]", explained_variance_="float[K]", _gains="float[K]"),
    "GaussianMixture": _mixture,
    "NaiveBayes": _arrays(classes_="any[c]", class_count_="f8[c]"),
    "MultinomialNB": _counted_bayes,
    "BernoulliNB": _counted_bayes,
    "GaussianNB": _gaussian_bayes,
    "CategoricalNB": _categorical_bayes,
    "MixedNB": _mixed_bayes,
    "Network": _network,
    "MLPClassifier": _perceptron_classes,
    "MultiTaskMLP": _task_classes,
    "NADE": _nade,
    "TSNE": _neighbour_map,
    "Isomap": _embedding("nbrs_", dist_matrix_="float[n, n]", _axes="f8[n, k]"),
    "Word2Vec": _arrays(counts_="i8[n]"),
    "GloVe": _arrays(counts_="i8[n]"),
    "NGramModel": _ngrams,
    "NeuralLanguageModel": _neural_language,
    "TableEncoder": _table,
    "Tabular": _wrapper,
    "MinimumCost": _arrays(classes_="any[c]", decisions_="any[k]", costs_="f8[c, k]"),
    "ActiveLearner": _arrays(y_="any[n]"),
    "LabelSpreading": _spreading,
    "OneHotEncoder": _one_hot,
    "CountVectorizer": _vocabulary,
    "DictVectorizer": _vocabulary,
}
_IDLE = ("_sklearn_output_config",)


def check_object(model: Any) -> None:
    """Raise ValueError unless the parameters are valid, and any fitted arrays fit each other."""
    shapes, ours = Shapes(model), isinstance(model, Estimator)
    if ours:
        model._check_parameters()
    learnt = [name for name in vars(model) if name.endswith("_") or (ours and name[0] == "_")]
    if not set(learnt).difference(_IDLE):
        return
    if ours and "n_features_in_" in learnt:
        shapes.count("n_features_in_", "d")
        shapes.attributes(feature_names_in_="None | any[d]")
    for kind in reversed(type(model).__mro__):
        if kind.__name__ in CHECKS:
            CHECKS[kind.__name__](shapes)
