"""``random_state`` becomes one seed, from which kernels and NumPy draw their own streams."""

import numpy as np

from mlcore._core.parameters import NONE, instance_of, integer

RandomState = int | np.random.RandomState | np.random.Generator | None

RANDOM_STATE = (
    NONE
    | integer(0)
    | instance_of((np.random.RandomState, np.random.Generator), "a NumPy RandomState or Generator")
)


def seed_of(random_state: RandomState) -> int:
    """Return a seed below 2**63. None takes fresh entropy, and a generator is advanced."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.uint64))
    return int(np.random.default_rng(random_state).integers(2**63))


def legacy_generator(random_state: RandomState) -> np.random.RandomState | np.random.Generator:
    """Return a generator whose draws for a seed are the ones that scikit-learn makes."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return random_state
    return np.random.RandomState(random_state)


def generator_of(random_state: RandomState) -> np.random.Generator:
    """Return a new generator, seeded by ``random_state``."""
    return np.random.default_rng(seed_of(random_state))
