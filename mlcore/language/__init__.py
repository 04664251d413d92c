"""Language models: the probability of the next word, perplexity and sampled text."""

from mlcore.language._neural import NeuralLanguageModel
from mlcore.language._ngram import NGramModel

__all__ = ["NGramModel", "NeuralLanguageModel"]
