"""Reading a data frame's columns, without importing its library."""

from typing import Any

import numpy as np


def column_names(table: Any) -> list[Any] | None:
    """Return the column names of a pandas or polars frame, and None for anything else."""
    if not (hasattr(table, "columns") and hasattr(table, "to_numpy")):
        return None
    columns = table.columns
    return columns if isinstance(columns, list) else columns.tolist()


def frame_values(frame: Any) -> np.ndarray:
    """Return a frame's cells; the dtype is ``object`` unless all columns hold plain numbers."""
    return frame.to_numpy()
