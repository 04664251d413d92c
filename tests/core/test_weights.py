import numpy as np
import pytest

from mlcore._core.weights import check_sample_weight, with_class_weights

CLASSES, CODES = np.array(["a", "b", "c"]), np.array([0, 0, 0, 1, 2])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [([1, -1], "Negative"), ([0, 0], "zero"), ([1, np.nan], "NaN"), ([1], r"shape \(1,\)")],
)
def test_bad_sample_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        check_sample_weight(weights, 2)


def test_one_number_weighs_every_row():
    assert check_sample_weight(2, 3).tolist() == [2, 2, 2]


def test_balanced_classes_have_equal_totals_and_an_empty_class_takes_no_share():
    weights = with_class_weights("balanced", CLASSES, CODES, np.array([1.0, 2, 3, 4, 0]))
    np.testing.assert_allclose(np.bincount(CODES, weights), [5, 5, 0])


def test_a_class_without_a_key_has_weight_one():
    assert with_class_weights({"b": 3}, CLASSES, CODES, None).tolist() == [1, 1, 1, 3, 1]


def test_a_mistyped_key_is_refused():
    with pytest.raises(ValueError, match=r"keys are \['B'\]"):
        with_class_weights({"B": 3}, CLASSES, CODES, None)
