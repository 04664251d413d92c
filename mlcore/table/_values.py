"""Read a cell as a number, a boolean or a time, and find which of these a column holds.

Each reader takes a tidy cell that is no gap, and raises ValueError if it is not of that kind.
"""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from mlcore._core.cells import (
    MOSTLY,
    are_misread_numbers,
    looks_numeric,
    misread_numbers_error,
    tidy,
)
from mlcore._core.columns import Column

# What people and programs write for a gap. Among categories these are categories.
_GAPS = {"?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat"}
_GAPS |= {"null", "none", "missing", "unknown", "\\n"}
_BOOLEANS = {"false": 0.0, "true": 1.0}
_EPOCH = datetime(1970, 1, 1)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_OTHER_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(?:\d\d)?"
    rf"|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[ T,].*)?",
    re.IGNORECASE,
)
_RANGE = re.compile(r"[<>\u2264\u2265]=? ?\d+|\d+ ?\+|\d+ ?[-\u2013] ?\d+")
_SAMPLE = 200  # distinct values that show what a column was meant to hold


def is_gap_word(cell: Any) -> bool:
    """Say whether the cell stands for a gap, in a column that does not hold categories."""
    return isinstance(cell, str) and cell.casefold() in _GAPS


def read_number(cell: Any) -> float:
    """Read a number, a duration or a time of day; the last two in seconds."""
    if isinstance(cell, timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / np.timedelta64(1, "s"))
    if isinstance(cell, str) and "_" not in cell:
        return float(cell.replace("\u2212", "-"))
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(cell)
    if isinstance(cell, time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    raise ValueError


def read_boolean(cell: Any) -> float:
    """Read True or False, as such or as text, or the number 1 or 0."""
    if isinstance(cell, str) and cell.casefold() in _BOOLEANS:
        return _BOOLEANS[cell.casefold()]
    if (number := read_number(cell)) not in (0, 1):
        raise ValueError
    return number


def _moment(cell: Any) -> datetime:
    if isinstance(cell, str) and _ISO_DATE.match(cell):
        return datetime.fromisoformat(cell)
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]").item()
    if not isinstance(cell, date):
        raise ValueError
    return cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)


def read_date(cell: Any) -> float:
    """Read a time without a zone, as seconds since 1970."""
    if (moment := _moment(cell)).tzinfo is not None:
        raise ValueError
    return (moment - _EPOCH).total_seconds()


def read_zoned_date(cell: Any) -> float:
    """Read a time with a zone, as seconds since 1970 in UTC."""
    if (moment := _moment(cell)).tzinfo is None:
        raise ValueError
    return (moment - _EPOCH.replace(tzinfo=UTC)).total_seconds()


READERS: dict[str, Callable[[Any], float]] = {
    "number": read_number,
    "boolean": read_boolean,
    "date": read_date,
    "zoned date": read_zoned_date,
}


def _reads(kind: str, cell: Any) -> bool:
    try:
        READERS[kind](cell)
    except ValueError:
        return False
    return True


def native_kind(column: Column) -> str:
    """Return the kind of a column that has a number or a time for each row."""
    if column.cells.dtype.kind == "M":
        return "zoned date" if column.zoned else "date"
    return "boolean" if column.cells.dtype.kind == "b" else "number"


def native_numbers(cells: np.ndarray) -> np.ndarray:
    """Return such a column's numbers."""
    if cells.dtype.kind == "M":
        cells = cells - np.datetime64(_EPOCH)
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    return np.require(cells, np.float64, ["C", "A"])


def kind_of(column: Column, totals: np.ndarray, label: str) -> str:
    """Return the kind of a column of distinct objects, of which each has a total weight."""
    cells = [
        tidy(cell) if total else None for cell, total in zip(column.cells, totals, strict=True)
    ]
    filled = [i for i, cell in enumerate(cells) if cell is not None and not is_gap_word(cell)]
    if column.declared or not filled:
        return "category" if any(cell is not None for cell in cells) else "empty"
    values = [cells[i] for i in filled]
    for kind in READERS:
        if all(_reads(kind, cell) for cell in values):
            return "boolean" if all(isinstance(c, bool | np.bool_) for c in values) else kind
    common = np.argsort(-totals[filled], kind="stable")[:_SAMPLE]
    _refuse_misread(values, {values[i]: totals[filled[i]] for i in common}, label)
    return "category"


def _refuse_misread(values: list[Any], sample: dict[Any, float], label: str) -> None:
    """Raise if values that no reader takes whole were meant as dates or as numbers."""

    def mostly(test: Callable[[str], Any]) -> bool:
        found = sum(total for cell, total in sample.items() if test(str(cell)))
        return found >= MOSTLY * math.fsum(sample.values())

    if mostly(lambda text: _OTHER_DATE.fullmatch(text[:60])):
        odd = [cell for cell in values if not _reads("date", cell)]
        raise ValueError(
            f"{label} holds dates as text, with values such as {odd[:3]}. Only the order of "
            "2024-01-31 is beyond doubt, and all or none must have a time zone. Have the reader "
            "parse them with their format, or, if they are categories, name it in categorical."
        )
    odd = [cell for cell in values if not _reads("number", cell)]
    are_ranges = all(_RANGE.fullmatch(str(cell)) for cell in odd)  # as in 1, 2 and 3+
    if are_misread_numbers(values) or (mostly(looks_numeric) and not are_ranges):
        raise misread_numbers_error(label, odd, "categorical")
