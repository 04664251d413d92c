"""Known causes in 2,000 rows of otherwise easy data. MLCORE_SEEDS=100 runs the full study."""

import os

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import mlcore
from mlcore.evaluation import compare, diagnose, error_analysis, split
from mlcore.linear_model import LogisticRegression
from mlcore.naive_bayes import GaussianNB
from mlcore.neighbors import KNeighborsClassifier

SEEDS = range(int(os.environ.get("MLCORE_SEEDS", 10)))
N = 2000


def easy(seed, noise=0.0):
    """A linear boundary between classes that overlap a little; ``noise`` flips labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N, 5)), columns=list("abcde"))
    y = X["a"] + X["b"] + 0.1 * rng.normal(size=N) > 0
    flipped = rng.random(N) < noise
    return X, y.to_numpy() ^ flipped, flipped, rng


def parts(X, y, seed):
    return tuple(split(X, y, dev=0.25, test=0, random_state=seed))


def share(found):
    rate = np.mean(list(map(found, SEEDS)))
    print(f"found in {rate:.0%} of {len(SEEDS)} seeds")
    return rate


@pytest.mark.parametrize("human_error", [0.02, None])
def test_an_8_point_bias(human_error):
    def found(seed):
        X, y, _, _ = easy(seed)
        y = y ^ (X["c"].abs() > 1.75).to_numpy()  # 8% of the rows, where no line can follow
        return diagnose(LogisticRegression(), *parts(X, y, seed), human_error=human_error).problems

    assert share(lambda seed: "bias" in found(seed)) >= 0.9


def test_an_8_point_variance():
    def found(seed):  # one neighbour: no training error, and about 8% on new rows
        X, y, _, _ = easy(seed)
        model = KNeighborsClassifier(1)
        return diagnose(model, *parts(X[list("abcd")], y, seed), human_error=0.02).problems

    assert share(lambda seed: "variance" in found(seed)) >= 0.9


@pytest.mark.parametrize(("column", "used"), [("a", True), ("e", False)])
def test_a_column_shifted_by_one_standard_deviation(column, used):
    def right(seed):
        train, (X, y) = parts(*easy(seed)[:2], seed)
        dev = X.assign(**{column: X[column] + 1}), y
        found = diagnose(LogisticRegression(), train, dev, human_error=0.02)
        return found.shifted == [column] and ("mismatch" in found.problems) == used

    assert share(right) >= 0.9


@pytest.mark.parametrize("human_error", [0.02, None])
def test_clean_data_gets_no_diagnosis(human_error):
    def alarm(seed):
        train, dev, test = split(*easy(seed)[:2], random_state=seed)
        found = diagnose(LogisticRegression(), train, dev, test, human_error)
        return bool(found.problems or found.shifted)

    assert share(alarm) <= 0.1


@pytest.mark.parametrize("column", ["shop", "d"])
def test_a_tenth_of_the_rows_with_triple_the_error(column):
    def found(seed):
        X, y, _, rng = easy(seed, noise=0.04)  # about 7% of errors, and 21% in the slice
        X["shop"] = rng.choice(list("pqrstuvwxy"), N)
        inside = (X["shop"] == "r" if column == "shop" else X["d"] > 1.28).to_numpy()
        y = y ^ (inside & (rng.random(N) < 0.163))
        rows = error_analysis(mlcore.tabular(LogisticRegression()), X, y).slice_rows
        return bool(rows) and inside[rows[0]].sum() > 0.4 * max(inside.sum(), len(rows[0]))

    assert share(found) >= 0.9


def test_5_percent_of_labels_flipped():
    def found(seed):
        X, y, flipped, _ = easy(seed, noise=0.05)
        hits = flipped[error_analysis(LogisticRegression(), X, y).suspects["row"]]
        return hits.sum() > 0.7 * max(flipped.sum(), len(hits))

    assert share(found) >= 0.9


def test_errors_that_fall_anywhere_make_no_slice():
    def alarm(seed):
        return len(error_analysis(LogisticRegression(), *easy(seed, noise=0.05)[:2]).slices) > 0

    assert share(alarm) <= 0.1


@pytest.mark.parametrize("columns", ["abcde", "fcde"])
def test_clean_data_has_no_slices_or_suspects(columns):
    """Column f alone holds the boundary, so its middle does have most of the errors."""

    def alarm(seed):
        X, y, _, _ = easy(seed)
        X = X.assign(f=X["a"] + X["b"])[list(columns)]
        found = error_analysis(LogisticRegression(), X, y)
        return bool(len(found.slices) or len(found.suspects))

    assert share(alarm) <= 0.1


def test_five_equally_good_models_are_seldom_told_apart():
    models = [
        make_pipeline(make_column_transformer(("passthrough", [j])), GaussianNB()) for j in range(5)
    ]

    def differs(seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=300)
        found = compare(models, rng.normal(y[:, None], 1, (300, 5)), y, random_state=seed)
        pairs = ["baseline" not in pair for pair in found.differences["pair"]]
        return (found.differences["p"][pairs] < 0.05).any()

    rate = np.mean([differs(seed) for seed in range(5 * len(SEEDS))])
    print(f"a difference in {rate:.1%} of {5 * len(SEEDS)} simulations")
    assert rate <= 0.08
