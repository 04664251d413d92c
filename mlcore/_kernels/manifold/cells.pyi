import numpy as np

class Cells:
    def __init__(self, points: np.ndarray) -> None: ...
