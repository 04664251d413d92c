import numpy as np

from mlcore._kernels.distance.scan import Frame
from mlcore._kernels.distance.screen import Screen

class ManhattanScreen(Screen):
    def __init__(self, matrix: np.ndarray, frame: Frame, step: float, n_threads: int) -> None: ...
