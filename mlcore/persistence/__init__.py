"""Save a model to a file that holds data alone, and load it without running any of it."""

from mlcore.persistence._file import ModelFileError, load, save

__all__ = ["ModelFileError", "load", "save"]
