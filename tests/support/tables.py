import numpy as np
import pandas as pd


def credit(n_rows, seed=0):
    """A table of every kind of column, with gaps, and labels that depend on several."""
    rng = np.random.default_rng(seed)
    job, debt = rng.integers(0, 4, n_rows), rng.normal(size=n_rows)
    frame = pd.DataFrame(
        {
            "debt": debt,
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10, 0.5, n_rows)),
            "children": rng.integers(0, 4, n_rows),
            "job": np.array(["cook", "vet", "clerk", np.nan], object)[job],
            "owner": rng.random(n_rows) < 0.5,
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        }
    )
    risk = 2 * debt + 3 * (job == 1) - 1 + rng.logistic(size=n_rows)
    return frame, np.where(risk > 0, "bad", "good")
