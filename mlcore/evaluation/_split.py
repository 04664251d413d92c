"""Train, dev and test sets in one call."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlcore._core.parameters import BOOLEAN, integer, is_integer, number, one_of
from mlcore._core.randomness import RandomState, generator_of
from mlcore._core.rows import count_rows, take_rows
from mlcore.evaluation._report import STRONG, Report, label_rows, plain
from mlcore.evaluation._tasks import Data, label_codes

_SIZE = integer(0) | number(0, 1, "[)")
_SHOWN_CLASSES = 10


def spread_order(
    strata: np.ndarray, generator: np.random.Generator, sizes: np.ndarray | None = None
) -> np.ndarray:
    """Return a random order in which every stretch has the strata in their shares of the whole.

    Each stratum's first item comes at the very start.
    """
    shuffled = generator.permutation(len(strata))
    codes, sizes = label_codes(strata)[shuffled], np.ones(len(strata)) if sizes is None else sizes
    by_stratum = np.argsort(codes, kind="stable")
    order, codes = shuffled[by_stratum], codes[by_stratum]
    totals = np.bincount(codes, sizes[order])
    before = sizes[order].cumsum() - sizes[order] - (totals.cumsum() - totals)[codes]
    middles = np.where(before > 0, (before + sizes[order] / 2) / totals[codes], 0)
    return order[np.lexsort((by_stratum, middles))]


class Split(Report):
    """``train``, ``train_dev``, ``dev`` and ``test``, each ``(X, y)`` or None if it has no rows.

    ``rows`` has each part's positions. Unpacking gives the parts that exist, in that order.
    """

    rows: dict[str, np.ndarray]
    train: Any = None
    train_dev: Any = None
    dev: Any = None
    test: Any = None

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return (getattr(self, name) for name in self.rows)

    def _draw(self, ax: Any) -> None:
        heights, left = label_rows(ax, self["part"]), np.zeros(len(self))
        classes = [name for name in self.columns if name.startswith("share of ")]
        for name in classes:
            ax.barh(heights, self[name] * self["rows"], left=left, label=plain(f"class {name[9:]}"))
            left = left + self[name] * self["rows"]
        if classes:
            ax.legend()
        else:
            ax.barh(heights, self["rows"], color=STRONG)
        ax.set_xlabel("rows")


def _strata(y: Any, stratify: Any, n_rows: int) -> np.ndarray | None:
    if not isinstance(stratify, str | bool | np.bool_):
        return Data.of(np.empty(n_rows), stratify).y
    (BOOLEAN | one_of("auto")).check("split", "stratify", stratify)
    if y is None or y.ndim != 1:
        if stratify is True:
            raise ValueError("stratify=True needs one column of labels as y.")
        return None
    measured = y.dtype.kind == "f" and (y != np.floor(y)).any()
    if stratify == "auto":
        stratify = not measured and 2 * (label_codes(y).max() + 1) <= n_rows
    return y if stratify else None


def split(
    X: Any,
    y: Any = None,
    *,
    dev: float = 0.15,
    test: float = 0.15,
    train_dev: float = 0,
    stratify: Any = "auto",
    groups: Any = None,
    shuffle: bool = True,
    random_state: RandomState = 0,
) -> Split:
    """Split rows into a training set, a dev set to choose by, and a test set to report.

    Parameters
    ----------
    dev, test, train_dev : float or int
        Shares or numbers of the rows; the rest are for training. A train-dev part is more data
        like the training rows, that is not trained on.
    stratify : "auto", bool or array
        Whether each part keeps the classes' shares; or the strata. "auto" does if y is labels.
    groups : array, optional
        Rows of one group stay in one part, so the sizes are only near those asked for.
    shuffle : bool
        If False, the parts are consecutive, with the test rows last: for rows in order of time.

    Examples
    --------
    >>> from mlcore.evaluation import split
    >>> train, dev, test = split([[x] for x in range(20)], list("ab" * 10), dev=0.2, test=2)
    >>> sorted(dev[1])
    ['a', 'a', 'b', 'b']
    """
    n_rows, generator = count_rows(X), generator_of(random_state)
    counts = {}
    for name, size in {"train_dev": train_dev, "dev": dev, "test": test}.items():
        _SIZE.check("split", name, size)
        if size:
            counts[name] = int(size) if is_integer(size) else max(1, round(size * n_rows))
    counts = {"train": n_rows - sum(counts.values())} | counts
    strata = _strata(Data.of(X, y, groups=groups).y, stratify, n_rows)
    codes = np.zeros(n_rows, np.intp) if strata is None else label_codes(strata)
    units = np.arange(n_rows) if groups is None else label_codes(np.asarray(groups), "groups")
    sizes, member = np.bincount(units), np.unique(units, return_index=True)[1]
    order = spread_order(codes[member], generator, sizes) if shuffle else member.argsort()
    if counts["train"] < 1 or len(order) < len(counts):
        raise ValueError(
            f"{n_rows} rows in {len(order)} groups cannot fill the parts {counts}. Ask for less."
        )
    ends = (sizes[order].cumsum() - sizes[order] / 2).searchsorted(np.cumsum([*counts.values()]))
    for at in range(len(ends)):  # every part gets a group, however large they are
        least = ends[at - 1] + 1 if at else 1
        ends[at] = min(max(ends[at], least), len(order) - (len(ends) - 1 - at))
    part_of = ends.searchsorted(order.argsort(), "right")[units]
    rows = {name: np.flatnonzero(part_of == at) for at, name in enumerate(counts)}
    rows = {name: generator.permutation(part) if shuffle else part for name, part in rows.items()}
    columns: dict[str, Any] = {"part": list(rows), "rows": list(map(len, rows.values()))}
    if strata is not None and codes.max() < _SHOWN_CLASSES:
        for code, label in enumerate(np.unique(strata)):
            columns[f"share of {label}"] = [np.mean(codes[part] == code) for part in rows.values()]
    found = Split(f"{n_rows:,} rows", columns)
    found.rows = rows
    for name, part in rows.items():
        setattr(found, name, (take_rows(X, part), take_rows(y, part)))
    return found
