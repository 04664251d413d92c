import numpy as np

def forward(
    X: np.ndarray, coefs: list[np.ndarray], intercepts: list[np.ndarray], activations: list[str]
) -> np.ndarray: ...
