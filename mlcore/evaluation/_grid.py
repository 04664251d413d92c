"""Score every candidate setting on every fold, sharing fits along one parameter where possible."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mlcore.evaluation._paths import Path, path_for
from mlcore.evaluation._scores import Scoring
from mlcore.evaluation._tasks import Data, Folds, fitted, run


class Family(NamedTuple):
    """Candidates that differ in one parameter alone, whose ``values`` are distinct and rising."""

    model: Any
    members: list[int]
    name: str = ""
    values: list[Any] = []
    places: list[int] = [0]  # of each member's value
    path: Path | None = None


def listed(name: str, values: Any) -> list[Any]:
    """Return a parameter's candidate values as a list of plain ones."""
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
        raise ValueError(f"The values of {name!r} must be a list of candidates, not {values!r}.")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def as_objects(values: list[Any]) -> np.ndarray:
    """Return a column of a table, in which tuples and None stay whole."""
    plain_numbers = all(type(value) in (int, float) for value in values)
    return np.array(values) if plain_numbers else np.fromiter(values, object, len(values))


def _families(model: Any, candidates: list[dict[str, Any]], y: Any) -> list[Family]:
    def configured(parameters: dict[str, Any]) -> Any:
        return clone(model).set_params(**clone(parameters, safe=False))

    families, left = [], dict(enumerate(candidates))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        groups: dict[Any, list[int]] = {}
        for at, candidate in left.items():
            if name in candidate:
                rest = tuple((key, id(value)) for key, value in candidate.items() if key != name)
                groups.setdefault(rest, []).append(at)
        for members in (members for members in groups.values() if len(members) > 1):
            base, given = configured(left[members[0]]), [left[at][name] for at in members]
            if path := path_for(base, name, given, y):
                values = sorted(set(given))
                places = list(map(values.index, given))
                families.append(Family(base, members, name, values, places, path))
                left = {at: candidate for at, candidate in left.items() if at not in members}
    return families + [Family(configured(candidate), [at]) for at, candidate in left.items()]


def _score_family(
    family: Family, data: Data, fold: tuple[np.ndarray, ...], scorer: Scoring, on_training: bool
) -> tuple[np.ndarray, Exception | None]:
    """Return each member's test score and perhaps its training score, and the first failure."""
    train, test = data.parts(family.model, *fold)
    parts, failure = [test, train][: 1 + on_training], None
    scores = np.full((max(1, len(family.values)), len(parts)), np.nan)
    if family.path:
        try:
            answers = family.path(family.model, family.values, train)
            for column, part in zip(scores.T, parts, strict=True):
                score = scorer.on(part)
                column[:] = [score(*answer) for answer in answers(part.X)]
            return scores[family.places], None
        except ValueError:  # one value, such as too large a k, must not fail the others
            pass
    for row, value in zip(scores, family.values or [None], strict=True):
        try:
            model = clone(family.model).set_params(**{family.name: value} if family.path else {})
            model = fitted(model, train)
            row[:] = [scorer.on(part)(model) for part in parts]
        except (ValueError, ArithmeticError) as error:
            failure = failure or error
    return scores[family.places], failure


def score_grid(
    model: Any,
    candidates: list[dict[str, Any]],
    data: Data,
    folds: Folds,
    scorer: Scoring,
    n_jobs: Any,
    verbose: Any,
    on_training: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Return scores by fold, candidate and part (test, then training), and notes on failures."""
    families = _families(model, candidates, data.y)
    tasks = [(f, data, fold, scorer, on_training) for fold in folds.pairs for f in families]
    scores, failure = np.empty((len(folds), len(candidates), 1 + on_training)), None
    for at, (found, error) in enumerate(run(_score_family, tasks, n_jobs, verbose)):
        scores[at // len(families), families[at % len(families)].members] = found
        failure = failure or error
    failed = ~np.isfinite(scores).all(axis=(0, 2))
    cause = f"The first failure: {failure}" if failure else "A fold may be too small to score."
    if failed.all():
        raise ValueError(f"{scorer.name} is NaN for every candidate. {cause}") from failure
    scores[:, failed] = np.nan
    return scores, [f"{failed.sum()} of the candidates score NaN. {cause}"] * bool(failed.any())
