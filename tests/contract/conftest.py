import warnings

import pytest

from mlcore._core.selection import GridEdgeWarning


@pytest.fixture(autouse=True)
def allow_choices_at_the_edge():
    """These tests' tables are arbitrary, so the best candidate may be anywhere on a grid."""
    warnings.simplefilter("ignore", GridEdgeWarning)
