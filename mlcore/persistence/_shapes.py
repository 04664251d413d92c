"""Check arrays against patterns such as ``"f4 f8[k, d] | None"``.

A letter stands for the same size wherever it occurs in one model. A small letter is at least 1; a
capital may be 0; ``_`` is any size from 1 up. ``csr`` admits a sparse matrix as well.
"""

import re
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

_PATTERN = re.compile(r"(.*)\[(.*)\]")
_FAMILIES = {
    "float": ("f4", "f8"),
    "real": ("f4", "f8", "i4", "i8", "u2"),
}


class Shapes:
    """The sizes that one model's arrays have shown so far."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.sizes: dict[str, int] = {}

    def require(self, holds: Any, problem: str) -> None:
        """Raise unless the condition holds."""
        if not holds:
            raise ValueError(f"In {type(self.model).__name__}, {problem}.")

    def attributes(self, **patterns: str) -> None:
        """Check the model's attributes, by name."""
        for name, pattern in patterns.items():
            self.array(name, vars(self.model).get(name), pattern)

    def count(self, name: str, letter: str) -> None:
        """Check that an attribute is a whole number, and the size that the letter stands for."""
        value = vars(self.model).get(name)
        fits = isinstance(value, int | np.integer) and self._binds([letter], [int(value)])
        self.require(fits, f"{name} is {value!r:.40}, which does not fit {self.sizes}")

    def each(self, name: str, pattern: str, length: int) -> None:
        """Check an attribute that is a list of arrays."""
        arrays = vars(self.model).get(name)
        self.require(type(arrays) is list and len(arrays) == length, f"{name} needs {length} parts")
        for array in arrays or ():
            self.array(name, array, pattern)

    def array(self, name: str, value: Any, pattern: str) -> None:
        """Check one value against a pattern's alternatives."""
        if not any(self._matches(value, option.strip()) for option in pattern.split("|")):
            found = f"{value.dtype}{list(value.shape)}" if hasattr(value, "dtype") else type(value)
            self.require(False, f"{name} is {found}, and not {pattern} with {self.sizes}")

    def finite(self, *names: str) -> None:
        """Check that attributes hold no NaN or infinity."""
        for name in names:
            value = vars(self.model)[name]
            values = 0 if value is None else value.data if sp.issparse(value) else value
            self.require(np.isfinite(values).all(), f"{name} is not finite")

    def within(self, name: str, values: np.ndarray, low: Any, stop: Any) -> None:
        """Check that indices are in range."""
        self.require(((low <= values) & (values < stop)).all(), f"{name} is out of range")

    def _matches(self, value: Any, option: str) -> bool:
        if not (parts := _PATTERN.fullmatch(option)):
            return value is None if option == "None" else isinstance(value, Real)
        words, letters = parts[1].split(), parts[2].replace(",", " ").split()
        if not (isinstance(value, np.ndarray) or ("csr" in words and sp.issparse(value))):
            return False
        dtypes = [dtype for word in words for dtype in _FAMILIES.get(word, (word,))]
        typed = "any" in words or value.dtype.str[1:] in dtypes
        return typed and len(letters) == value.ndim and self._binds(letters, value.shape)

    def _binds(self, letters: list[str], shape: Any) -> bool:
        sizes = dict(self.sizes)
        for letter, size in zip(letters, shape, strict=True):
            expected = int(letter) if letter.isdigit() else sizes.setdefault(letter, size)
            if size < (not letter.isupper()) or (size != expected and letter != "_"):
                return False
        sizes.pop("_", None)
        self.sizes = sizes
        return True
