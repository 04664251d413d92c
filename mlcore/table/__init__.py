"""From a raw table, with text, dates and gaps, to a model."""

from mlcore.table._encoder import TableEncoder
from mlcore.table._reading import NewCategoryWarning
from mlcore.table._tabular import Tabular, tabular

__all__ = ["NewCategoryWarning", "TableEncoder", "Tabular", "tabular"]
