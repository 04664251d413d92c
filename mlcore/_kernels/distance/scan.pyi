import numpy as np

from mlcore._kernels.distance.search import Index

#: centre, unit, scales
type Frame = tuple[np.ndarray, float, np.ndarray | None]

class FramedIndex(Index):
    def __init__(self, matrix: np.ndarray, metric: str, p: float, frame: Frame) -> None: ...

class Tiles(FramedIndex): ...
