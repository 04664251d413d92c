"""Bad input raises with its cause, and a fit that fails changes nothing."""

import inspect
import sys

import numpy as np
import pytest
from estimators import (
    OUTPUT_METHODS,
    assert_same_outputs,
    for_each_estimator,
    make,
    outputs,
    table,
    takes,
)
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags


def methods_of(model):
    return [getattr(model, name) for name in OUTPUT_METHODS if hasattr(model, name)]


@for_each_estimator()
def test_every_parameter_is_checked_by_name(kind):
    X, y = table(kind)
    for name in kind().get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{name}' parameter of {kind.__name__}.*object"):
            kind(**{name: object()}).fit(X, y)


@for_each_estimator()
def test_an_unfitted_model_says_so(kind):
    for method in methods_of(kind()):
        with pytest.raises(NotFittedError):
            method(table(kind)[0])


@for_each_estimator(lambda estimator: not get_tags(estimator).input_tags.allow_nan)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_refused(kind, value, word):
    X, y = table(kind)
    model = make(kind).fit(X, y)
    X[-1, -1] = value
    for method in [*methods_of(model), lambda X: make(kind).fit(X, y)]:
        with pytest.raises(ValueError, match=word):
            method(X)


def fit_until_interrupted(model, X, y, n_calls):
    """Raise KeyboardInterrupt at fit's n-th call of a Python function; say if fit got that far."""

    def trace(frame, event, argument):
        nonlocal n_calls
        ours = frame.f_globals.get("__name__", "").startswith("mlcore")
        if ours and not frame.f_code.co_flags & inspect.CO_GENERATOR:  # closing one cannot raise
            n_calls -= 1
            if n_calls == 0:
                raise KeyboardInterrupt

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(earlier)
    return False


@for_each_estimator()
def test_an_interrupted_fit_leaves_the_earlier_model(kind):
    X, y = table(kind)
    model = make(kind).fit(X, y)
    before = outputs(model, X)
    other = table(kind, n_rows=60, n_columns=3, seed=1)
    n_calls = 1
    while fit_until_interrupted(model, *other, n_calls):
        assert_same_outputs(outputs(model, X), before)
        n_calls += 1 + n_calls // 4
    assert n_calls > 10
    assert model.n_features_in_ == 3


@for_each_estimator()
def test_a_failed_first_fit_leaves_the_model_unfitted(kind):
    X, y = table(kind)
    model = make(kind)
    state = dict(vars(model))
    with pytest.raises(ValueError, match=r"inconsistent|2D"):
        model.fit(X if get_tags(model).target_tags.required else X[0], y[1:])
    assert vars(model) == state


@for_each_estimator(takes("verbose"))
def test_verbose_shows_a_progress_bar(kind, capsys):
    make(kind).fit(*table(kind))
    assert capsys.readouterr() == ("", "")
    make(kind, verbose=True).fit(*table(kind))
    assert kind.__name__ in capsys.readouterr().err
