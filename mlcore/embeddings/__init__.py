"""Word vectors: train them with word2vec or GloVe; load, query, evaluate and debias them."""

from mlcore.embeddings._glove import GloVe
from mlcore.embeddings._vectors import WordVectors
from mlcore.embeddings._word2vec import Word2Vec

__all__ = ["GloVe", "Word2Vec", "WordVectors"]
