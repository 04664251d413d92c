"""A model as JSON and plain arrays, and back.

The structure is a list of entries ``[tag, *parts]``, of which the last is the model. A part is a
JSON scalar, a list of parts, or ``{"at": n}`` for an earlier entry. So what is shared is stored
once, nothing can hold itself, and each object is checked before another refers to it.
"""

import re
from collections.abc import Callable
from datetime import date, datetime
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from mlcore._core.columns import Columns
from mlcore._core.estimator import Estimator
from mlcore._kernels.tree.structure import NODE
from mlcore.persistence import _names

_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_SPANS = {kind.__name__: kind for kind in (slice, range)}
_SPARSE = {kind.__name__: kind for kind in (sp.csr_array, sp.csr_matrix)}
_DTYPE = re.compile(r"[<|](?:[biufU]\d{1,4}|O|[mM]8\[\w{1,2}\])")
_TIMES = {"date": date, "datetime": datetime}
_FRAMES = ("pandas", "polars")
_PRIORS = ("beta", "norm", "gamma", "invgamma")


class _Packer:
    def __init__(self) -> None:
        self.entries: list[list[Any]] = []
        self.arrays: dict[str, np.ndarray] = {}
        self._seen: dict[int, tuple[Any, int]] = {}  # the value is kept, so its id stays its own

    def part(self, value: Any, where: str) -> Any:
        if type(value) in _SCALARS:
            return value
        if type(value) is list:
            return [self.part(item, where) for item in value]
        if id(value) not in self._seen:
            tag, *parts = self._entry(value, where)
            self.entries.append([tag, *(self.part(part, where) for part in parts)])
            self._seen[id(value)] = value, len(self.entries) - 1
        return {"at": self._seen[id(value)][1]}

    def _entry(self, value: Any, where: str) -> list[Any]:
        kind = type(value)
        if kind in (np.ndarray, np.memmap):
            return self._array(value, where)
        if isinstance(value, np.generic):
            return ["scalar", np.asarray(value)]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, list(value)]
        if kind in _SPANS.values():
            return [kind.__name__, value.start, value.stop, value.step]
        if kind is dict:
            return ["dict", list(value), list(value.values())]
        if _names.is_record(kind):
            return ["record", kind.__name__, list(value)]
        if kind in _SPARSE.values():
            return ["sparse", kind.__name__, value.data, value.indices, value.indptr, value.shape]
        if name := _names.name_of_class(kind):
            return self._object(name, value)
        return _foreign_entry(value, where)

    def _array(self, array: np.ndarray, where: str) -> list[Any]:
        dtype, shape = array.dtype.newbyteorder("<"), list(array.shape)
        if dtype.kind in "OU":
            return ["objects", dtype.kind, shape, array.ravel().tolist()]
        if dtype != NODE and not (_DTYPE.fullmatch(dtype.str) and dtype.itemsize <= 8):
            raise TypeError(f"{where} is an array of {dtype}, which cannot be saved.")
        by_columns = dtype.kind in "biuf" and array.flags.fnc
        stored = np.require(array.T if by_columns else array, dtype, "C")
        name = str(len(self.arrays))
        self.arrays[name] = stored if dtype.kind in "biuf" else stored.reshape(-1).view(np.int64)
        if dtype.kind in "biuf":
            return ["array", name, by_columns]
        return ["nodes", name] if dtype == NODE else ["times", name, dtype.str, list(stored.shape)]

    def _object(self, name: str, value: Any) -> list[Any]:
        if name == "mlcore.embeddings.WordVectors":
            return ["vectors", value.words, value.matrix]
        state = dict(value) if isinstance(value, dict) else value.__getstate__() or {}
        for attribute, held in state.items():  # here, so that an error names the attribute
            self.part(held, f"{type(value).__name__}.{attribute}")
        return ["object", name, list(state), list(state.values())]


def _foreign_entry(value: Any, where: str) -> list[Any]:
    kind = type(value)
    if kind is np.random.RandomState:
        return ["random", True, value.get_state(legacy=False)]
    if kind is np.random.Generator:
        return ["random", False, value.bit_generator.state]
    if isinstance(value, np.dtype) and _DTYPE.fullmatch(value.str):
        return ["dtype", value.str]
    if kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] in _FRAMES:
        return _frame_entry(value)
    if kind in _TIMES.values() or kind.__name__ in ("Timestamp", "NaTType"):
        return ["time", "date" if kind is date else "datetime", value.isoformat()]
    if kind.__module__.startswith("pandas") and hasattr(value, "tolist"):  # names of columns
        return ["objects", "O", [len(value)], value.tolist()]
    if kind.__module__.startswith("scipy."):
        if kind.__name__ == "BSpline":
            return ["spline", value.t, value.c, value.k, value.extrapolate]
        if kind.__name__ == "dirichlet_frozen":
            return ["prior", "dirichlet", [value.alpha], {}]
        if (name := getattr(getattr(value, "dist", None), "name", None)) in _PRIORS:
            return ["prior", name, list(value.args), value.kwds]
    for name, function in _names.functions().items():
        if function is value:
            return ["function", name]
    what = f"the callable {getattr(value, '__qualname__', value)}" if callable(value) else None
    raise TypeError(
        f"{where} is {what or f'a {kind.__module__}.{kind.__qualname__}'}, which cannot be saved: "
        "loading it would have to run code. Replace it with a built-in choice, or use pickle or "
        "joblib for files that you trust."
    )


def _frame_entry(frame: Any) -> list[Any]:
    """A frame keeps its values, labels and categorical columns, but not its exact dtypes."""
    table = Columns(frame)
    columns = [table[j] for j in range(table.width)]
    cells = [c.cells if c.places is None else np.append(c.cells, [None])[c.places] for c in columns]
    flags = [[column.declared, column.zoned] for column in columns]
    index = np.asarray(frame.index) if hasattr(frame, "index") else None
    return ["frame", table.names, cells, flags, index]


def _frame(names: list[Any], cells: list[np.ndarray], flags: list[Any], index: Any) -> Any:
    import narwhals

    columns = {n: c.tolist() if c.dtype == object else c for n, c in zip(names, cells, strict=True)}
    if index is None:
        native = import_module("polars").DataFrame(columns, nan_to_null=True)
    else:
        native = import_module("pandas").DataFrame(columns, index)
    frame = narwhals.from_native(native)
    for name, (declared, zoned) in zip(names, flags, strict=True):
        column = frame.get_column(name)
        if declared:
            frame = frame.with_columns(column.cast(narwhals.Categorical))
        elif zoned:
            frame = frame.with_columns(column.dt.replace_time_zone("UTC"))
    return frame.to_native()


def pack(model: Any) -> tuple[list[Any], dict[str, np.ndarray]]:
    """Return a model's structure, and the arrays that it names."""
    packer = _Packer()
    packer.part(model, "The model")
    return packer.entries, packer.arrays


def _dtype(text: str) -> np.dtype:
    if not _DTYPE.fullmatch(text):
        raise ValueError(f"{text!r} is not a plain dtype.")
    return np.dtype(text)


def _objects(kind: str, shape: list[int], cells: list[Any]) -> np.ndarray:
    if kind == "U" and all(type(cell) is str for cell in cells):
        return np.array(cells, str).reshape(shape)
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _sparse(kind: str, data: Any, indices: Any, starts: Any, shape: Any) -> Any:
    if not (data.dtype.kind in "biuf" and indices.dtype.kind == starts.dtype.kind == "i"):
        raise ValueError("A sparse matrix has arrays of the wrong types.")
    matrix = _SPARSE[kind]((data, indices, starts), shape)
    if matrix.ndim != 2 or (np.diff(starts) < 0).any() or starts.min() < 0:
        raise ValueError("A sparse matrix has rows that are out of order.")
    matrix.check_format(full_check=True)
    return matrix


def _random(legacy: bool, state: dict[str, Any]) -> Any:
    bits = _names.generator_named(state["bit_generator"])
    if not 0 <= state["state"].get("pos", 0) <= 624:
        raise ValueError("A random generator's position is outside its state.")
    if legacy:
        generator = np.random.RandomState(bits)
        generator.set_state(state)
        return generator
    bits.state = state
    return np.random.Generator(bits)


def _vectors(words: list[str], matrix: np.ndarray) -> Any:
    from mlcore.embeddings import WordVectors

    return WordVectors(words, matrix)


def _spline(*parts: Any) -> Any:
    from scipy.interpolate import BSpline

    return BSpline(*parts)


def _prior(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    from scipy import stats

    if name not in (*_PRIORS, "dirichlet"):
        raise ValueError(f"{name!r} is not a prior.")
    return getattr(stats, name)(*arguments, **options)


def _object(name: str, attributes: list[str], values: list[Any]) -> Any:
    from mlcore.persistence._checks import check_object

    if (kind := _names.class_named(name)) is None or name.endswith("WordVectors"):
        raise ValueError(f"{name!r} is not a class that this release loads.")
    state = dict(zip(attributes, values, strict=True))
    if issubclass(kind, dict):
        return kind(**state)
    for attribute in state:
        member = getattr(kind, attribute, None)
        if attribute.startswith("__") or callable(member) or isinstance(member, cached_property):
            raise ValueError(f"{kind.__name__}.{attribute} is not data.")
    if issubclass(kind, Estimator):  # a parameter that is newer than the file takes its default
        state = (kind.__init__.__kwdefaults__ or {}) | state
    found: Any = object.__new__(kind)
    getattr(found, "__setstate__", vars(found).update)(state)
    check_object(found)
    return found


def unpack(entries: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the model, with every part checked. Any fault is a ValueError."""
    makers: dict[str, Callable[..., Any]] = {
        **_COLLECTIONS,
        **_SPANS,
        "array": lambda name, by_columns: arrays[name].T if by_columns else arrays[name],
        "nodes": lambda name: arrays[name].view(NODE),
        "times": lambda name, dtype, shape: arrays[name].view(_dtype(dtype)).reshape(shape),
        "scalar": lambda array: array.reshape(())[()],
        "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
        "record": lambda name, fields: _names.record_named(name)(*fields),
        "function": lambda name: _names.functions()[name],
        "time": lambda kind, text: None if text == "NaT" else _TIMES[kind].fromisoformat(text),
        "frame": _frame,
        "objects": _objects,
        "dtype": _dtype,
        "sparse": _sparse,
        "random": _random,
        "vectors": _vectors,
        "spline": _spline,
        "prior": _prior,
        "object": _object,
    }
    made: list[Any] = []

    def value_of(part: Any) -> Any:
        if type(part) is list:
            return list(map(value_of, part))
        return made[part["at"]] if type(part) is dict else part

    try:
        for tag, *parts in entries:
            made.append(makers[tag](*value_of(parts)))
        return made[-1]
    except (TypeError, LookupError, AttributeError, ArithmeticError, AssertionError) as error:
        raise ValueError(f"entry {len(made)} is malformed ({error!r:.200}).") from error
