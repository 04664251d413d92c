"""Real worker processes, on loopback."""

import os

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification

from mlcore import distributed, evaluation
from mlcore._core.threads import thread_count
from mlcore._kernels.common.parallel import set_max_threads
from mlcore.cluster import KMeans
from mlcore.decomposition import PCA
from mlcore.distributed import _blocks
from mlcore.ensemble import RandomForestClassifier
from mlcore.linear_model import LogisticRegression, Ridge
from mlcore.mixture import GaussianMixture
from mlcore.naive_bayes import CategoricalNB, GaussianNB
from mlcore.neighbors import KNeighborsClassifier

X, Y = make_classification(3000, 6, n_informative=4, n_classes=3, random_state=0)
X = np.round(4 * (X - X.min()))
BLOCKS = da.from_array(X, (400, 6))


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
@pytest.mark.parametrize(
    "kind",
    [
        Ridge,
        PCA,
        GaussianNB,
        CategoricalNB,
        LogisticRegression,
        KMeans,
        GaussianMixture,
        RandomForestClassifier,
    ],
)
def test_workers_give_the_bits_that_threads_give(kind, client):
    seed = {"random_state": 0} if "random_state" in kind().get_params() else {}
    method = "transform" if kind is PCA else "predict"
    model = distributed.fit(kind(**seed), BLOCKS, Y)
    found = getattr(distributed, method)(model, BLOCKS).compute()
    with dask.config.set(scheduler="threads"):
        local = distributed.fit(kind(**seed), BLOCKS, Y)
        assert np.array_equal(found, getattr(distributed, method)(local, BLOCKS).compute())


def test_a_worker_that_dies_in_mid_fit_costs_nothing(client, tmp_path, monkeypatch):
    armed, passes, reduced = tmp_path / "armed", [], _blocks.reduced

    def read(block):
        try:
            os.remove(armed)
        except FileNotFoundError:
            return block
        os._exit(1)

    def counted(*given):
        passes.append(given)
        if len(passes) == 4:
            armed.touch()
        return reduced(*given)

    before = set(client.run(os.getpid).values())
    monkeypatch.setattr(_blocks, "reduced", counted)
    found = distributed.fit(LogisticRegression(tol=1e-8), BLOCKS.map_blocks(read, meta=X[:0]), Y)
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    np.testing.assert_allclose(found.coef_, LogisticRegression(tol=1e-8).fit(X, Y).coef_, atol=1e-6)


def test_a_model_is_unpacked_once_however_many_blocks(client, tmp_path):
    log = tmp_path / "log"

    class Noted(Ridge):
        def __setstate__(self, state):
            with log.open("a") as file:
                file.write("x")
            vars(self).update(state)

    distributed.predict(Noted().fit(X, Y), BLOCKS.rechunk(100)).compute()
    assert 1 <= len(log.read_text()) <= 2


def test_evaluation_runs_on_the_workers_with_one_thread_each(client):
    here, models = os.getpid(), [GaussianNB(), KNeighborsClassifier()]
    grid = {"n_neighbors": [1, 9], "p": [1, 2]}

    def results():
        return (
            evaluation.evaluate(models[0], X, Y).scores,
            evaluation.compare(models, X, Y, cv=3)["accuracy"],
            evaluation.tune(models[1], X, Y, grid)["accuracy"],
        )

    def threads(*_):
        return thread_count(None) if os.getpid() != here else 0

    client.gather(client.map(set_max_threads, [8] * 20, pure=False))
    with joblib.parallel_config("dask"):
        remote = results()
        assert evaluation.evaluate(models[0], X, Y, scoring=threads).scores.tolist() == [1] * 5
    np.testing.assert_equal(remote, results())
