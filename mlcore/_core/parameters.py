"""Rules for parameters. They combine with ``|``, and each can say what it accepts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


@dataclass(frozen=True)
class Rule:
    """A test of a value, and the words for what passes it."""

    accepts: Callable[[Any], bool]
    description: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description}, or {other.description}",
        )

    def check(self, owner: str, name: str, value: object) -> None:
        """Raise unless ``value`` will do for the parameter ``name`` of ``owner``."""
        if not self.accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} cannot be {value!r}: use {self.description}."
            )


def is_integer(value: object) -> bool:
    """Say whether ``value`` is a Python or NumPy integer, and not a bool."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def integer(lowest: int) -> Rule:
    """Accept integers from ``lowest`` up."""
    return Rule(lambda value: is_integer(value) and value >= lowest, f"an integer >= {lowest}")


def number(low: float = -math.inf, high: float = math.inf, ends: str = "()") -> Rule:
    """Accept real numbers in an interval, whose ``ends`` are "()", "[)", "(]" or "[]"."""
    included = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "[]"]
    return Rule(
        lambda value: isinstance(value, Real) and (low < float(value) < high or value in included),
        f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}",
    )


def one_of(*options: str) -> Rule:
    """Accept the given strings."""
    return Rule(
        lambda value: isinstance(value, str) and value in options,
        "one of " + ", ".join(map(repr, options)),
    )


def instance_of(kinds: type | tuple[type, ...], description: str) -> Rule:
    """Accept instances of ``kinds``."""
    return Rule(lambda value: isinstance(value, kinds), description)


NONE = Rule(lambda value: value is None, "None")
BOOLEAN = instance_of((bool, np.bool_), "True or False")
CALLABLE = Rule(callable, "a callable")
DICT = instance_of(dict, "a dict")
ARRAY = Rule(lambda value: hasattr(value, "__len__") and not isinstance(value, str), "an array")
VERBOSE = BOOLEAN | integer(0)
N_JOBS = NONE | Rule(lambda value: is_integer(value) and value != 0, "an integer other than 0")
CV = (
    NONE
    | integer(2)
    | Rule(
        lambda value: (
            not isinstance(value, str) and (hasattr(value, "split") or hasattr(value, "__iter__"))
        ),
        "a splitter or an iterable of (train, test) indices",
    )
)
SCORING = NONE | CALLABLE | instance_of(str, "the name of a scikit-learn scorer")
ESTIMATOR = Rule(
    lambda value: hasattr(value, "fit") and not isinstance(value, type), "an estimator instance"
)
