"""Small neural networks: feedforward, multi-task, autoencoders and NADE."""

from mlcore._redirect import missing_attribute
from mlcore.neural_network._autoencoder import Autoencoder
from mlcore.neural_network._classifier import MLPClassifier
from mlcore.neural_network._multi_task import MultiTaskMLP
from mlcore.neural_network._nade import NADE
from mlcore.neural_network._regressor import MLPRegressor

__all__ = ["NADE", "Autoencoder", "MLPClassifier", "MLPRegressor", "MultiTaskMLP"]
__getattr__ = missing_attribute(__name__)
