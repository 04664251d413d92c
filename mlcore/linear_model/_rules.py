"""Parameter rules that several linear models use."""

import numpy as np

from mlcore._core.parameters import Rule, number

NOT_NEGATIVE = number(0, ends="[)")
SHARE = number(0, 1, "[]")


def numbers(each: Rule) -> Rule:
    """Accept a list or array, not empty, of values that pass ``each``."""
    return Rule(
        lambda value: (
            not isinstance(value, str | dict)
            and hasattr(value, "__len__")
            and np.size(value) > 0
            and all(map(each.accepts, np.ravel(value).tolist()))
        ),
        f"a sequence, each {each.description}",
    )
