"""Any table as a few bins in each column, to look for shifts and for slices."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from mlcore._core.columns import Columns
from mlcore._core.rows import count_rows
from mlcore.table import TableEncoder
from mlcore.table._reading import expecting_new_categories

_QUANTILES = np.arange(1, 10) / 10
_MOST_LEVELS = 30
_SPARSE_COLUMNS = 200  # the most filled ones, that stand for a sparse matrix


class Binned(NamedTuple):
    """A column's bin for each row. The last bin is for gaps, and the one before may be empty."""

    name: Any
    bins: np.ndarray
    labels: list[str]  # each category, or each upper edge but the last
    ordered: bool

    @property
    def n_bins(self) -> int:
        """The number of bins, with the gaps'."""
        return len(self.labels) + 2


def dense_view(X: Any, like: Any) -> Any:
    """Return X as a table: of a sparse matrix, the columns that are most filled in ``like``."""
    if not sp.issparse(X):
        return X
    counts = np.bincount(sp.csr_array(like).indices, minlength=X.shape[1])
    columns = np.sort(np.argsort(-counts, kind="stable")[:_SPARSE_COLUMNS])
    return dict(zip(columns.tolist(), X.tocsr()[:, columns].toarray().T, strict=True))


def is_table(X: Any) -> bool:
    """Say whether X has columns, as texts and images have not."""
    return (
        len(X.shape) == 2
        if hasattr(X, "shape")
        else not isinstance(X[0], str)
        and (isinstance(X[0], dict) or len(set(map(np.shape, X))) == np.ndim(X[0]) == 1)
    )


def table_encoder(X: Any) -> TableEncoder:
    """Return an encoder that counts as categories the columns which it would refuse."""
    table, refused = Columns(X), []
    for j in range(table.width):
        if (column := table[j]).places is not None:
            try:
                TableEncoder()._study(j, j, column, None)
            except ValueError:
                refused.append(j)
    return TableEncoder(categorical=refused)


def bin_columns(*tables: Any) -> list[Binned]:
    """Bin by the first table's deciles and categories; the rows are those of all, in order."""
    if not is_table(tables[0]):
        return []
    n_rows, tables = count_rows(tables[0]), tuple(dense_view(X, tables[0]) for X in tables)
    encoder = table_encoder(tables[0]).set_params(
        encoding="codes", scale=False, impute=False, max_levels=_MOST_LEVELS
    )
    encoder.fit(tables[0])
    # Here a new category is a finding, and goes with the rare ones.
    encoder._fields = [field._replace(rare=field.n_levels) for field in encoder._fields]
    del encoder._reader
    with expecting_new_categories():
        matrix = np.vstack([encoder._reader.read(X) for X in tables])
    return [
        _binned(field, values, n_rows)
        for field, values in zip(encoder._fields, matrix.T, strict=False)
        if field.kind != "empty"
    ]


def _binned(field: Any, values: np.ndarray, n_first: int) -> Binned:
    known, ordered = values == values, field.kind not in ("category", "boolean")
    if ordered:
        first = values[:n_first][known[:n_first]]
        edges = np.unique(np.quantile(first, _QUANTILES, method="lower"))
        labels, values = [_edge(edge, field.kind) for edge in edges], edges.searchsorted(values)
    elif field.kind == "boolean":
        labels = ["False", "True"]
    else:
        labels = list(map(repr, field.categories[: field.n_levels]))
    return Binned(
        field.name, np.where(known, values, len(labels) + 1).astype(np.uint8), labels, ordered
    )


def _edge(edge: float, kind: str) -> str:
    if kind.endswith("date"):
        return str(np.datetime64(int(edge), "s")).removesuffix("T00:00:00")
    return f"{edge:.4g}" if abs(edge) < 1e4 else f"{edge:.15g}" if edge % 1 == 0 else f"{edge:.10g}"
