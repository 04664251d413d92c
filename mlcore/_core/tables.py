"""A table of results that prints, renders in a notebook, and becomes a frame."""

import html
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).splitlines())


class Table:
    """Named columns of equal length, of which the first labels the rows. ``table[name]`` is one."""

    def __init__(self, title: str, columns: dict[str, ArrayLike]) -> None:
        self.title = title
        self.columns = {name: np.asarray(values) for name, values in columns.items()}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.columns:
            raise KeyError(f"There is no column {name!r}; there are {list(self.columns)}.")
        return self.columns[name]

    def _lines(self) -> list[list[str]]:
        columns = ([name, *map(_cell, values.tolist())] for name, values in self.columns.items())
        return list(map(list, zip(*columns, strict=True)))

    def __repr__(self) -> str:
        lines = self._lines()
        first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
        text = (
            "  ".join([label.ljust(first), *map(str.rjust, rest, others)]) for label, *rest in lines
        )
        return "\n".join([self.title, *text])

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        head, *rows = self._lines()
        body = line(head, "th") + "".join(line(row, "td") for row in rows)
        return f"<table><caption>{html.escape(self.title)}</caption>{body}</table>"

    def to_frame(self) -> Any:
        """Return a pandas frame, indexed by the first column."""
        import pandas as pd

        return pd.DataFrame(self.columns).set_index(next(iter(self.columns)))
