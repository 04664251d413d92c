"""The gaps between error rates, what each means, and what to try."""

from typing import Any, NamedTuple

import numpy as np

from mlcore._core.parameters import NONE, Rule, number
from mlcore._core.tables import Table
from mlcore.evaluation._report import Report, draw_intervals

_ADVICE = {
    "bias": "it errs on its own training rows. Try a more flexible model, less regularisation, "
    "longer training or better features; more rows will not help.",
    "variance": "it does worse on unseen rows of the same kind. Try more rows, more "
    "regularisation, fewer features or an ensemble.",
    "mismatch": "the dev rows are unlike the training rows. Gather training rows that are like "
    "them, or mend or drop the columns that shifted.",
    "dev overfit": "it does worse on the test rows than on the dev rows. Get a larger or a fresh "
    "dev set, and make fewer choices by it.",
}
_RATE = Rule(number(0, 1, "[]").accepts, "a rate from 0 to 1, such as 0.15 for 15%")


class Gap(NamedTuple):
    """A difference of errors, and half the width of its interval."""

    size: float
    radius: float = 0.0

    def status(self, tolerance: float) -> str:
        """Decide between no gap and one of twice the tolerance, if the interval can."""
        if round(self.size - tolerance, 12) > 0:
            return "found" if self.size > self.radius else "inconclusive"
        return "ruled out" if self.size + self.radius <= 2 * tolerance + 1e-12 else "inconclusive"


class Diagnosis(Report):
    """A gap for each possible problem, with its interval and its status.

    Attributes
    ----------
    problems : set
        Those that were found, of "bias", "variance", "mismatch" and "dev overfit".
    inconclusive : set
        Those that the data can neither show nor rule out.
    verdict : str
        The problems in words; or else "inconclusive" or "no problem found".
    advice : list of str
        What to try, for the largest gap first.
    errors : dict
        The error rates that the gaps lie between.
    shifted : list
        The columns whose distribution differs between the training and the dev rows.
    """

    def __init__(
        self,
        errors: dict[str, float],
        gaps: dict[str, Gap],
        statuses: dict[str, str],
        tolerance: float,
        remarks: list[str],
    ) -> None:
        self.errors, self._tolerance = errors, tolerance
        self.shifted: list[Any] = []
        self.problems = {name for name in gaps if statuses[name] == "found"}
        self.inconclusive = {name for name in gaps if statuses[name] == "inconclusive"}
        ranked = sorted(self.problems, key=lambda name: (-gaps[name].size, name))
        self.verdict = ", ".join(ranked) or (
            "inconclusive" if self.inconclusive else "no problem found"
        )
        self.advice = [f"{name.capitalize()}: {_ADVICE[name]}" for name in ranked]
        sizes, radii = np.array(list(gaps.values())).T
        columns = {"problem": list(gaps), "gap": sizes, "low": sizes - radii, "high": sizes + radii}
        super().__init__(
            "Diagnosis",
            columns | {"status": [statuses[name] for name in gaps]},
            [f"Verdict: {self.verdict}.", *self.advice, *remarks],
            [Table("Errors", {"on": list(errors), "error": list(errors.values())}, digits=4)],
        )

    def _draw(self, ax: Any) -> None:
        labels = map("{} ({})".format, self["problem"], self["status"], strict=True)
        found = self["status"] == "found"
        draw_intervals(ax, list(labels), self["gap"], self["high"] - self["gap"], found)
        ax.axvspan(
            0, self._tolerance, color="tab:green", alpha=0.15, linewidth=0, label="tolerance"
        )
        ax.set_xlabel(
            "gap between errors, with its 95% interval"
            if np.nansum(self["high"] - self["low"])
            else "gap between errors"
        )
        ax.legend()


def diagnose_errors(
    train: float,
    dev: float,
    human: float = 0.0,
    tolerance: float = 0.02,
    *,
    train_dev: float | None = None,
    test: float | None = None,
) -> Diagnosis:
    """Diagnose from bare error rates. A gap above ``tolerance`` is a problem.

    Bias is ``train - human`` and variance ``dev - train``. With ``train_dev``, the error on unseen
    rows like the training rows, the second gap splits into variance and mismatch.

    Examples
    --------
    >>> from mlcore.evaluation import diagnose_errors
    >>> diagnose_errors(train=0.01, dev=0.11).problems
    {'variance'}
    >>> diagnose_errors(train=0.15, dev=0.16, human=0.14).verdict
    'no problem found'
    """
    given = {"human": human, "train": train, "train_dev": train_dev, "dev": dev, "test": test}
    for name, rate in (given | {"tolerance": tolerance}).items():
        (_RATE | NONE if name in ("train_dev", "test") else _RATE).check(
            "diagnose_errors", name, rate
        )
    errors = {name: float(rate) for name, rate in given.items() if rate is not None}
    names = ["bias", "variance"] + ["mismatch"] * (train_dev is not None) + ["dev overfit"]
    gaps = dict(zip(names, map(Gap, np.diff(list(errors.values())).tolist()), strict=False))
    statuses = {name: gap.status(tolerance) for name, gap in gaps.items()}
    return Diagnosis(errors, gaps, statuses, tolerance, [])
