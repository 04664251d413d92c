"""Raw tables: encoding a large frame, and one dict to probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import datasets
from ..workload import Workload, member

MODELS = {
    "logistic": "linear_model.LogisticRegression",
    "forest": "ensemble.RandomForestClassifier",
    "booster": "ensemble.HistGradientBoostingClassifier",
}


def column_transformer(frame: Any) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    texts = [name for name in frame.columns if name.startswith("text")]
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((one_hot, texts), remainder=numbers)


def one_row(path: str, library: str, frame: Any, y: np.ndarray) -> Callable[[], Any]:
    """scikit-learn is given its row as a ready frame."""
    from sklearn.pipeline import make_pipeline

    import mlcore

    model = member(library, path)(random_state=0)
    if library == "mlcore":
        row = frame[:1].to_dict("records")[0]
        return partial(mlcore.tabular(model).fit(frame, y).predict_proba, row)
    pipeline = make_pipeline(column_transformer(frame), model)
    return partial(pipeline.fit(frame, y).predict_proba, frame[:1])


def encoding(call: str, form: str, library: str, frame: Any, _: np.ndarray) -> Callable[[], Any]:
    from mlcore.table import TableEncoder

    encoder = TableEncoder() if library == "mlcore" else column_transformer(frame)
    if form == "polars":
        import polars

        frame = polars.from_pandas(frame)
    return partial(getattr(encoder.fit(frame), call), frame)


def both(contender: Callable[..., Any], *settings: str) -> dict[str, Any]:
    return {library: partial(contender, *settings, library) for library in ("mlcore", "sklearn")}


ROWS = [
    *(
        Workload(
            f"table-one-dict-{name}",
            partial(datasets.mixed_frame, 20_000),
            both(one_row, path),
            "probability",
            lambda shares, *_: shares[0, 1],
            target=50,
        )
        for name, path in MODELS.items()
    ),
    *(
        Workload(
            f"table-{call}-{form}-{n_rows}",
            partial(datasets.mixed_frame, n_rows),
            both(encoding, call, form),
            "columns",
            lambda matrix, *_: matrix.shape[1],
        )
        for call in ("fit_transform", "transform")
        for form, n_rows in (("pandas", 500_000), ("polars", 500_000), ("pandas", 1000))
    ),
]
