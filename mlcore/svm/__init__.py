"""Support vector machines: kernel ones on one dual solver, and linear ones for large data."""

from mlcore._redirect import missing_attribute
from mlcore.svm._linear import LinearSVC, LinearSVR
from mlcore.svm._svc import SVC
from mlcore.svm._svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR"]
__getattr__ = missing_attribute(__name__)
