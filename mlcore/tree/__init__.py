"""Decision trees with exact splits, and ways to look at them."""

from mlcore._redirect import missing_attribute
from mlcore.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor
from mlcore.tree._plot import plot_tree
from mlcore.tree._text import export_text

__all__ = ["DecisionTreeClassifier", "DecisionTreeRegressor", "export_text", "plot_tree"]
__getattr__ = missing_attribute(__name__)
