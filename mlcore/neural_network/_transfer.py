"""The parameter ``pretrained``, in which one network's first layers travel to another."""

from itertools import pairwise
from typing import Any

import numpy as np

from mlcore._core.parameters import NONE, Rule, integer

TRANSFER_RULES = {
    "pretrained": NONE
    | Rule(lambda value: isinstance(value, dict) and "coefs" in value, "what transfer sets"),
    "freeze": integer(0),
}


def packed_layers(model: Any, n_layers: int) -> dict[str, Any]:
    """Return copies of a fitted network's first layers, and the names of the columns they read."""
    return {
        "coefs": [coef.copy() for coef in model.coefs_[:n_layers]],
        "intercepts": [intercept.copy() for intercept in model.intercepts_[:n_layers]],
        "activations": model._activations[:n_layers],
        "columns": list(getattr(model, "feature_names_in_", ())),
    }


def unpacked_layers(model: Any, widths: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each pretrained layer's weights and biases, if they fit a network of these widths."""
    given = model.pretrained or {"coefs": [], "intercepts": [], "columns": []}
    shapes = [coef.shape for coef in given["coefs"]]
    if shapes != list(pairwise(widths[:-1]))[: len(shapes)]:
        raise ValueError(
            f"The pretrained layers have shapes {shapes}, which do not fit X's {widths[0]} "
            f"columns and hidden_layer_sizes={model.hidden_layer_sizes}."
        )
    names = list(getattr(model, "feature_names_in_", ()))
    if names and given["columns"] not in ([], names):
        raise ValueError(
            f"X has the columns {names}; the layers were trained on {given['columns']}."
        )
    if model.freeze > len(shapes):
        raise ValueError(
            f"freeze={model.freeze}, but {len(shapes)} layers are pretrained. Use transfer."
        )
    return list(zip(given["coefs"], given["intercepts"], strict=True))
