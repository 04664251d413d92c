from collections.abc import Sequence

import numpy as np

from mlcore._kernels.neural.learner import Learner

class Stack(Learner):
    def shape(
        self,
        hidden: Sequence[tuple[str, float, float]],
        heads: Sequence[tuple[str, int, float]],
        n_slots: int,
        n_frozen: int,
        noise: float,
    ) -> None: ...
    def scale(self, centre: np.ndarray, factor: np.ndarray) -> None: ...
    def refresh(self) -> None: ...
