"""Joint probabilities are checked against SciPy's distributions, column by column."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_softmax, softmax
from sklearn import naive_bayes
from sklearn.datasets import load_digits
from sklearn.exceptions import DataConversionWarning
from sklearn.feature_extraction.text import CountVectorizer

from mlcore.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB

pytestmark = pytest.mark.kernel
KINDS = [GaussianNB, MultinomialNB, BernoulliNB, CategoricalNB]


def counts(n, d, k, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % k
    return rng.poisson(rng.uniform(0.5, 3, (k, d))[y]).astype(float), y, rng.uniform(0.1, 3, n)


def class_logs(kind, own, w, X):
    """The log probability of X's rows, under the model of one class's rows."""
    if kind is GaussianNB:
        mean = np.average(own, 0, w)
        variances = np.average((own - mean) ** 2, 0, w)
        return stats.norm(mean, np.sqrt(variances)).logpdf(X).sum(axis=1)
    if kind is MultinomialNB:
        return X @ np.log((w @ own + 0.5) / (w @ own + 0.5).sum())
    if kind is BernoulliNB:
        return stats.bernoulli((w @ (own > 0) + 0.5) / (w.sum() + 1)).logpmf(X > 0).sum(axis=1)
    matches = np.einsum("i,ijc->jc", w, own[:, None] == X)
    return np.log((matches + 0.5) / (w.sum() + 0.5 * (X.max(axis=0) + 1))).sum(axis=1)


@given(
    kind=st.sampled_from(KINDS),
    d=st.sampled_from([1, 3, 4, 8, 21]),
    k=st.sampled_from([1, 2, 3, 4, 5, 9, 13, 26]),
    sparse=st.booleans(),
)
def test_every_answer_follows_from_the_joint_probability(kind, d, k, sparse):
    X, y, w = counts(25 * k + 1, d, k)
    form = sp.csr_array if sparse and kind in (MultinomialNB, BernoulliNB) else np.asarray
    model = kind(**{"var_smoothing": 0} if kind is GaussianNB else {"alpha": 0.5}).fit(
        form(X), y, w
    )
    joint = np.column_stack([class_logs(kind, X[y == c], w[y == c], X) for c in range(k)])
    joint += np.log(np.bincount(y, w) / w.sum())
    assert_allclose(model.predict_joint_log_proba(form(X)), joint, atol=1e-12)
    assert_allclose(model.predict_proba(form(X)), softmax(joint, axis=1), atol=1e-12)
    assert_allclose(model.predict_log_proba(form(X)), log_softmax(joint, axis=1), atol=1e-12)
    assert_array_equal(model.predict(form(X)), joint.argmax(axis=1))


@pytest.mark.parametrize("kind", [*KINDS, MixedNB])
def test_batches_in_any_order_give_the_model_of_all_the_rows(kind):
    X, y, w = counts(300, 4, 3)
    model = kind()
    for rows in np.array_split(np.lexsort((X[:, 0], y)), 14):
        model.partial_fit(X[rows], y[rows], [0, 1, 2], w[rows])
        assert np.isfinite(model.predict_proba(X)).all()
    assert_allclose(
        model.predict_joint_log_proba(X), kind().fit(X, y, w).predict_joint_log_proba(X)
    )
    with pytest.raises(ValueError, match=r"\[7\] in y do not exist"):
        model.partial_fit(X[:1], [7])


@pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
def test_units_offsets_and_constant_columns_change_no_probability(kind):
    X, y, _ = counts(300, 3, 3)
    X[y == 0, 2] = 1
    raw = np.c_[X * [2.0**-40, 2.0**30, 1] + [0, 0, 1.7e9], np.full(300, 0.1)]
    queries = raw + np.array([0, 0, 0, 1e3])
    assert_allclose(
        kind().fit(raw, y).predict_proba(queries), kind().fit(X, y).predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize(("kind", "values"), [(BernoulliNB, 2), (CategoricalNB, 3)])
@pytest.mark.parametrize("alpha", [0, 1])
def test_the_joint_sums_to_one_and_samples_follow_it(kind, values, alpha):
    X, y, _ = counts(12, 2, 2)
    model = kind(alpha=alpha).fit(X.clip(0, values - 1), np.array(["a", "b"])[y])
    grid = np.array(list(product(range(values), repeat=2)))
    joint = np.exp(model.predict_joint_log_proba(grid))
    rows, labels = model.sample(20_000, random_state=0)
    shares = np.bincount(2 * (rows @ [values, 1]) + (labels == "b"), minlength=joint.size) / 20_000
    assert_allclose(joint.sum(), 1)
    assert_allclose(shares, joint.ravel(), atol=0.012)


@pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB])
def test_samples_have_each_class_s_means(kind):
    X, y, _ = counts(3000, 4, 2)
    rows, labels = kind().fit(X, y).sample(40_000, random_state=0)
    for c in range(2):
        assert_allclose(rows[labels == c].mean(axis=0), X[y == c].mean(axis=0), atol=0.05)


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_vectorised_text_gets_scikit_learn_s_model(kind):
    rng = np.random.default_rng(0)
    X = CountVectorizer().fit_transform(" ".join(map(hex, rng.zipf(1.5, 30))) for _ in range(200))
    y = np.arange(200) % 2
    expected = getattr(naive_bayes, kind.__name__)().fit(X.copy(), y).predict_proba(X.copy())
    assert_allclose(kind().fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda X: X.astype(int)])
def test_a_large_x_is_not_copied(kind, form):
    X, y, _ = counts(100_000, 60, 2)
    given = form(X)
    tracemalloc.start()
    got = kind().fit(given, y).predict_proba(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    assert_allclose(got[:50], kind().fit(X, y).predict_proba(X[:50]))


def test_an_unseen_code_carries_no_evidence():
    X, y, _ = counts(90, 2, 3)
    got = CategoricalNB().fit(X, y).predict_proba(np.c_[X[:, 0], np.full(90, 500)])
    assert_allclose(got, CategoricalNB().fit(X[:, :1], y).predict_proba(X[:, :1]))


def test_fractional_codes_are_reported():
    X, y, _ = counts(90, 2, 3)
    with pytest.warns(DataConversionWarning, match="rounded down") as caught:
        got = CategoricalNB().fit(X + 0.5, y).predict_proba(X + 0.5)
    assert len(caught) == 2
    assert_allclose(got, CategoricalNB().fit(X, y).predict_proba(X))


def test_attributes_may_be_replaced_but_not_changed_unseen():
    X, y, _ = counts(90, 2, 2)
    model = MultinomialNB().fit(X, y)
    model.class_log_prior_ = np.array([-1e3, 0])
    assert model.predict(X).all()
    with pytest.raises(ValueError, match="read-only"):
        model.class_log_prior_[0] = 0


@pytest.mark.parametrize(
    ("model", "value", "cause"),
    [
        (MultinomialNB(), -1, "Negative values.*-1"),
        (CategoricalNB(), -1, "Negative values.*-1"),
        (BernoulliNB(binarize=None), 2, "from 0 to 1"),
    ],
)
def test_impossible_values_are_named(model, value, cause):
    X, y = np.eye(4), [0, 1, 0, 1]
    for call in (lambda X: model.fit(X, y), model.fit(X, y).predict):
        with pytest.raises(ValueError, match=cause):
            call(np.where(X, value, 0))


@pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
def test_the_automatic_floor_beats_scikit_learn_s_on_digits_in_any_units(kind):
    """Many pixels are constant within a class, and must not rule that class out."""
    X, y = load_digits(return_X_y=True)
    raw = X * np.logspace(-8, 8, 64)
    theirs = naive_bayes.GaussianNB().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert kind().fit(raw[::2], y[::2]).score(raw[1::2], y[1::2]) > theirs


def test_a_constant_class_stays_tighter_than_every_other():
    model = GaussianNB().fit([[0], [0], [0], [3], [5], [-100], [100]], [0, 0, 0, 1, 1, 2, 2])
    assert_allclose(model.var_.ravel(), [1 / 4, 1, 1e4], rtol=1e-4)


def test_a_wide_class_does_not_blur_two_constant_ones():
    X, y = np.r_[[0] * 100, [1] * 10, -1e3, 1e3][:, None], np.repeat([0, 1, 2], [100, 10, 2])
    assert GaussianNB().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [GaussianNB, MixedNB])
def test_a_given_var_smoothing_has_scikit_learn_s_meaning(kind):
    X, y = load_digits(return_X_y=True)
    expected = naive_bayes.GaussianNB(var_smoothing=0.1).fit(X, y).predict_joint_log_proba(X)
    assert_allclose(kind(var_smoothing=0.1).fit(X, y).predict_joint_log_proba(X), expected)


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
@pytest.mark.parametrize("form", [sp.csr_array, sp.csr_matrix])
def test_large_sparse_integers_are_not_copied(kind, form):
    X, y, w = counts(60_000, 80, 2)
    X[-9000:] = 0  # more than a block of empty rows
    given = form(X.astype(int))
    tracemalloc.start()
    got = kind().fit(given, y, w).predict_proba(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < given.data.nbytes / 2
    assert_allclose(got, kind().fit(X, y, w).predict_proba(X))


@pytest.mark.parametrize("dtype", [int, float])
def test_looking_for_impossible_values_leaves_unsorted_indices_alone(dtype):
    X = sp.csr_array((np.array([1, 0, 1, 0], dtype), [1, 0, 0, 1], [0, 2, 4]), (2, 2))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    BernoulliNB(binarize=None).fit(X, [0, 1]).predict(X)
    assert_array_equal(X.indices, [1, 0, 0, 1])
    X.data[0] = -1
    with pytest.raises(ValueError, match="Negative"):
        MultinomialNB().fit(X, [0, 1])
    assert_array_equal(X.indices, [1, 0, 0, 1])


def test_priors_that_are_all_negative_are_refused():
    with pytest.raises(ValueError, match="non-negative"):
        MultinomialNB(class_prior=[-1, -3]).fit(np.eye(2), [0, 1])
