"""Draw the wide race's results: ``python -m studies.chart RESULTS PICTURE``."""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from .wide import CALLS, outcomes

TITLES = {"fit": "fit", "batch": "predict a batch", "row": "predict one row"}


def draw(results: Path, picture: Path) -> None:
    found = list(outcomes(json.loads(results.read_text())))
    names = list(dict.fromkeys(outcome.estimator for outcome in found))
    figure, axes = pyplot.subplots(1, 3, figsize=(10, 8.5), sharey=True, layout="constrained")
    for ax, call in zip(axes, CALLS, strict=True):
        chosen = [outcome for outcome in found if outcome.call == call]
        ratios = np.array([outcome.ratio for outcome in chosen])
        colours = np.select([ratios < 1, ratios < 2], ["tab:red", "tab:orange"], "tab:blue")
        ax.scatter(ratios, [names.index(o.estimator) for o in chosen], 14, colours, alpha=0.75)
        ax.set(xscale="log", title=TITLES[call], ylim=(len(names), -1))
        ax.set_yticks(range(len(names)), names, fontsize=8)
        ax.xaxis.set_major_formatter("{x:g}x")
        ax.axvline(1, color="black", linewidth=0.8)
        ax.axvline(2, color="grey", linewidth=0.8, linestyle=":")
        ax.grid(axis="y", alpha=0.25)
    figure.supxlabel(
        "The fastest rival's time over mlcore's: a dot for each size and form of data. "
        "Red is a loss; orange is under 2x.",
        fontsize=10,
    )
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    draw(*map(Path, sys.argv[1:]))
