"""A tree as a Matplotlib drawing."""

import textwrap
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from mlcore._core.parameters import BOOLEAN, NONE, integer, number, one_of
from mlcore.tree._labels import FITTED_TREE, Labels, number_text

_LINE_LENGTH = 32
_LARGEST = 2  # times the usual font size
_PALEST = 0.25  # the share of white in our strongest colour, so that black text stays readable


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
) -> list[Any]:
    """Draw a fitted tree on ``ax``, and return the annotations. It needs Matplotlib.

    Rows for which a node's condition holds go left. ``label`` says which nodes name their lines:
    "all", "root" or "none". ``filled`` colours a node by its class and purity, or by its value;
    ``fill_colors`` lists a Matplotlib colour for each class, or one for the values. ``proportion``
    shows shares in place of counts. The text fits the axes unless ``fontsize`` is given.
    """
    import matplotlib.pyplot as plt

    FITTED_TREE.check("plot_tree", "decision_tree", decision_tree)
    (NONE | integer(0)).check("plot_tree", "max_depth", max_depth)
    one_of("all", "root", "none").check("plot_tree", "label", label)
    integer(0).check("plot_tree", "precision", precision)
    (NONE | number(0)).check("plot_tree", "fontsize", fontsize)
    if BOOLEAN.accepts(class_names):
        n_classes = decision_tree.tree_.max_n_classes
        class_names = [f"y[{k}]" for k in range(n_classes)] if class_names else None
    labels = Labels(decision_tree, feature_names, class_names, "x[{}]")
    colours = _colours(labels, fill_colors) if filled else None
    ax = plt.gca() if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    places, parents = _layout(labels.tree, max_depth)
    annotations = []
    for node, (x, y, hidden) in places.items():
        lines = _lines(labels, node, precision, impurity, node_ids, proportion)
        named = label == "all" or (label == "root" and node == 0)
        text = "(...)" if hidden else "\n".join(name * named + rest for name, rest in lines)
        face = "0.8" if hidden else "white" if colours is None else colours[node]
        parent = parents.get(node)
        box = ax.annotate(
            text,
            (x, y) if parent is None else places[parent][:2],
            (x, y),
            xycoords="axes fraction",
            ha="center",
            va="center",
            fontsize=fontsize,
            parse_math=False,
            usetex=False,
            zorder=3 + y,  # a parent covers the ends of its children's edges
            bbox={"boxstyle": "round" if rounded else "square", "fc": face, "ec": "0.2"},
            arrowprops=None if parent is None else {"arrowstyle": "-", "color": "0.2"},
        )
        annotations.append(box)
        if parent == 0:
            annotations.append(_edge_note(ax, places[0], places[node], left=len(annotations) == 2))
    size = fontsize or _fitting_size(ax, [box for box in annotations if box.get_bbox_patch()])
    for annotation in annotations:
        annotation.set_fontsize(size)
    return annotations


def _edge_note(ax: Any, root: tuple[Any, ...], child: tuple[Any, ...], *, left: bool) -> Any:
    middle = (root[0] + child[0]) / 2, (root[1] + child[1]) / 2
    text, side = ("True  ", "right") if left else ("  False", "left")
    return ax.annotate(text, middle, xycoords="axes fraction", ha=side, va="bottom")


def _layout(
    tree: Any, max_depth: int | None
) -> tuple[dict[int, tuple[float, float, bool]], dict[int, int]]:
    """Return each shown node's (x, y, is a stub) and its parent, in preorder.

    Sibling subtrees are pushed as close as their outlines allow, and their parent is centred over
    them (Reingold and Tilford 1981).
    """
    order, parents, depths, pending = [], {}, {0: 0}, [0]
    while pending:
        order.append(node := pending.pop())
        left = int(tree.children_left[node])
        if left >= 0 and (max_depth is None or depths[node] <= max_depth):
            parents[left] = parents[left + 1] = node
            depths[left] = depths[left + 1] = depths[node] + 1
            pending += [left + 1, left]
    # A subtree's outline: its leftmost and rightmost offset on each level, from the top down.
    outlines: dict[int, np.ndarray] = {}
    offsets = {}
    for node in reversed(order):
        left = int(tree.children_left[node])
        outline = np.zeros((1, 2))
        if left in parents:
            first, second = outlines.pop(left), outlines.pop(left + 1)
            shared = min(len(first), len(second))
            half = ((first[:shared, 1] - second[:shared, 0]).max() + 1) / 2
            offsets[left], offsets[left + 1] = -half, half
            first, second = first - half, second + half
            both = np.column_stack([first[:shared, 0], second[:shared, 1]])
            outline = np.vstack([outline, both, first[shared:], second[shared:]])
        outlines[node] = outline
    x = {0: 0.5 - outlines[0].min()}
    for node in order[1:]:
        x[node] = x[parents[node]] + offsets[node]
    width, height = np.ptp(outlines[0]) + 1, len(outlines[0])
    places = {
        node: (
            x[node] / width,
            1 - (depths[node] + 0.5) / height,
            max_depth is not None and depths[node] > max_depth,
        )
        for node in order
    }
    return places, parents


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE_LENGTH, break_long_words=False, break_on_hyphens=False)


def _lines(
    labels: Labels, node: int, precision: int, impurity: bool, node_ids: bool, proportion: bool
) -> list[tuple[str, str]]:
    """Return each line of a node's box, as its name and the rest."""
    tree, model = labels.tree, labels.model
    lines = [("node ", f"#{node}")] if node_ids else []
    if tree.children_left[node] >= 0:
        lines.append(("", _wrapped(labels.conditions(node, precision, padded=False)[0])))
    if impurity:
        lines.append((f"{model.criterion} = ", number_text(tree.impurity[node], precision)))
    samples = tree.n_node_samples[node]
    share = f"{100 * samples / tree.n_node_samples[0]:.1f}%"
    lines.append(("samples = ", share if proportion else str(samples)))
    values = tree.value[node]
    if is_classifier(model) and not proportion:
        values = values * tree.weighted_n_node_samples[node]
    rows = [[number_text(value, precision) for value in row] for row in values]
    if not is_classifier(model):
        text = rows[0][0] if len(rows) == 1 else f"[{', '.join(row[0] for row in rows)}]"
    else:
        text = "\n".join(
            _wrapped(f"[{', '.join(v.removesuffix('.0') for v in row)}]") for row in rows
        )
    lines.append(("value = ", text))
    if labels.classes:
        lines.append(("class = ", labels.classes[values[0].argmax()]))
    return lines


def _colours(labels: Labels, given: Any) -> np.ndarray:
    """A class is a hue, which is stronger the clearer its lead; a value or purity is a strength."""
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba_array

    tree = labels.tree
    palette = to_rgba_array(colormaps["tab10"](np.arange(10)) if given is None else given)[:, :3]
    if given is not None and len(palette) != tree.n_classes[0]:
        raise ValueError(
            f"fill_colors has {len(palette)} elements, but this tree needs {tree.n_classes[0]}: "
            "one for each class, or one for a regression."
        )
    hues = palette[[0]]
    if labels.has_classes:
        shares = np.sort(np.pad(tree.value[:, 0], ((0, 0), (1, 0))))
        strength = (shares[:, -1] - shares[:, -2]) / (1 - shares[:, -2])
        hues = palette[tree.value[:, 0].argmax(axis=1) % len(palette)]
    else:
        level = tree.value[:, 0, 0] if tree.n_outputs == 1 else -tree.impurity
        strength = (level - level.min()) / (np.ptp(level) or 1)
    share = strength[:, None] * (1 - _PALEST if given is None else 1)
    return hues * share + (1 - share)


def _fitting_size(ax: Any, boxes: list[Any]) -> float:
    """Return the font size at which no box touches a neighbour or a side, with room for edges."""
    from matplotlib.text import Text

    room, current = ax.get_window_extent().size, boxes[0].get_fontsize()
    sizes = np.array([Text.get_window_extent(box).size for box in boxes])
    widths, heights = ((sizes + current * ax.figure.dpi / 72) / room).T  # padded by one letter
    x, y = np.array([box.xyann for box in boxes]).T
    scale = min(0.8 / len(set(y)) / heights.max(), _LARGEST)
    for level in set(y):
        reach = np.pad(widths[y == level] / 2, 1)
        scale = min(scale, (np.diff([0, *x[y == level], 1]) / (reach[1:] + reach[:-1])).min())
    return max(1.0, 0.95 * current * scale)
