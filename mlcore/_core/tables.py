"""A table of results that prints, renders in a notebook, and becomes a frame."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np


class Table:
    """Named columns of equal length, of which the first labels the rows. ``table[name]`` is one."""

    def __init__(
        self, title: str, columns: Mapping[str, Any], digits: int = 6, n_shown: int | None = None
    ) -> None:
        self.title, self._digits, self._n_shown = title, digits, n_shown
        self.columns = {name: np.asarray(values) for name, values in columns.items()}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.columns:
            raise KeyError(f"There is no column {name!r}; there are {list(self.columns)}.")
        return self.columns[name]

    def _cell(self, value: Any) -> str:
        if isinstance(value, float):
            return (
                f"{value:.0f}"
                if 10**self._digits <= abs(value) < 1e9
                else f"{value:.{self._digits}g}"
            )
        return " ".join(str(value).splitlines())

    def _caption(self) -> str:
        cut = self._n_shown is not None and len(self) > self._n_shown
        return f"{self.title} (the first {self._n_shown} of {len(self):,})" if cut else self.title

    def _lines(self) -> list[list[str]]:
        columns = (
            list(map(self._cell, [name, *values[: self._n_shown].tolist()]))
            for name, values in self.columns.items()
        )
        return list(map(list, zip(*columns, strict=True)))

    def __repr__(self) -> str:
        lines = self._lines()
        first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
        text = (
            "  ".join([label.ljust(first), *map(str.rjust, rest, others, strict=True)])
            for label, *rest in lines
        )
        return "\n".join([self._caption(), *text])

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        head, *rows = self._lines()
        body = line(head, "th") + "".join(line(row, "td") for row in rows)
        return f"<table><caption>{html.escape(self._caption())}</caption>{body}</table>"

    def to_frame(self) -> Any:
        """Return a pandas frame, indexed by the first column."""
        import pandas as pd

        return pd.DataFrame(self.columns).set_index(next(iter(self.columns)))
