"""How the numbers are stored changes nothing, and the caller's data stays the caller's."""

import numpy as np
import pytest
import scipy.sparse as sp
from estimators import (
    assert_same_outputs,
    for_each_estimator,
    make,
    outputs,
    settings,
    table,
    takes_sparse,
)
from forms import DENSE_FORMS, SPARSE_FORMS
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter


def fit_and_answer(kind, X, y, queries=None, **fit_parameters):
    return outputs(make(kind).fit(X, y, **fit_parameters), X if queries is None else queries)


@for_each_estimator()
@pytest.mark.parametrize("form", DENSE_FORMS)
def test_dense_forms_give_the_same_bits(kind, form):
    X, y = table(kind)
    convert = DENSE_FORMS[form]
    assert_same_outputs(fit_and_answer(kind, convert(X), convert(y)), fit_and_answer(kind, X, y))


@for_each_estimator(takes_sparse)
@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_sparse_forms_agree(kind, form):
    X, y = table(kind)
    got = fit_and_answer(kind, SPARSE_FORMS[form](X), y)
    assert_same_outputs(got, fit_and_answer(kind, sp.csr_array(X), y), 1e-9)


@for_each_estimator(takes_sparse)
def test_queries_may_be_dense_or_sparse_whatever_was_fitted(kind):
    X, y = table(kind)
    for training in (X, sp.csr_array(X)):
        model = make(kind).fit(training, y)
        assert_same_outputs(outputs(model, sp.csr_array(X)), outputs(model, X), 1e-9)


@for_each_estimator(takes_sparse)
def test_sparse_input_is_not_densified(kind):
    """As a dense array this matrix would take 128 GB."""
    X, y = table(kind, n_rows=4000)
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((4000, 4_000_000))], format="csr")
    assert all(len(part) == 4000 for part in fit_and_answer(kind, wide, y).values())


@for_each_estimator()
def test_float32_stays_float32(kind):
    X, y = table(kind)
    y = y.astype(np.float32) if y.dtype.kind == "f" else y
    answers = fit_and_answer(kind, X.astype(np.float32), y).values()
    assert {part.dtype for part in answers if part.dtype.kind == "f"} == {np.dtype(np.float32)}


@for_each_estimator()
def test_data_is_neither_changed_nor_kept(kind):
    X, y = table(kind)
    for convert in (np.array, sp.csr_array) if takes_sparse(kind()) else (np.array,):
        buffer, labels = convert(X), y.copy()
        values = buffer.data if sp.issparse(buffer) else buffer
        original = values.copy()
        model = make(kind).fit(buffer, labels)
        before = outputs(model, buffer)
        assert np.array_equal(values, original)
        assert np.array_equal(labels, y)
        values[:], labels[:] = 3 * values[::-1], 0
        assert_same_outputs(outputs(model, convert(X)), before)


@for_each_estimator(lambda estimator: not settings(type(estimator).__name__, "has_origin", False))
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1.7e9), (np.float32, 1e4)])
def test_an_offset_spoils_nothing(kind, dtype, offset):
    """The shifted table is exact, so only the model's own arithmetic can differ."""
    X, y = table(kind)
    shifted = fit_and_answer(kind, (X + offset).astype(dtype), y)
    plain = fit_and_answer(kind, X.astype(dtype), y)
    assert_same_outputs(shifted, plain, 1e-3)


@for_each_estimator(lambda estimator: has_fit_parameter(estimator, "sample_weight"))
def test_rows_of_weight_zero_do_not_count(kind):
    X, y = table(kind)
    wild = 1e5 * np.random.default_rng(1).normal(size=(30, X.shape[1]))
    wild = np.abs(wild) if get_tags(kind()).input_tags.positive_only else wild
    weights = np.r_[np.ones(len(X)), np.zeros(30)]
    got = fit_and_answer(kind, np.r_[X, wild], np.r_[y, y[:30]], X, sample_weight=weights)
    assert_same_outputs(got, fit_and_answer(kind, X, y), 1e-6)
