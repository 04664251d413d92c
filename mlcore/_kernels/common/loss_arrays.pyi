import numpy as np

def loss_terms(
    name: str, parameter: float, y: np.ndarray, raw: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def softmax_terms(
    labels: np.ndarray, raw: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
