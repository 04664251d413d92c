"""A feedforward model of the next word (Bengio, Ducharme, Vincent and Jauvin)."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import log_softmax

from mlcore._core.corpus import Corpus
from mlcore._core.parameters import NONE, Rule, instance_of, integer, number
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.threads import thread_count
from mlcore._kernels.neural.layers import Stack
from mlcore.embeddings import WordVectors
from mlcore.language._base import LanguageModel
from mlcore.neural_network._descent import DESCENT_RULES, Data, Run, check_divergence
from mlcore.neural_network._layers import (
    ACTIVATION,
    SIZES,
    Layer,
    listed_sizes,
    propagate,
    random_weights,
)

_START_SIZE = 0.3  # of an embedding's entries; given vectors are scaled to it
_BLOCK_VALUES = 2**21


class NeuralLanguageModel(LanguageModel):
    """The next word from the vectors of the words before it, through hidden layers and a softmax.

    Time grows with the words of the corpus times those of the vocabulary.

    Parameters
    ----------
    order : int, default=3
        The context has one word fewer.
    vector_size : int, default=50
    vectors : WordVectors or None, default=None
        Vectors to start from, whose size then counts. Words that they lack start at random.
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : str, default="tanh"
    min_count : int, default=2
        Rarer words count as "<unk>", which teaches the model how often to expect a new word.
    epochs : int, default=5
    dropout, batch_size, learning_rate_init, random_state, n_jobs, verbose
        As for ``MLPClassifier``, with the solver "adam".

    Attributes
    ----------
    words_ : list of str
        Commonest first, then "<unk>" and the end of a text, "</s>".
    vectors_ : WordVectors
    coefs_, intercepts_ : lists of ndarray
    loss_curve_ : list of float
        Each epoch's mean cross-entropy.

    Examples
    --------
    >>> from mlcore.language import NeuralLanguageModel
    >>> model = NeuralLanguageModel(random_state=0).fit(["the cat sat", "the dog ran"] * 200)
    >>> model.next_words("the cat")[0][0]
    'sat'
    """

    _rules = (
        LanguageModel._rules
        | {name: DESCENT_RULES[name] for name in ("learning_rate_init", "random_state", "n_jobs")}
        | {
            "order": Rule(
                lambda order: order != 1 and LanguageModel._rules["order"].accepts(order), "2 to 32"
            ),
            "vector_size": integer(1),
            "vectors": NONE | instance_of(WordVectors, "WordVectors"),
            "hidden_layer_sizes": SIZES,
            "activation": ACTIVATION,
            "epochs": integer(1),
            "dropout": number(0, 1, "[)"),
            "batch_size": integer(1),
        }
    )

    def __init__(
        self,
        order: int = 3,
        *,
        vector_size: int = 50,
        vectors: WordVectors | None = None,
        hidden_layer_sizes: Any = (100,),
        activation: str = "tanh",
        min_count: int = 2,
        epochs: int = 5,
        dropout: float = 0.0,
        batch_size: int = 200,
        learning_rate_init: float = 0.003,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.order = order
        self.vector_size = vector_size
        self.vectors = vectors
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.min_count = min_count
        self.epochs = epochs
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _embedding(self, rng: np.random.Generator) -> np.ndarray:
        given = self.vectors
        size = self.vector_size if given is None else given.matrix.shape[1]
        matrix = rng.normal(0, _START_SIZE, (len(self.words_) + 1, size))
        if given is not None:
            known = [at for at, word in enumerate(self.words_) if word in given]
            if not known:
                raise ValueError(
                    f"vectors has none of the corpus's words, such as {self.words_[:3]}."
                )
            found = given[[self.words_[at] for at in known]].astype(np.float64)
            matrix[known] = found * _START_SIZE / (np.mean(found**2) ** 0.5 or 1)
        return matrix

    def _train(self, corpus: Corpus) -> None:
        rng, n_words = generator_of(self.random_state), len(self.words_)
        embedding, sizes = self._embedding(rng), listed_sizes(self.hidden_layer_sizes)
        widths = [embedding.shape[1] * (self.order - 1), *sizes, n_words]
        dense = [random_weights(*shape, self.activation, rng) for shape in pairwise(widths)]
        counts = 1 + sum(
            np.bincount(grams[:, -1], minlength=n_words) for grams in self._corpus_grams(corpus)
        )
        dense[-1][-1] = np.log(counts / np.sum(counts))  # start from the words' frequencies
        layers = [Layer.of(weights) for weights in (embedding, *dense)]
        batch_size = min(self.batch_size, int(np.sum(counts)))
        engine = Stack(layers, batch_size, thread_count(self.n_jobs), "adam", 0.9, 0.999, 1e-8)
        hidden = [
            (name, self.dropout, 0.0) for name in ("identity", *[self.activation] * len(sizes))
        ]
        engine.shape(hidden, [("softmax", n_words, 1.0)], self.order - 1, 0, 0)
        run, self.loss_curve_ = Run(engine, layers, batch_size, np.ones(1)), list[float]()
        for _ in progress(self, range(self.epochs), "epoch"):
            totals = np.zeros(2)
            for grams in self._corpus_grams(corpus):
                order = rng.permutation(len(grams)).astype(np.int32)
                data = Data(grams[:, :-1].copy(), grams[:, -1:].astype(np.float32), None, order)
                loss = run.mean_loss(data, self.learning_rate_init, rng)
                totals += loss * len(grams), len(grams)
            check_divergence(self, totals[0] / totals[1], 1)
            self.loss_curve_.append(float(totals[0] / totals[1]))
        self.vectors_ = WordVectors(self.words_, layers[0].weights[:-1])
        self.coefs_ = [layer.weights[:-1].astype(np.float64) for layer in layers[1:]]
        self.intercepts_ = [layer.weights[-1].astype(np.float64) for layer in layers[1:]]
        self._activations = [*[self.activation] * len(sizes), "identity"]

    def _logs(self, contexts: np.ndarray) -> np.ndarray:
        inputs = self.vectors_.matrix[contexts].reshape(len(contexts), -1).astype(np.float64)
        return log_softmax(
            propagate(inputs, self.coefs_, self.intercepts_, self._activations, self.n_jobs), axis=1
        )

    def _log_probabilities(self, grams: np.ndarray) -> np.ndarray:
        step = max(1, _BLOCK_VALUES // len(self.words_))
        parts = np.split(grams, range(step, len(grams), step))
        return np.concatenate(
            [self._logs(part[:, :-1])[np.arange(len(part)), part[:, -1]] for part in parts]
        )

    def _distribution(self, context: np.ndarray) -> np.ndarray:
        return np.exp(self._logs(context[None])[0])
