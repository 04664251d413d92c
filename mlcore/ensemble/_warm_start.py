"""Keeping the meaning of columns and classes while a warm start adds trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_MEANINGS = ("n_features_in_", "feature_names_in_", "categories_", "n_outputs_", "classes_")


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b, strict=True))
    return type(a) is type(b) and np.array_equal(a, b)


@contextmanager
def keeping_columns(model: Any, warm: bool) -> Iterator[None]:
    """If ``warm``, refuse data that the kept trees would read differently."""
    before = {name: getattr(model, name, None) for name in _MEANINGS}
    yield
    for name, earlier in before.items():
        if warm and not _same(earlier, now := getattr(model, name, None)):
            raise ValueError(
                f"warm_start keeps trees that were fitted with {name} = {earlier}, but these data "
                f"give {now}. Pass data like the first, or set warm_start=False."
            )
