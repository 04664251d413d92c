"""The file: safetensors, with the model's arrays and one more that is its structure as JSON."""

import json
import zlib
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from mlcore._core.files import PathLike, replacing
from mlcore.persistence._codec import pack, unpack

FORMAT_VERSION = 1
_STRUCTURE = "structure"


class ModelFileError(ValueError):
    """A file is not a whole, sound model that this release can open."""


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    crc = 0
    for name, array in sorted(tensors.items()):
        crc = zlib.crc32(f"{name}{array.dtype.name}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.ravel().data, crc)
    return f"{crc:08x}"


def file_bytes(structure: Any, arrays: dict[str, np.ndarray]) -> bytes:
    """Return the file that holds a packed model."""
    tensors = arrays | {_STRUCTURE: np.frombuffer(json.dumps(structure).encode(), np.uint8)}
    header = {"mlcore_format": str(FORMAT_VERSION), "crc32": _checksum(tensors)}
    return safetensors.numpy.save(tensors, header)


def save(model: Any, path: PathLike) -> None:
    """Write a model, or a scikit-learn ``Pipeline`` of ours and its usual preprocessors.

    A file that is already at ``path`` is replaced only once the new one is whole. A model that
    holds a function or a class of your own is refused, since loading it would have to run code.

    Examples
    --------
    >>> import tempfile
    >>> import mlcore
    >>> from mlcore.linear_model import Ridge
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mlcore.save(Ridge(alpha=3).fit([[0], [1]], [0, 1]), f"{folder}/ridge.mlcore")
    ...     mlcore.load(f"{folder}/ridge.mlcore")
    Ridge(alpha=3)
    """
    if not hasattr(model, "__dict__") or hasattr(model, "__fspath__"):
        raise TypeError(f"save takes a model and then a path, but was given {model!r:.60} first.")
    structure, arrays = pack(model)
    try:
        unpack(structure, arrays)
    except ValueError as error:
        raise ValueError(f"This model was not saved, as it could not be loaded: {error}") from error
    with replacing(path, compress=False) as file:
        file.write(file_bytes(structure, arrays))


def _tensors(path: PathLike) -> dict[str, np.ndarray]:
    open(path, "rb").close()  # for the usual errors about a path
    try:
        with safetensors.safe_open(path, "np") as file:
            header = file.metadata() or {}
            if (version := int(header["mlcore_format"])) == FORMAT_VERSION:
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise ModelFileError(
            f"{path} is truncated or corrupted, or was not written by mlcore.save ({error}). A "
            "file from pickle or joblib opens with those."
        ) from error
    if version != FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, and this mlcore reads {FORMAT_VERSION}. If the "
            "file is from a newer release, upgrade mlcore."
        )
    if _checksum(tensors) != header.get("crc32"):
        raise ModelFileError(f"{path} is corrupted: its checksum is wrong. Copy or save it again.")
    return tensors


def load(path: PathLike) -> Any:
    """Return the model that `save` wrote. Raise `ModelFileError` if the file is not sound."""
    tensors = _tensors(path)
    try:
        return unpack(json.loads(tensors[_STRUCTURE].tobytes()), tensors)
    except (ValueError, KeyError, RecursionError) as error:
        raise ModelFileError(f"{path} is corrupted: {error}") from error
