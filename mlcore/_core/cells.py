"""What one cell of a table means, however it was typed."""

import re
import unicodedata
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

# A text column with this share of numbers is a numeric column that was read wrongly.
MOSTLY = 0.8
# Fewer distinct numbers than this may be labels, as in "36 months" and "60 months".
_MANY_NUMBERS = 12
_MONEY = "[$\u20ac\xa3\xa5\u20b9]"
#: A number with the marks that locales and spreadsheets put in and around one.
DRESSED_NUMBER = re.compile(
    rf"(?:[-+\u2212('=\"\s]|{_MONEY})*"
    rf"[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?(?:[-%)\"\s]|{_MONEY})*"
)
_WITH_UNIT = re.compile(rf"(?:[A-Z]{{3}}\s)?{DRESSED_NUMBER.pattern}[^\d\s]{{0,8}}")
_LONGEST_NUMBER = 40  # characters; it also bounds the patterns' backtracking


def tidy(cell: Any) -> Any:
    """Return None for every kind of gap, text without its outer spaces, and the rest as it is."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.rstrip("\0").strip()) or None
    same = cell == cell  # NaN and NaT are not, and pandas' NA answers with itself
    return cell if isinstance(same, bool | np.bool_) and same else None


def loose(cell: Any) -> str:
    """Return what is left of a value without case, width, outer spaces or a final dot."""
    if isinstance(cell, Real) and not isinstance(cell, bool) and float(cell).is_integer():
        return str(int(cell))  # type: ignore[call-overload]
    text = unicodedata.normalize("NFKC", str(cell)).casefold().strip("\ufeff").strip()
    return text.removesuffix(".")


def by_loose_spelling(values: Iterable[Any]) -> dict[str, list[int]]:
    """Return the positions of the values that share each loose spelling."""
    positions: dict[str, list[int]] = {}
    for position, value in enumerate(values):
        positions.setdefault(loose(value), []).append(position)
    return positions


def looks_numeric(text: str, pattern: re.Pattern[str] = DRESSED_NUMBER) -> bool:
    """Say whether a person would read the text as a number."""
    return len(text) <= _LONGEST_NUMBER and pattern.fullmatch(text) is not None


def are_misread_numbers(distinct: list[Any]) -> bool:
    """Say whether the values are mostly numbers, perhaps with units, and too many for labels."""
    sample = distinct[:: 1 + len(distinct) // 1000]
    n_numbers = sum(looks_numeric(str(cell), _WITH_UNIT) for cell in sample)
    return n_numbers >= max(_MANY_NUMBERS, MOSTLY * len(sample))


def misread_numbers_error(label: str, examples: list[Any], parameter: str) -> ValueError:
    """Return the error for a column of numbers that cannot be read as they are written."""
    return ValueError(
        f"{label} holds numbers as text, with values such as {examples[:3]}. Convert it to numbers "
        "(a CSV reader may need na_values, decimal or thousands), or, if they are categories, give "
        f"it a categorical dtype or name it in {parameter}."
    )
