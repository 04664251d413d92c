"""A model is plain data, and answers alike in any thread, process or batch."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from numbers import Number

import numpy as np
import scipy.sparse as sp
from estimators import (
    ESTIMATORS,
    assert_same_outputs,
    for_each_estimator,
    make,
    outputs,
    settings,
    table,
    takes,
)
from processes import run_python
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits


def is_plain(value):
    if isinstance(value, BaseEstimator):
        return is_plain(value.__getstate__())
    if isinstance(value, dict):
        return all(map(is_plain, value.items()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype != object or is_plain(value.tolist())
    return value is None or isinstance(value, Number | str | np.generic) or sp.issparse(value)


@for_each_estimator()
def test_saved_state_is_plain(kind):
    X, y = table(kind)
    model = make(kind).fit(X, y)
    outputs(model, X)
    assert [name for name, value in model.__getstate__().items() if not is_plain(value)] == []


@for_each_estimator()
def test_the_thread_count_changes_no_bit(kind):
    X, y = table(kind, n_rows=3000, n_columns=20)
    with threadpool_limits(1, "openmp"):
        serial = outputs(make(kind).fit(X, y), X)
    parameters = {"n_jobs": 3} if takes("n_jobs")(kind()) else {}
    assert_same_outputs(outputs(make(kind, **parameters).fit(X, y), X), serial)


@for_each_estimator()
def test_global_random_state_is_left_alone(kind):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    kind(**settings(kind.__name__, "quick_parameters", {})).fit(*table(kind))
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@for_each_estimator()
def test_one_row_gets_the_answer_that_it_gets_in_a_batch(kind):
    X, y = table(kind)
    model = make(kind).fit(X, y)
    rows = [outputs(model, row[None]) for row in X]
    joined = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    assert_same_outputs(joined, outputs(model, X), 1e-12)


@for_each_estimator()
def test_concurrent_calls_on_a_model_that_has_just_been_loaded(kind):
    X, y = table(kind, n_rows=2000)
    model = make(kind).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        for answer in pool.map(outputs, [loaded] * 8, [X] * 8):
            assert_same_outputs(answer, outputs(model, X))


@for_each_estimator()
def test_a_model_that_came_over_a_network_in_unaligned_buffers(kind):
    X, y = table(kind)
    model, buffers = make(kind).fit(X, y), []
    packed = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"." + bytes(buffer.raw()))[1:] for buffer in buffers]
    assert_same_outputs(outputs(pickle.loads(packed, buffers=shifted), X), outputs(model, X))


def save_models(path, **shape):
    cases = []
    for kind in ESTIMATORS:
        X, y = table(kind, **shape)
        model = make(kind).fit(X, y)
        cases.append((model, X, y, outputs(model, X)))
    path.write_bytes(pickle.dumps(cases))


LOAD_MODELS = """
    import os, pickle, signal, sys
    sys.path.append(sys.argv[2])
    from estimators import assert_same_outputs, outputs
    with open(sys.argv[1], "rb") as file:
        cases = pickle.load(file)
"""


def test_a_pickle_opens_at_the_lowest_cpu_level(tmp_path, pytestconfig):
    save_models(tmp_path / "models")
    check = """
    for model, X, y, expected in cases:
        assert_same_outputs(outputs(model, X), expected, 1e-12)
    """
    support = pytestconfig.getini("pythonpath")[0]
    run_python(LOAD_MODELS + check, tmp_path / "models", support, env={"MLCORE_CPU": "baseline"})


def test_a_forked_child_does_not_hang(tmp_path, pytestconfig):
    save_models(tmp_path / "models", n_rows=3000, n_columns=20)
    check = """
    def refit():
        for model, X, y, expected in cases:
            assert_same_outputs(outputs(model.fit(X, y), X), expected)
    refit()
    if os.fork() == 0:
        signal.alarm(60)
        refit()
        os._exit(0)
    sys.exit(os.wait()[1] != 0)
    """
    run_python(LOAD_MODELS + check, tmp_path / "models", pytestconfig.getini("pythonpath")[0])
