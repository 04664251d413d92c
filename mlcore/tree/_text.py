"""A tree as indented rules."""

from typing import Any

from sklearn.base import is_classifier

from mlcore._core.parameters import BOOLEAN, NONE, integer
from mlcore.tree._labels import FITTED_TREE, Labels, number_text


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Return a fitted tree's rules, down to ``max_depth``.

    Each level is indented by ``spacing``. ``show_weights`` adds each class's weight to a leaf.

    Examples
    --------
    >>> from mlcore.tree import DecisionTreeClassifier, export_text
    >>> model = DecisionTreeClassifier().fit([[1], [2]], ["no", "yes"])
    >>> print(export_text(model, feature_names=["age"]))
    |--- age <= 1.50
    |   |--- class: no
    |--- age >  1.50
    |   |--- class: yes
    <BLANKLINE>
    """
    FITTED_TREE.check("export_text", "decision_tree", decision_tree)
    (NONE | integer(0)).check("export_text", "max_depth", max_depth)
    integer(1).check("export_text", "spacing", spacing)
    integer(0).check("export_text", "decimals", decimals)
    BOOLEAN.check("export_text", "show_weights", show_weights)
    labels = Labels(decision_tree, feature_names, class_names, "feature_{}")
    tree, lines = labels.tree, []
    pending: list[tuple[int | str, int]] = [(0, 0)]  # a node or a finished line, and its depth
    while pending:
        item, depth = pending.pop()
        if isinstance(item, str):
            lines.append(f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {item}\n")
        elif (left := tree.children_left[item]) < 0:
            pending.append((_leaf_text(labels, item, decimals, show_weights), depth))
        elif max_depth is not None and depth > max_depth:
            pending.append((f"truncated branch of depth {_height(tree, item)}", depth))
        else:
            yes, no = labels.conditions(item, decimals, padded=True)
            pending += [(left + 1, depth + 1), (no, depth), (left, depth + 1), (yes, depth)]
    return "".join(lines)


def _height(tree: Any, node: int) -> int:
    level, height = [node], 0
    while level:
        lefts = [left for left in tree.children_left[level].tolist() if left >= 0]
        level, height = lefts + [left + 1 for left in lefts], height + 1
    return height


def _leaf_text(labels: Labels, node: int, decimals: int, show_weights: bool) -> str:
    def listed(values: Any) -> str:
        return f"[{', '.join(number_text(value, decimals, padded=True) for value in values)}]"

    model, values = labels.model, labels.tree.value[node]
    if not is_classifier(model):
        return f"value: {listed(values[:, 0])}"
    classes = [labels.classes or model.classes_] if labels.has_classes else model.classes_
    best = ", ".join(str(names[row.argmax()]) for names, row in zip(classes, values, strict=True))
    weights = " ".join(map(listed, values * labels.tree.weighted_n_node_samples[node]))
    return f"weights: {weights} " * show_weights + f"class: {best}"
