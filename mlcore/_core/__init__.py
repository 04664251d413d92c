"""What every estimator shares: checks of input and parameters, threads, and the base class."""
