"""No file runs code or crashes the process. MLCORE_FUZZ sets how many are tried of each model."""

import os
import pickle

import numpy as np
import pytest
from damage import try_damaged
from zoo import ZOO, fitted

import mlcore
from mlcore._kernels.tree.structure import NODE
from mlcore.persistence import ModelFileError, _file
from mlcore.persistence._codec import pack

N_FILES = int(os.environ.get("MLCORE_FUZZ", 12))


@pytest.fixture
def path(tmp_path):
    mlcore.save(fitted("DecisionTreeRegressor")[0], tmp_path / "model")
    return tmp_path / "model"


def test_any_cut_or_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    for at in range(0, len(whole), 23):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]):
            path.write_bytes(broken)
            with pytest.raises(ModelFileError, match=r"corrupted|format version"):
                mlcore.load(path)


def test_a_newer_format_says_to_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_file, "FORMAT_VERSION", 2)
        mlcore.save(fitted("Ridge")[0], path)
    with pytest.raises(ModelFileError, match=r"format version 2.*upgrade"):
        mlcore.load(path)


def test_a_pickle_is_not_opened(path):
    path.write_bytes(pickle.dumps(fitted("Ridge")[0]))
    with pytest.raises(ModelFileError, match="pickle"):
        mlcore.load(path)


@pytest.mark.parametrize(
    "entry",
    [
        ["object", "pathlib.Path", [], []],
        ["object", "mlcore.persistence.load", [], []],
        ["object", "mlcore.linear_model.Ridge", ["predict"], [1]],
        ["object", "mlcore.tree.DecisionTreeRegressor", ["_predictor"], [1]],
        ["function", "builtins.print"],
        ["record", "Path", []],
        ["tuple", [{"at": 0}]],
    ],
)
def test_a_file_may_name_only_what_is_listed(entry, path):
    path.write_bytes(_file.file_bytes([entry], {}))
    with pytest.raises(ModelFileError):
        mlcore.load(path)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("feature", 5, "feature"),
        ("link", 4000, "child"),
        ("link", 0, "child"),
        ("link", 12, "parent"),
    ],
)
def test_a_node_that_points_astray_is_named(field, value, message, path):
    structure, arrays = pack(fitted("DecisionTreeRegressor")[0])
    [name] = [entry[1] for entry in structure if entry[0] == "nodes"]
    arrays[name] = arrays[name].copy()
    arrays[name].view(NODE)[field][0] = value
    path.write_bytes(_file.file_bytes(structure, arrays))
    with pytest.raises(ModelFileError, match=message):
        mlcore.load(path)


@pytest.mark.parametrize("name", ZOO)
def test_a_damaged_model_is_refused_or_harmless(name, path):
    model, X, y = fitted(name)
    structure, arrays = pack(model)
    refused = [try_damaged(structure, arrays, X, y, path, seed) for seed in range(N_FILES)]
    assert np.any(refused)
