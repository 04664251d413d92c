"""A result: a table, what it means in words, and a plot."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlcore._core.tables import Table

_LABEL_WIDTH, _LONGEST_LABEL = 42, 160  # characters
_SIZE, _LINE, _MARGINS = (7.5, 4), 0.19, 1.0  # inches
_TICK_ROOM = 60  # characters that fit side by side under a plot
STRONG, FAINT = "tab:blue", "darkgrey"


class Report(Table):
    """A table with ``notes`` that read it, and perhaps further tables."""

    def __init__(
        self,
        title: str,
        columns: dict[str, Any],
        notes: Sequence[str] = (),
        details: Sequence[Table] = (),
    ) -> None:
        super().__init__(title, columns, digits=4)
        self.notes, self._details = list(notes), [table for table in details if len(table)]

    def __repr__(self) -> str:
        tables = [super().__repr__(), *map(repr, self._details)]
        return "\n\n".join([*tables, "\n".join(self.notes)]).rstrip()

    def _repr_html_(self) -> str:
        tables = [super()._repr_html_(), *(table._repr_html_() for table in self._details)]
        return "".join([*tables, *(f"<p>{html.escape(note)}</p>" for note in self.notes)])

    def plot(self, ax: Any = None) -> Any:
        """Draw the result on Matplotlib axes, new ones by default, and return them."""
        if own := ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=_SIZE, layout="constrained")[1]
        self._draw(ax)
        if own:  # rows are evenly spaced, so the label with most lines decides the height
            lines = [label.get_text().count("\n") + 1.4 for label in ax.get_yticklabels()]
            needed = _MARGINS + _LINE * len(lines) * max(lines, default=0)
            ax.figure.set_figheight(max(_SIZE[1], needed))
        ax.set_title(plain(self.title, 70), fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError


def shortened(value: Any, longest: int) -> str:
    """Return a value as one line. A long one loses its middle, as like names differ at the ends."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def plain(value: Any, longest: int = 45, width: int | None = None) -> str:
    """Return a label, in lines of ``width``, that Matplotlib does not take for mathematics."""
    return textwrap.fill(shortened(value, longest), width or longest).replace("$", r"\$")


def label_rows(ax: Any, labels: Any) -> np.ndarray:
    """Put a label at each height, the first on top, and return the heights."""
    heights = np.arange(len(labels))
    ax.set_yticks(heights, [plain(label, _LONGEST_LABEL, _LABEL_WIDTH) for label in labels])
    ax.set_ylim(max(1, len(labels)) - 0.5, -0.5)
    return heights


def draw_intervals(
    ax: Any, labels: Any, centres: ArrayLike, radii: ArrayLike, strong: ArrayLike
) -> None:
    """Draw a point with a bar for each label; the ``strong`` ones stand out."""
    parts = np.broadcast_arrays(label_rows(ax, labels), centres, radii, strong)
    for height, centre, radius, marked in zip(*parts, strict=True):
        ax.errorbar(centre, height, xerr=radius, fmt="o", capsize=3, c=STRONG if marked else FAINT)


def draw_band(ax: Any, values: list[Any], means: Any, errors: Any, label: str) -> np.ndarray:
    """Draw a line within one standard error, over numbers or anything else; return its places."""
    places = np.arange(len(values), dtype=float)
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        places = np.array(values, float)
    if np.isfinite(places).all() and places.tolist() == values:
        ax.set_xscale("log" if 0 < 100 * places.min() <= places.max() else "linear")
    else:
        places = np.arange(len(values), dtype=float)
        labels = [plain(value) for value in values]
        crowded = len(labels) * max(map(len, labels)) > _TICK_ROOM
        slant = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(places, labels, **slant)
    order = places.argsort()
    [line] = ax.plot(places[order], means[order], "o-", markersize=3, label=label)
    band = (means - errors)[order], (means + errors)[order]
    ax.fill_between(places[order], *band, color=line.get_color(), alpha=0.2, linewidth=0)
    return places
