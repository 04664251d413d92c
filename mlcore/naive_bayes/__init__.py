"""Naive Bayes: joint models of a class and of columns that are independent given it."""

from mlcore._redirect import missing_attribute
from mlcore.naive_bayes._categorical import CategoricalNB
from mlcore.naive_bayes._counted import BernoulliNB, MultinomialNB
from mlcore.naive_bayes._gaussian import GaussianNB
from mlcore.naive_bayes._mixed import MixedNB

__all__ = ["BernoulliNB", "CategoricalNB", "GaussianNB", "MixedNB", "MultinomialNB"]
__getattr__ = missing_attribute(__name__)
