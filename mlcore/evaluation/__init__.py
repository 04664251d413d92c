"""Say which model is better, and why it fails. Any scikit-learn-style estimator will do."""

from mlcore.evaluation._bias_variance import bias_variance
from mlcore.evaluation._compare import compare
from mlcore.evaluation._curves import score_by_parameter, score_by_size
from mlcore.evaluation._diagnose import diagnose
from mlcore.evaluation._error_analysis import error_analysis
from mlcore.evaluation._evaluate import evaluate
from mlcore.evaluation._gaps import diagnose_errors
from mlcore.evaluation._split import split
from mlcore.evaluation._tune import tune

__all__ = [
    "bias_variance",
    "compare",
    "diagnose",
    "diagnose_errors",
    "error_analysis",
    "evaluate",
    "score_by_parameter",
    "score_by_size",
    "split",
    "tune",
]
