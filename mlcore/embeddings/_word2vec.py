"""Word2vec: skip-gram and continuous bag of words."""

import numpy as np

from mlcore._core.corpus import Corpus
from mlcore._core.parameters import integer, number, one_of
from mlcore._core.progress import progress
from mlcore._core.randomness import RandomState
from mlcore._kernels.words.coding import alias_table, huffman_paths
from mlcore._kernels.words.word2vec import Trainer
from mlcore.embeddings._base import NO_PAIRS, Embedding

_SOFTMAX_WORDS = 10_000
_NOISE_POWER = 0.75
_LAST_RATE = 1e-4  # as a share of the first


class Word2Vec(Embedding):
    """Word vectors that predict a word from the words around it.

    Parameters
    ----------
    vector_size : int, default=100
    window : int, default=5
        Each word's context reaches a random 1 to ``window`` words to both sides.
    min_count : int, default=5
        Rarer words are left out.
    algorithm : {"skipgram", "cbow"}, default="skipgram"
        Predict from each word of the context, or from their mean.
    loss : {"negative", "hierarchical", "softmax"}, default="negative"
        Tell the word from noise words, follow its Huffman code, or rank it among all words, of
        which there may then be 10,000.
    negative : int, default=5
        Noise words for each prediction, drawn in proportion to count^0.75.
    sample : float, default=1e-3
        Words above about this share of the corpus are skipped at random; 0 keeps all.
    epochs : int, default=5
    random_state : int, generator or None, default=None
        A seed gives the same vectors every time, and uses one thread.
    learning_rate : float, default=0.05
        The first step size, which falls evenly to nearly 0.
    n_jobs : int or None, default=None
    verbose : bool, default=False

    Attributes
    ----------
    vectors_ : WordVectors
        Commonest word first.
    counts_ : ndarray of shape (n_words,)
    loss_curve_ : list of float
        The mean loss of each epoch's predictions, each taken before its own step.

    Examples
    --------
    >>> from mlcore.embeddings import Word2Vec
    >>> texts = ["the cat purrs", "the kitten purrs", "a dog barks", "a puppy barks"] * 200
    >>> model = Word2Vec(vector_size=8, sample=0, random_state=0).fit(texts)
    >>> model.vectors_.most_similar("dog")[0][0]
    'puppy'
    """

    _rules = Embedding._rules | {
        "algorithm": one_of("skipgram", "cbow"),
        "loss": one_of("negative", "hierarchical", "softmax"),
        "negative": integer(1),
        "sample": number(0, 1, "[)"),
        "learning_rate": number(0),
    }

    def __init__(
        self,
        vector_size: int = 100,
        window: int = 5,
        min_count: int = 5,
        algorithm: str = "skipgram",
        loss: str = "negative",
        negative: int = 5,
        sample: float = 1e-3,
        epochs: int = 5,
        random_state: RandomState = None,
        *,
        learning_rate: float = 0.05,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.algorithm = algorithm
        self.loss = loss
        self.negative = negative
        self.sample = sample
        self.epochs = epochs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _train(self, corpus: Corpus, rng: np.random.Generator, n_threads: int) -> np.ndarray:
        counts = corpus.counts
        if self.loss == "softmax" and len(counts) > _SOFTMAX_WORDS:
            raise ValueError(
                f'loss="softmax" takes up to {_SOFTMAX_WORDS:,} words, and there are '
                f'{len(counts):,}. Use loss="negative", or raise min_count.'
            )
        inputs, outputs = self._start(len(counts), rng), self._start(len(counts), None)
        rarity = self.sample * counts.sum() / counts if self.sample else np.ones(len(counts))
        trainer = Trainer(
            inputs,
            outputs,
            (np.sqrt(rarity) + rarity).astype(np.float32),
            self.window,
            self.algorithm == "cbow",
            self.negative,
            alias_table(counts**_NOISE_POWER) if self.loss == "negative" else None,
            huffman_paths(counts) if self.loss == "hierarchical" else None,
            n_threads,
        )
        fall = self.learning_rate * (1 - _LAST_RATE) / (self.epochs * counts.sum())
        rate, first_loss = self.learning_rate, max(1 + self.negative, np.log(len(counts)))
        for _ in progress(self, range(self.epochs), "epoch"):
            totals = np.zeros(2)
            for ids in filter(len, corpus.blocks()):
                before, rate = rate, rate - fall * np.count_nonzero(ids >= 0)
                totals += trainer.train(ids, before, rate, int(rng.integers(2**63)))
            if totals[1]:
                self._record(float(totals[0] / totals[1]), first_loss)
        if not self.loss_curve_:
            raise ValueError(NO_PAIRS)
        return inputs[:, : self.vector_size]
