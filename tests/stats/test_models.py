"""Posteriors are checked against Bayes's rule on a grid, and against classical intervals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import NotFittedError

from mlcore.stats import (
    Bernoulli,
    Categorical,
    MultivariateNormal,
    Normal,
    NormalInverseGamma,
    NormalInverseWishart,
)

rng = np.random.default_rng(0)
ROWS = rng.normal(size=(30, 2)) @ [[1, 0.5], [0, 2]] + 3
WISHART = NormalInverseWishart([0, 1], 2, 5, [[2, 1], [1, 3]])
CASES = [
    (lambda: Bernoulli(stats.beta(2, b=3)), ROWS[:, 0] > 3),
    (lambda: Categorical(2), np.array(list("cab"))[rng.integers(3, size=30)]),
    (lambda: Normal(NormalInverseGamma(1, 2, 3, 4)), ROWS[:, 0]),
    (lambda: Normal(stats.norm(1, 2), variance=3), ROWS[:, 0]),
    (lambda: MultivariateNormal(WISHART), ROWS),
    (Normal, ROWS[:, 0]),
    (MultivariateNormal, ROWS),
]


def test_the_batting_average():
    model = Bernoulli(prior=(81, 219)).fit(np.arange(300) < 100)
    assert_allclose(
        [model.mle_, model.map_, model.posterior_.mean()], [1 / 3, 180 / 598, 181 / 600]
    )
    assert_allclose(model.predictive_.pmf(1), 181 / 600)
    assert_allclose(stats.beta(181, 419).cdf(model.interval(0.9)), [0.05, 0.95])
    assert_allclose(
        model.log_likelihood([1, 0, 0]), stats.bernoulli(180 / 598).logpmf([1, 0, 0]).sum()
    )


def test_categories_that_were_not_seen_keep_their_prior():
    model = Categorical({"oak": 1, "ash": 2, "elm": 4}).fit(pd.Series(["ash", "ash", "elm"]))
    assert_array_equal(model.categories_, ["oak", "ash", "elm"])
    assert_allclose([model.mle_, model.map_], [[0, 2 / 3, 1 / 3], [0, 3 / 7, 4 / 7]])
    assert_allclose([model.predictive_, model.posterior_.mean()], [[0.1, 0.4, 0.5]] * 2)
    assert_allclose(model.score_samples(["elm", "yew"]), [np.log(4 / 7), -np.inf])
    drawn = model.posterior_.rvs(50_000, 0)
    assert_allclose(model.interval(0.8), np.quantile(drawn, [0.1, 0.9], axis=0).T, atol=0.01)


def test_a_normal_posterior_is_prior_times_likelihood():
    x, prior = ROWS[:5, 0], stats.normal_inverse_gamma(1, 2, 3, 4)
    model = Normal(NormalInverseGamma(1, 2, 3, 4)).fit(x)
    means, variances = np.meshgrid(np.linspace(-3, 8, 551), np.linspace(0.02, 30, 1500))
    masses = prior.pdf(means, variances) * stats.norm(means, variances**0.5).pdf(
        x[:, None, None]
    ).prod(axis=0)
    masses /= masses.sum()
    assert_allclose(
        model.map_, [means.flat[masses.argmax()], variances.flat[masses.argmax()]], atol=0.02
    )
    for grid, (low, high) in zip((means, variances), model.interval(0.9), strict=True):
        assert_allclose([masses[grid < low].sum(), masses[grid > high].sum()], 0.05, atol=0.006)
    assert_allclose(
        model.predictive_.pdf(5), (masses * stats.norm(means, variances**0.5).pdf(5)).sum(), 1e-3
    )


def test_a_known_variance_weighs_prior_and_data_by_precision():
    model = Normal(stats.norm(0, 2), variance=1).fit([3, 5])
    assert_allclose([model.posterior_.mean(), model.posterior_.var()], [8 / 2.25, 1 / 2.25])
    assert_allclose(model.predictive_.var(), 1 + 1 / 2.25)


def test_without_a_prior_the_intervals_are_the_classical_ones():
    x = np.round(256 * ROWS[:, 0]) / 256
    model = Normal().fit(x + 1.7e9)
    assert_allclose(model.map_, [x.mean() + 1.7e9, x.var()], rtol=1e-12)
    assert_allclose(
        model.interval().mean - 1.7e9, stats.ttest_1samp(x, 0).confidence_interval(), 1e-6
    )
    assert_allclose(model.interval().variance, 30 * x.var() / stats.chi2(29).ppf([0.975, 0.025]))


def test_the_multivariate_posterior_is_prior_times_likelihood():
    model = MultivariateNormal(WISHART).fit(ROWS)

    def log_belief(belief, mean, covariance):
        of_mean = stats.multivariate_normal(belief.mean, covariance / belief.count)
        return of_mean.logpdf(mean) + stats.invwishart(belief.df, belief.scale).logpdf(covariance)

    means, covariances = model.posterior_.rvs(4000, 0)
    normals = [stats.multivariate_normal(*pair) for pair in zip(means, covariances, strict=True)]
    evidence = [
        log_belief(WISHART, *pair) + normal.logpdf(ROWS).sum() - log_belief(model.posterior_, *pair)
        for *pair, normal in zip(means[:5], covariances, normals, strict=False)
    ]
    assert_allclose(evidence, evidence[0])
    assert all(
        log_belief(model.posterior_, model.map_.mean, model.map_.covariance * factor)
        < log_belief(model.posterior_, *model.map_)
        for factor in (0.99, 1.01)
    )
    averaged = np.mean([normal.pdf(ROWS[:3]) for normal in normals], axis=0)
    assert_allclose(np.exp(model.predictive_.logpdf(ROWS[:3])), averaged, rtol=0.02)
    for drawn, ends in zip(
        (means, covariances.diagonal(0, 1, 2)), model.interval(0.8), strict=True
    ):
        assert_allclose(np.quantile(drawn, [0.1, 0.9], axis=0).T, ends, rtol=0.02)
    assert_allclose(
        np.cov(model.sample(100_000, 0, predictive=True).T),
        covariances.mean(0) * 33 / 32,
        atol=0.06,
    )


def test_columns_in_very_different_units():
    units = np.array([1e-7, 1e7])
    plain, raw = MultivariateNormal().fit(ROWS), MultivariateNormal().fit(ROWS * units)
    expected = stats.multivariate_normal(ROWS.mean(axis=0), np.cov(ROWS.T, ddof=0)).logpdf(ROWS)
    assert_allclose(raw.score_samples(ROWS * units), expected)
    assert_allclose(raw.predictive_.logpdf(ROWS * units), plain.predictive_.logpdf(ROWS))


@pytest.mark.parametrize(("make", "x"), CASES)
def test_batches_weights_and_pickles_agree(make, x):
    weights, stepwise = np.resize([1, 0, 3], len(x)), make()
    for value in np.repeat(x, weights, axis=0):
        stepwise = pickle.loads(pickle.dumps(stepwise)).partial_fit([value])
    whole = make().fit(x[::-1]).fit(x, weights)
    assert_allclose(stepwise.score_samples(x), whole.score_samples(x))
    assert_allclose(stepwise.interval(), whole.interval())


@pytest.mark.parametrize(("make", "x"), CASES)
def test_a_posterior_serves_as_the_next_prior(make, x):
    following = make()
    following.prior = make().fit(x[:20]).posterior_
    assert_allclose(following.fit(x[20:]).interval(), make().fit(x).interval())


@pytest.mark.parametrize(("make", "x"), CASES)
def test_samples_give_the_model_back(make, x):
    model = make().fit(x)
    again = make().fit(model.sample(200_000, random_state=0))
    assert_allclose(again.score_samples(x), model.score_samples(x), atol=0.05)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Bernoulli().fit([0, 2]), "got 2"),
        (lambda: Bernoulli().fit(pd.array([True, None])), "got <NA>"),
        (lambda: Bernoulli().fit([1, 0], [5, -1]), "Negative values"),
        (lambda: Bernoulli((-1, 1)).fit([1]), "'prior' parameter"),
        (lambda: Bernoulli((0, 0)).fit([1, 1]).posterior_, r"improper: \[0\]"),
        (lambda: Bernoulli().fit([1]).interval(95), "'level' parameter"),
        (lambda: Categorical().fit(["a", None]), "none missing"),
        (lambda: Categorical().fit(["a", 1]), "all strings or all numbers"),
        (lambda: Categorical(categories=["a"]).fit(["b"]), "not among the categories"),
        (lambda: Categorical([1, 2]).fit(["a"]), "one for each of the categories"),
        (lambda: Normal().fit([]), "at least one value"),
        (lambda: Normal().fit([1, np.nan]), "NaN"),
        (lambda: Normal().fit([1]).interval(), "Too few rows"),
        (lambda: Normal().fit([0.1] * 3).interval(), "improper: the data has no spread"),
        (lambda: Normal(stats.norm()).fit([1]), "unless variance is given"),
        (lambda: MultivariateNormal().fit(ROWS @ [[1, 0.1], [3, 0.3]]).sample(), "no density"),
        (lambda: MultivariateNormal(WISHART).fit(np.eye(3)), "3 columns, and the model has 2"),
        (lambda: NormalInverseWishart([0, 0], 1, 3, [[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_impossible_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("kind", [Bernoulli, Categorical, Normal, MultivariateNormal])
def test_a_model_without_data_or_prior_says_so(kind):
    with pytest.raises(NotFittedError):
        kind().sample()


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    with pytest.raises(ValueError, match="the model's are"):
        MultivariateNormal().fit(frame).partial_fit(frame[["b", "a"]])
