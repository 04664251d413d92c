"""Word vectors from a file, and reading and questioning them."""

import atexit
import ctypes
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import datasets
from ..workload import Workload

N_TOPICS, N_WORDS, EPOCHS = 50, 20_000, 3
M_PERTURB = -6


@cache
def scratch() -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def corpus() -> tuple[str]:
    """Write a million words by Zipf's law. In a text, 40% of them are 'topic modulo N_TOPICS'."""
    rng = np.random.default_rng(0)
    ranks = np.exp(rng.uniform(0, np.log(N_WORDS), (5000, 200))).astype(int)
    topical = ranks - ranks % N_TOPICS + rng.integers(N_TOPICS, size=(5000, 1))
    np.savetxt(scratch() / "corpus", np.where(rng.random(ranks.shape) < 0.4, topical, ranks), "w%d")
    return (str(scratch() / "corpus"),)


def train(library: str, algorithm: str, path: str) -> Callable[[], Any]:
    """Return a call that gives something with a vector for each word."""
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if library == "gensim":
        from gensim.models import Word2Vec as Gensim

        skipgram = algorithm == "skipgram"
        return lambda: Gensim(corpus_file=path, sg=skipgram, epochs=EPOCHS, workers=threads).wv
    if library == "fasttext":
        from fasttext import train_unsupervised

        # With under 10 threads fastText leaves vectors unset, so have malloc clear its memory.
        ctypes.CDLL(None).mallopt(M_PERTURB, 255)
        options = {"epoch": EPOCHS, "maxn": 0, "t": 1e-3, "thread": threads, "verbose": 0}
        return partial(train_unsupervised, path, model=algorithm, **options)
    from mlcore.embeddings import GloVe, Word2Vec

    model = GloVe() if algorithm == "glove" else Word2Vec(algorithm=algorithm, epochs=EPOCHS)
    return lambda: model.fit(path).vectors_


def same_topic(vectors: Any, path: str) -> float:
    """The share of 2,000 words whose nearest is of their topic."""
    numbers = np.arange(100, 2100)
    matrix = np.array([vectors[f"w{number}"] for number in numbers])
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
    nearest = (matrix @ matrix.T - 2 * np.eye(len(matrix))).argmax(axis=1)
    return np.mean((numbers[nearest] - numbers) % N_TOPICS == 0)


def files() -> tuple[str, str]:
    """Write 30,000 vectors, and 5,000 analogies that are true but for noise."""
    first = datasets.noise(15_000, 100)
    second = first + 1 + np.random.default_rng(1).normal(size=first.shape)
    table = np.c_[np.arange(30_000), np.r_[first, second]]
    np.savetxt(scratch() / "vectors", table, "w%d" + " %.6f" * 100, header="30000 100", comments="")
    asked = np.random.default_rng(2).integers(1000, size=(5000, 2)).repeat(2, axis=1)
    np.savetxt(
        scratch() / "asked", asked + np.tile([0, 15_000], 2), "w%d", header="all", comments=": "
    )
    return str(scratch() / "vectors"), str(scratch() / "asked")


def load(library: str, vectors: str, questions: str) -> Callable[[], Any]:
    if library == "gensim":
        from gensim.models import KeyedVectors

        return partial(KeyedVectors.load_word2vec_format, vectors)
    from mlcore.embeddings import WordVectors

    return partial(WordVectors.load, vectors)


def evaluate(library: str, path: str, questions: str) -> Callable[[], float]:
    vectors = load(library, path, questions)()
    if library == "gensim":
        return lambda: vectors.evaluate_word_analogies(questions)[0]
    return lambda: vectors.evaluate_analogies(questions).accuracy


ROWS = [
    *(
        Workload(
            f"words-{algorithm}",
            corpus,
            {library: partial(train, library, algorithm) for library in ("mlcore", *rivals)},
            "same topic",
            same_topic,
            target,
        )
        for algorithm, rivals, target in [
            ("skipgram", ["gensim", "fasttext"], 3),
            ("cbow", ["gensim", "fasttext"], 2),
            ("glove", [], 1),
        ]
    ),
    *(
        Workload(
            f"words-{task.__name__}",
            files,
            {library: partial(task, library) for library in ("mlcore", "gensim")},
            quality_name,
            quality,
            5,
        )
        for task, quality_name, quality in [
            (load, "last value", lambda vectors, *_: vectors["w29999"][-1]),
            (evaluate, "accuracy", lambda accuracy, *_: accuracy),
        ]
    ),
]
