"""A scikit-learn user changes an import and nothing else."""

import doctest
import inspect
import warnings
from functools import partial
from importlib import import_module

import pytest
from estimators import (
    ESTIMATORS,
    PUBLIC,
    assert_same_outputs,
    for_each_estimator,
    make,
    outputs,
    settings,
    table,
)
from sklearn import config_context
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

MEMBERS = [
    pytest.param(module, name, id=f"{module.__name__}.{name}")
    for module, name in PUBLIC
    if callable(getattr(module, name))
]


def twin_of(module, name):
    try:
        return getattr(import_module(module.__name__.replace("mlcore", "sklearn")), name, None)
    except ModuleNotFoundError:
        return None


TWINS = [member for member in MEMBERS if twin_of(*member.values)]


@parametrize_with_checks(
    [make(kind) for kind in ESTIMATORS],
    expected_failed_checks=lambda estimator: settings(
        type(estimator).__name__, "expected_failures", {}
    ),
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    in_float32 = settings(type(estimator).__name__, "trains_in_float32", False)
    if in_float32 and "weight_equivalence" in check.func.__name__:
        close = partial(estimator_checks.assert_allclose_dense_sparse, rtol=1e-4)
        monkeypatch.setattr(estimator_checks, "assert_allclose_dense_sparse", close)
    with warnings.catch_warnings():
        if message := settings(type(estimator).__name__, "expected_warning", None):
            warnings.filterwarnings("ignore", message)
        check(estimator)


@for_each_estimator(lambda model: not settings(type(model).__name__, "matches_by_name", False))
def test_column_names_are_held_to(kind):
    check_dataframe_column_names_consistency(kind.__name__, make(kind))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_asking_all_transformers_for_frames_changes_no_value(kind):
    X, y = table(kind)
    with config_context(transform_output="pandas"):
        framed = outputs(make(kind).fit(X, y), X)
    assert_same_outputs(framed, outputs(make(kind).fit(X, y), X))


@pytest.mark.parametrize(("module", "name"), TWINS)
def test_parameters_match_scikit_learn(module, name):
    ours, theirs = (
        [
            (parameter.name, parameter.kind, parameter.default)
            for parameter in inspect.signature(member).parameters.values()
            if parameter.name not in settings(name, "different_parameters", ())
        ]
        for member in (getattr(module, name), twin_of(module, name))
    )
    shared = {parameter[0] for parameter in theirs}
    assert [parameter for parameter in ours if parameter[0] in shared] == theirs


@pytest.mark.parametrize(("module", "name"), TWINS)
def test_methods_match_scikit_learn(module, name):
    theirs = {method for method in dir(twin_of(module, name)) if not method.startswith("_")}
    assert theirs - set(dir(getattr(module, name))) == set(settings(name, "different_members", ()))


@pytest.mark.parametrize(("module", "name"), MEMBERS)
def test_docstring_is_there_and_its_examples_run(module, name):
    member = getattr(module, name)
    assert member.__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(member, name, globs={}):
        assert not runner.run(examples).failed
