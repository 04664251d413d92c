"""Least squares, the lasso, logistic regression and stochastic gradient descent."""

from mlcore._redirect import missing_attribute
from mlcore.linear_model._bayesian_linear import BayesianLinearRegression
from mlcore.linear_model._bayesian_logistic import BayesianLogisticRegression
from mlcore.linear_model._elastic_net import ElasticNet, Lasso
from mlcore.linear_model._elastic_net_cv import ElasticNetCV, LassoCV
from mlcore.linear_model._logistic import LogisticRegression, SeparationWarning
from mlcore.linear_model._path import enet_path, lasso_path
from mlcore.linear_model._ridge import LinearRegression, Ridge
from mlcore.linear_model._ridge_cv import RidgeCV
from mlcore.linear_model._sgd_classifier import SGDClassifier
from mlcore.linear_model._sgd_regressor import SGDRegressor

__all__ = [
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
    "SeparationWarning",
    "enet_path",
    "lasso_path",
]
__getattr__ = missing_attribute(__name__)
