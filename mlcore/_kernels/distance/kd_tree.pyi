import numpy as np

from mlcore._kernels.distance.scan import FramedIndex

class KDTree(FramedIndex):
    def full_cycles(self) -> float: ...
    def leaf_order(self) -> np.ndarray: ...
