"""The text and the picture say what the tree does."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import load_iris

from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree


@pytest.mark.parametrize("options", [{}, {"max_depth": 1, "spacing": 2}, {"show_weights": True}])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_text_is_what_scikit_learn_prints(name, options):
    X, y = np.arange(15.0)[:, None], np.repeat([3, 2, 1, 0], [1, 2, 4, 8])
    ours, theirs = globals()[name]().fit(X, y), getattr(sklearn.tree, name)().fit(X, y)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


def test_text_names_categories_gaps_and_tiny_thresholds():
    for column, rule in [
        (["oak", "elm", "ash"], "x in {elm}"),
        ([1, np.nan, 2], "x is missing"),
        ([1e-9, 3e-9, 1e-9], "x <= 2e-09"),
    ]:
        model = DecisionTreeClassifier().fit(pd.DataFrame({"x": column}), [0, 1, 0])
        assert rule in export_text(model, feature_names=["x"])


def drawn(model, **options):
    figure = Figure(figsize=(10, 7))
    canvas = FigureCanvasAgg(figure)
    annotations = plot_tree(model, ax=figure.subplots(), **options)
    canvas.draw()
    return [note for note in annotations if note.get_bbox_patch()]


def test_every_node_has_a_box_and_none_overlap():
    model = DecisionTreeClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    boxes = drawn(model, filled=True, class_names=["a", "b", "c"])
    assert len(boxes) == model.tree_.node_count
    assert (
        boxes[0].get_text().endswith("gini = 0.667\nsamples = 150\nvalue = [50, 50, 50]\nclass = a")
    )
    extents = [box.get_bbox_patch().get_window_extent() for box in boxes]
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))


def test_each_class_takes_its_own_fill_colour():
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    boxes = drawn(model, filled=True, fill_colors=["red", (0, 0, 1)])
    leaves = [box for box in boxes if "<=" not in box.get_text()]
    faces = np.array([box.get_bbox_patch().get_facecolor()[:3] for box in leaves])
    assert faces.tolist() == [[1, 0, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="has 1 elements, but this tree needs 2"):
        drawn(model, filled=True, fill_colors=["red"])


def test_names_stay_text_and_deep_branches_are_cut():
    model = DecisionTreeRegressor().fit(np.arange(8)[:, None], np.arange(8))
    boxes = drawn(model, feature_names=[r"$\nonsense_$"], max_depth=0, label="none", filled=True)
    assert [box.get_text() for box in boxes] == [
        "$\\nonsense_$ <= 3.5\n5.25\n8\n3.5",
        "(...)",
        "(...)",
    ]
