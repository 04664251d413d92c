"""GloVe: word vectors whose products fit the logarithms of co-occurrence counts."""

import numpy as np

from mlcore._core.corpus import Corpus
from mlcore._core.memory import require_memory
from mlcore._core.parameters import number
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState
from mlcore._kernels.words.glove import Trainer
from mlcore._kernels.words.pairs import PairTable
from mlcore.embeddings._base import NO_PAIRS, Embedding


def cooccurrences(corpus: Corpus, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the upper triangle of the symmetric counts: pairs of ids, and sums of 1 / distance."""
    remedy = "Raise min_count, or narrow the window."
    table = PairTable(lambda n_bytes: require_memory(2 * n_bytes, "Counting the pairs", remedy))
    before = np.zeros(0, np.int32)
    for block in corpus.blocks():
        ids = np.concatenate([before, block])
        table.add_windows(ids, len(before), window)
        before = ids[-window:]
    pairs, counts = table.entries()
    counts[pairs[:, 0] == pairs[:, 1]] *= 2  # each of the two is the other's context
    return pairs, counts


class GloVe(Embedding):
    """Word vectors by weighted least squares on the logarithms of co-occurrence counts.

    Parameters
    ----------
    vector_size, min_count, random_state, n_jobs, verbose
        As for ``Word2Vec``.
    window : int, default=5
        Two words up to this far apart add 1 / distance to their count.
    epochs : int, default=15
    x_max : float, default=10
    power : float, default=0.75
        A pair's weight is ``min(1, count / x_max) ** power``.
    learning_rate : float, default=0.1
        AdaGrad's first step size.

    Attributes
    ----------
    vectors_ : WordVectors
        The sum of each word's vectors as a word and as a context; commonest word first.
    counts_ : ndarray of shape (n_words,)
    n_pairs_ : int
        The counts that are not zero.
    loss_curve_ : list of float
        For each epoch, the mean of half the weighted squared errors, each before its own step.

    Examples
    --------
    >>> from mlcore.embeddings import GloVe
    >>> texts = ["the cat purrs", "the kitten purrs", "a dog barks", "a puppy barks"] * 200
    >>> GloVe(vector_size=8, random_state=0).fit(texts).transform(["a dog"]).shape
    (1, 8)
    """

    _rules = Embedding._rules | {
        "x_max": number(0),
        "power": number(0, ends="[)"),
        "learning_rate": number(0),
    }

    def __init__(
        self,
        vector_size: int = 100,
        window: int = 5,
        min_count: int = 5,
        *,
        epochs: int = 15,
        x_max: float = 10.0,
        power: float = 0.75,
        learning_rate: float = 0.1,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.epochs = epochs
        self.x_max = x_max
        self.power = power
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _train(self, corpus: Corpus, rng: np.random.Generator, n_threads: int) -> np.ndarray:
        pairs, counts = cooccurrences(corpus, self.window)  # hashing has shuffled them
        if not len(pairs):
            raise ValueError(NO_PAIRS)
        targets = np.log(counts)
        weights = np.minimum(1, counts / np.float32(self.x_max)) ** np.float32(self.power)
        self.n_pairs_ = len(pairs) + int(np.count_nonzero(pairs[:, 0] != pairs[:, 1]))
        n_words, size = len(corpus.words), self.vector_size
        vectors = self._start(2 * n_words, rng)
        trainer = Trainer(
            vectors.reshape(n_words, -1), size, pairs, targets, weights, self.learning_rate
        )
        first_loss = 1 + float(np.mean(weights * targets**2))
        for _ in progress(self, range(self.epochs), "epoch"):
            self._record(trainer.epoch(n_threads) / self.n_pairs_, first_loss)
        return vectors[::2, :size] + vectors[1::2, :size]
