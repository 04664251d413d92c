"""A mangled file is read or refused with a ValueError. MLCORE_FUZZ sets how many are tried."""

import gzip
import os
import warnings

import numpy as np
import pytest

from mlcore.embeddings import Word2Vec, WordVectors
from mlcore.embeddings._formats import FORMATS

N_FILES = 10 * int(os.environ.get("MLCORE_FUZZ", 12))
PIECES = [b"", b" ", b"\n", b"\r", b"\0", b"-", b".", b"e", b"9" * 30, b"nan", b"\xff", b"1e999"]


def mangled(whole, rng):
    data = bytearray(gzip.compress(whole) if rng.random() < 0.1 else whole)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(data) + 1) if rng.random() < 0.7 else rng.integers(6)
        piece = PIECES[rng.integers(len(PIECES))] if rng.random() < 0.8 else rng.bytes(3)
        data[at : at + rng.choice([0, 1, 2, 9, len(data)])] = piece
    return bytes(data)


def outcomes(read, path):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(N_FILES):
        path.write_bytes(mangled(whole, rng))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                yield read(path)
            except ValueError as error:
                yield str(error)


@pytest.mark.kernel
@pytest.mark.parametrize("format", FORMATS)
def test_vector_files(format, tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 3))
    WordVectors(["a", "bé", "c", "dd"], matrix).save(tmp_path / "file", format)
    found = list(outcomes(WordVectors.load, tmp_path / "file"))
    assert {type(outcome) for outcome in found} == {str, WordVectors}
    assert all(isinstance(one, str) or np.isfinite(one.matrix).all() for one in found)


def test_corpora(tmp_path):
    (tmp_path / "file").write_text("the café is open\nthe shop is shut\n" * 3, "utf-8")
    found = outcomes(Word2Vec(vector_size=4, min_count=1, epochs=1).fit, tmp_path / "file")
    assert {type(outcome) for outcome in found} == {str, Word2Vec}
