"""Tables must equal statsmodels', and intervals must cover as often as they claim."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit, log_expit

from mlcore.linear_model import (
    BayesianLinearRegression,
    BayesianLogisticRegression,
    LogisticRegression,
    Ridge,
)
from mlcore.linear_model._bayesian_logistic import predictive_log_odds

rng = np.random.default_rng(0)
X = np.round(256 * rng.normal(size=(60, 3))) / 256 + [2, 0, -1]
Y = X @ [1, -1, 0.5] + rng.normal(size=60)
LABELS = (np.median(Y) < Y).astype(int)


def numbers(table):
    return table.to_frame().to_numpy()


def assert_same_table(table, fit):
    assert_allclose(numbers(table), np.c_[fit.params, fit.bse, fit.conf_int(0.1)], rtol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_linear_table_and_intervals_are_the_classical_ones(intercept):
    model, A = (
        BayesianLinearRegression(fit_intercept=intercept).fit(X, Y),
        sm.add_constant(X) if intercept else X,
    )
    fit = sm.OLS(Y, A).fit()
    assert_same_table(model.summary(0.9), fit)
    assert_allclose(model.covariance_[not intercept :, not intercept :], fit.cov_params())
    for noise in (True, False):
        expected = fit.get_prediction(3 * A if not intercept else A).conf_int(obs=noise, alpha=0.2)
        assert_allclose(
            model.predict_interval(X if intercept else 3 * X, 0.8, noise=noise), expected
        )


@pytest.mark.parametrize("intercept", [True, False])
def test_the_flat_logistic_table_and_intervals_are_the_classical_ones(intercept):
    model, A = (
        BayesianLogisticRegression(np.inf, fit_intercept=intercept),
        sm.add_constant(X) if intercept else X,
    )
    fit = sm.Logit(LABELS, A).fit(disp=False)
    assert_same_table(model.fit(X, LABELS).summary(0.9), fit)
    assert_allclose(model.predict_interval(X), fit.get_prediction(A).conf_int(), rtol=1e-6)


def test_with_a_gaussian_prior_the_mode_is_the_penalised_fit():
    for ours, penalised, y in [
        (BayesianLinearRegression(7), Ridge(7), Y),
        (BayesianLogisticRegression(0.3), LogisticRegression(C=0.3, tol=1e-10), LABELS),
    ]:
        expected = np.append(penalised.fit(X, y).intercept_, penalised.coef_)
        assert_allclose(ours.fit(X, y).summary()["coef"], expected, rtol=1e-7)
        assert_allclose(np.append(ours.intercept_, ours.coef_), expected, rtol=1e-7)
    A, p = sm.add_constant(X), penalised.predict_proba(X)[:, 1]
    hessian = A.T * (p * (1 - p)) @ A + np.diag([0, 1, 1, 1]) / 0.3
    assert_allclose(ours.covariance_, np.linalg.inv(hessian), rtol=1e-6)


@pytest.mark.parametrize(("alpha", "n_columns"), [(0, 3), (2, 12)])
def test_intervals_from_eight_rows_cover_as_they_claim(alpha, n_columns):
    rng, hits = np.random.default_rng(0), []
    for _ in range(4000):
        rows, w = rng.normal(size=(9, n_columns)), rng.normal(size=n_columns) * 3 / np.sqrt(2)
        y = rows @ w + 5 + 3 * rng.normal(size=9)
        model = BayesianLinearRegression(alpha).fit(rows[:8], y[:8])
        [(low, high)], table = model.predict_interval(rows[8:]), model.summary()
        hits.append([low < y[8] < high, table["lower"][1] < w[0] < table["upper"][1]])
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.012)


def test_a_cubic_in_the_year_gets_the_intervals_of_a_centred_one():
    years = np.arange(1990.0, 2020)
    raw, centred = (np.vander(t, 4)[:, :3] for t in (years, years - 2005))
    got, expected = (
        BayesianLinearRegression().fit(Z, Y[:30]).predict_interval(Z) for Z in (raw, centred)
    )
    assert_allclose(got, expected, rtol=1e-6)


def test_offsets_and_units_change_no_logistic_interval():
    raw = X * [2.0**-20, 2.0**20, 1] + [0, 0, 1.7e9]
    got, expected = (
        BayesianLogisticRegression(np.inf).fit(Z, LABELS).predict_interval(Z) for Z in (raw, X)
    )
    assert_allclose(got, expected, rtol=1e-6)


def test_draws_from_the_posterior_reproduce_intervals_and_probabilities():
    linear, logistic = (
        BayesianLinearRegression().fit(X[:9], Y[:9]),
        BayesianLogisticRegression().fit(X, LABELS),
    )
    coef, intercept = linear.sample_posterior(200_000, 0)
    ends = np.quantile(X[:4] @ coef.T + intercept, [0.025, 0.975], axis=1).T
    assert_allclose(ends, linear.predict_interval(X[:4], noise=False), atol=0.04)
    coef, intercept = logistic.sample_posterior(200_000, 0)
    averaged = expit(3 * X[:9] @ coef.T + intercept).mean(axis=1)
    assert_allclose(logistic.predict_proba(3 * X[:9])[:, 1], averaged, atol=0.002)


@pytest.mark.parametrize("mean", [-60, -9, -0.3])
@pytest.mark.parametrize("scale", [0.01, 0.99, 1.01, 6, 40])
def test_predictive_odds_keep_their_digits_in_the_tails(mean, scale):
    z = np.linspace(-30, 30, 200_001)
    chance = integrate.trapezoid(stats.norm.pdf(z) * expit(mean + scale * z), z)
    odds = predictive_log_odds(np.array([mean, -mean]), np.full(2, scale))
    assert_allclose(log_expit(odds * [1, -1]), np.log(chance), atol=1e-7)


def test_impossible_input_names_its_cause():
    frame = pd.DataFrame(np.c_[X, X[:, 0] - 0.1 * X[:, 2]], columns=list("abcd"))
    for model, y in [(BayesianLinearRegression(), Y), (BayesianLogisticRegression(np.inf), LABELS)]:
        with pytest.raises(ValueError, match=r"improper: the columns \['a', 'c', 'd'\]"):
            model.fit(frame, y)
        with pytest.raises(ValueError, match=r"improper: the columns \['d'\]"):
            model.fit(frame.assign(d=0.1), y)
    with pytest.raises(ValueError, match="Too few rows"):
        BayesianLinearRegression().fit(X[:4], Y[:4])
    with pytest.raises(ValueError, match="improper: the classes are separable"):
        BayesianLogisticRegression(np.inf).fit(X, X[:, 1] > 0)
    with pytest.raises(ValueError, match="'level' parameter"):
        BayesianLinearRegression().fit(X, Y).predict_interval(X, 95)
