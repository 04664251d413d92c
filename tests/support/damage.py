"""Files whose checksum is right but whose content is not, and a thorough use of what loads."""

import copy
import warnings
from contextlib import suppress

import numpy as np
from estimators import OUTPUT_METHODS
from joblib import parallel_config

from mlcore.persistence import ModelFileError, load
from mlcore.persistence._file import file_bytes

ODD_VALUES = [None, -1, 0, 1, 2, 3, 7, 1000, -1.5, 1e300, float("nan"), "", "linear", [], True]


def damaged_array(array, rng):
    array, choice = array.copy(), rng.integers(8)
    if choice < 3 and array.size:
        if array.dtype.kind == "f":
            array.flat[rng.integers(array.size)] = rng.choice([np.nan, np.inf, -1, 0, 1e30])
        else:
            cells = array.reshape(-1).view(np.int32 if array.itemsize >= 4 else np.uint8)
            odd = np.array([-1, -9, 0, 1, 2, 5, 13, 300, 10**6]).astype(cells.dtype)
            cells[rng.integers(cells.size)] = rng.choice(odd)
        return array
    if choice < 6 and array.ndim:
        axis = rng.integers(array.ndim)
        size = array.shape[axis]
        size = rng.choice([0, 1, size // 2, max(0, size - 1), size + 1, 3 * size])
        return np.resize(array, (*array.shape[:axis], size, *array.shape[axis + 1 :]))
    if choice == 6:
        return array.astype(rng.choice(["f4", "f8", "i4", "i8", "u1", "?"]))
    return array.reshape(-1) if array.ndim > 1 else array[None]


def slots(node):
    for at, part in enumerate(node):
        yield node, at
        if isinstance(part, list):
            yield from slots(part)


def damaged_file(structure, arrays, rng):
    structure, arrays = copy.deepcopy(structure), dict(arrays)
    for _ in range(rng.choice([1, 1, 2, 4])):
        if arrays and rng.random() < 0.5:
            name = rng.choice(list(arrays))
            arrays[name] = damaged_array(arrays[name], rng)
            continue
        places = [(node, at) for node, at in slots(structure) if type(node[at]) is not str]
        node, at = places[rng.integers(len(places))]
        choice = rng.integers(6)
        if choice == 0:
            del node[at]
        elif choice == 1:
            node[at] = {"at": int(rng.integers(len(structure)))}
        else:
            node[at] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        if not structure:
            break
    return file_bytes(structure, arrays)


def use(model, X, y):
    """Call all that reaches a kernel. Any Python error will do; only a crash is a fault."""
    calls = [(name, rows) for name in (*OUTPUT_METHODS, "apply") for rows in (X[:1], X)]
    calls += [("decision_path", X), ("kneighbors", None), ("sample", 3), ("partial_fit", X, y)]
    for name, *arguments in calls:
        with suppress(Exception):
            getattr(model, name)(*arguments)
    for name in ("feature_importances_", "estimators_samples_", "coef_", "singular_"):
        with suppress(Exception):
            getattr(model, name)


def try_damaged(structure, arrays, X, y, path, seed):
    """Say whether a damaged copy was refused; if it loaded, use it."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), parallel_config("sequential"):
        warnings.simplefilter("ignore")
        path.write_bytes(damaged_file(structure, arrays, np.random.default_rng(seed)))
        try:
            model = load(path)
        except ModelFileError:
            return True
        use(model, X, y)
        return False
