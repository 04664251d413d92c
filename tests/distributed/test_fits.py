"""A fit over blocks is the fit in memory, however the rows are cut."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from estimators import outputs
from sklearn.base import clone, is_classifier
from tables import credit

import mlcore
from mlcore import distributed, naive_bayes
from mlcore.cluster import KMeans
from mlcore.decomposition import PCA
from mlcore.distributed import _blocks, _survey
from mlcore.ensemble import ExtraTreesRegressor, RandomForestClassifier
from mlcore.linear_model import LinearRegression, LogisticRegression, Ridge, SeparationWarning
from mlcore.mixture import GaussianMixture
from mlcore.neighbors import NearestNeighbors
from mlcore.svm import SVC

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], 400)  # sorted, so most blocks lack a class
X = RNG.poisson(3 + 2 * np.eye(3, 5)[Y]) * 1.0
TARGET = X @ np.arange(5) + RNG.normal(size=len(X))
SIZES = (0, 1, 399, 0, 50, 250, 3, 200, 97, 200, 0)
TIGHT = {"tol": 1e-9}
MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True),
    Ridge(alpha=50),
    PCA(0.7, whiten=True),
    PCA(),
    *(getattr(naive_bayes, name)() for name in naive_bayes.__all__),
    naive_bayes.MixedNB(categorical_features=[0], count_features=[1]),
    LogisticRegression(**TIGHT),
    LogisticRegression(C=np.inf, fit_intercept=False, **TIGHT),
    LogisticRegression(C=0.01, l1_ratio=0.8, class_weight={0: 3, 1: 1, 2: 0}, **TIGHT),
    KMeans(4, random_state=0),
    KMeans(3, init=np.array([X[0] + 0.01, X[900], X[0] + 1e3]), tol=0),  # the last starts empty
    GaussianMixture(2, random_state=0),
    GaussianMixture(2, covariance_type="diag", random_state=0),
]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(values, sizes=SIZES):
    return da.from_array(values, (sizes, *values.shape[1:]))


def unknown(values):
    blocks = ((np.nan,) * len(SIZES), *((width,) for width in values.shape[1:]))
    return chunked(values).map_blocks(np.copy, chunks=blocks)


FORMS = {
    "uneven": lambda X, y: (chunked(X), chunked(y)),
    "other blocks": lambda X, y: (da.from_array(X, (70, 2)), da.from_array(y, 500)),
    "unknown sizes": lambda X, y: (unknown(X), unknown(y)),
    "frame": lambda X, y: (dd.from_pandas(pd.DataFrame(X), 7), y),
    "series": lambda X, y: (chunked(X), dd.from_pandas(pd.Series(y), 3)),
}


def assert_alike(found, expected, X, tolerance=1e-6):
    got = outputs(found, X)
    for name, values in outputs(expected, X).items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(got[name], values, atol=tolerance * np.abs(values).max())
            assert got[name].dtype == values.dtype
        else:
            assert np.mean(got[name] != values) <= tolerance
    public = {name for name in vars(expected) if name.endswith("_")}
    assert {name for name in vars(found) if name.endswith("_")} == public


def target_for(model):
    return Y if is_classifier(model) else TARGET


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_model_is_the_one_in_memory(model, form, tmp_path):
    y = target_for(model)
    found = distributed.fit(clone(model), *FORMS[form](X, y))
    mlcore.save(found, tmp_path / "model")
    assert_alike(mlcore.load(tmp_path / "model"), clone(model).fit(X, y), X)
    assert repr(found) == repr(model)


@pytest.mark.parametrize("form", ["weights", "sparse", "offset", "float32"])
@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        naive_bayes.MultinomialNB(),
        LogisticRegression(class_weight="balanced", **TIGHT),
        KMeans(2, init=X[[0, 900]] + 0.01),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_kinds_of_data(model, form):
    y, weights = target_for(model), None
    rows = {"offset": X + 1e9 * (not hasattr(model, "init")), "float32": X.astype("f")}.get(form, X)
    blocks = chunked(rows)
    if form == "weights":
        weights = RNG.integers(0, 3, len(X)) * (np.arange(len(X)) // 50 != 8)
    if form == "sparse":
        rows, blocks = sp.csr_array(X), blocks.map_blocks(sp.csr_array)
    found = distributed.fit(clone(model), blocks, y, sample_weight=weights)
    assert_alike(
        found,
        clone(model).fit(rows, y, sample_weight=weights),
        rows,
        2e-3 if form == "offset" else 1e-5,
    )


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_collinear_constant_and_badly_scaled_columns(dtype):
    rows = np.c_[X * [1e-4, 1, 1e4, 1, 1], np.eye(3)[Y], np.full(len(X), 7.3), X[:, 3] / 3 + 100]
    rows, y = rows.astype(dtype), np.c_[TARGET, Y]
    found, expected = (
        distributed.fit(LinearRegression(), chunked(rows), y),
        LinearRegression().fit(rows, y),
    )
    assert found.rank_ == expected.rank_ == 7
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-4, atol=1e-5)


def test_a_start_from_a_sample_reaches_the_optimum_in_a_few_passes(monkeypatch):
    rng, passes, reduced = np.random.default_rng(1), [], _blocks.reduced
    rows = rng.normal(size=(60_000, 4))
    y = rows.sum(axis=1) + rng.logistic(size=len(rows)) > 0
    monkeypatch.setattr(_survey, "_SAMPLE_ROWS", 3000)
    monkeypatch.setattr(_blocks, "reduced", lambda *given: passes.append(1) or reduced(*given))
    found = distributed.fit(LogisticRegression(), da.from_array(rows, (7000, 4)), y)
    assert len(passes) <= 5
    assert_alike(found, LogisticRegression(**TIGHT).fit(rows, y), rows, 1e-4)
    rows[y] += 6
    for model in (KMeans(2, random_state=0), GaussianMixture(2, random_state=0)):
        found = distributed.fit(clone(model), da.from_array(rows, (7000, 4)))
        assert found.score(rows) == pytest.approx(model.fit(rows).score(rows), 1e-6)


def test_separable_classes_are_reported():
    with pytest.warns(SeparationWarning):
        distributed.fit(LogisticRegression(C=np.inf), chunked(X), X[:, 0] > 3)


def test_a_frame_s_categories_are_gathered_from_all_blocks():
    frame, y = credit(900)
    frame = frame.drop(columns="opened").assign(y=y).sort_values(["y", "job"], ignore_index=True)
    y, blocks = frame.pop("y"), dd.from_pandas(frame, 9)
    model = naive_bayes.MixedNB(count_features=["children"])
    assert_alike(distributed.fit(clone(model), blocks, y), model.fit(frame, y), frame)
    forest = RandomForestClassifier(30, random_state=0)
    distributed.fit(forest, blocks, y, partition_rows=300)
    new, labels = credit(900, seed=1)
    assert forest.categories_[3].tolist() == ["clerk", "cook", "vet"]
    assert forest.score(new[list(frame)], labels) > 0.78


@pytest.mark.parametrize("partition_rows", [10, 200, None])
def test_forests_shuffle_sorted_rows_and_keep_rare_classes(partition_rows, tmp_path):
    y = np.where(np.arange(len(Y)) == 5, 9, Y)
    forests = [
        distributed.fit(
            RandomForestClassifier(20, random_state=0), chunked(X), y, partition_rows=partition_rows
        )
        for _ in range(2)
    ]
    mlcore.save(forests[0], tmp_path / "forest")
    assert_alike(mlcore.load(tmp_path / "forest"), forests[1], X, 0)
    assert (len(forests[0]), forests[0].classes_.tolist()) == (20, [0, 1, 2, 9])
    assert min(tree.get_n_leaves() for tree in forests[0]) > 1
    assert forests[0].score(X, y) > 0.5
    assert distributed.fit(ExtraTreesRegressor(9), chunked(X), TARGET).score(X, TARGET) > 0.9


@pytest.mark.parametrize("form", FORMS)
def test_answers_come_lazily_by_block(form):
    blocks, labels = FORMS[form](X, Y)[0], np.array(["a", "bb", "ccc"])[Y]
    model, pca = LogisticRegression().fit(X, labels), PCA(2).fit(X)
    lazy = distributed.predict(model, blocks), distributed.predict_proba(model, blocks)
    expected = model.predict(X), model.predict_proba(X)
    model.fit(X[:, :2], Y)
    assert np.array_equal(lazy[0].compute(), expected[0])
    np.testing.assert_allclose(lazy[1].compute(), expected[1])
    np.testing.assert_allclose(
        distributed.transform(pca, blocks).compute(), pca.transform(X), atol=1e-12
    )


def test_nothing_is_read_before_it_is_asked_for():
    lazy = distributed.predict(SVC().fit(X, Y), chunked(X).map_blocks(lambda _: 1 / 0, meta=X[:0]))
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


def test_a_table_model_predicts_a_frame():
    frame, y = credit(200)
    model = mlcore.tabular(LogisticRegression()).fit(frame, y)
    assert np.array_equal(
        distributed.predict(model, dd.from_pandas(frame, 3)).compute(), model.predict(frame)
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_neighbours_are_exact_with_ties_to_the_earlier_row(form, metric):
    found = distributed.kneighbors(FORMS[form](X, Y)[0], X[::40], 9, metric=metric)
    np.testing.assert_array_equal(
        found, NearestNeighbors(metric=metric).fit(X).kneighbors(X[::40], 9)
    )


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (SVC(), (chunked(X), Y), "SVC has no distributed fit.*LinearRegression.*KMeans"),
        (Ridge(), (X, Y), "must be a Dask array"),
        (Ridge(), (chunked(X), None), "requires y"),
        (Ridge(), (chunked(X), Y[1:]), "1,200 rows, and y has 1,199"),
        (Ridge(), (unknown(X), chunked(Y, SIZES[::-1])), "same partitions"),
        (Ridge(), (chunked(X)[:0], Y[:0]), "no rows"),
        (Ridge(alpha=-1), (chunked(X), Y), "'alpha'"),
        (KMeans(), (chunked(np.r_[X[1:], [[np.inf] * 5]]),), "infinity"),
        (LogisticRegression(), (chunked(X), 0 * Y), "2 classes"),
    ],
)
def test_a_fault_is_named_and_leaves_no_half_fit(model, data, message):
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=message):
        distributed.fit(model, *data)
    assert vars(model) == before


@pytest.mark.parametrize("model", [ExtraTreesRegressor(3), naive_bayes.MixedNB()], ids=repr)
def test_an_array_of_known_sizes_is_read_once(model):
    reads = []
    blocks = da.from_array(X, (400, 5)).map_blocks(lambda x: reads.append(1) or x, meta=X[:0])
    distributed.fit(clone(model), blocks, Y)
    assert len(reads) == 3


def test_a_class_that_only_a_weightless_block_has_is_kept():
    weights, model = 1.0 * (Y > 0), LogisticRegression(**TIGHT)
    found = distributed.fit(clone(model), chunked(X), Y, sample_weight=weights)
    assert_alike(found, model.fit(X, Y, sample_weight=weights), X)
    with pytest.raises(ValueError, match="none with any weight"):
        distributed.fit(model, chunked(X), Y, sample_weight=0 * weights)


def test_a_forest_takes_constraints_by_name():
    frame = pd.DataFrame(X, columns=list("abcde"))
    forest = ExtraTreesRegressor(5, monotonic_cst={"e": -1}, random_state=0)
    distributed.fit(forest, dd.from_pandas(frame, 3), TARGET)
    assert (forest.predict(frame.assign(e=9)) <= forest.predict(frame.assign(e=0))).all()
    with pytest.raises(ValueError, match="no column names"):
        distributed.fit(forest, chunked(X), TARGET)


def test_no_partition_of_a_forest_is_empty():
    blocks = da.from_array(X[:12], (2, -1))
    forest = distributed.fit(RandomForestClassifier(12), blocks, Y[:12], partition_rows=1)
    assert len(forest.estimators_) == 12
