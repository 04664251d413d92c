import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcore._core.files import replacing
from mlcore._kernels.words.vector_text import read_lines
from mlcore.embeddings import WordVectors

TEXT = "the 0.5 -1 2e-3\n. . . 1 2 3\nat a@b.c 4 5 6\n"


def loaded(data, tmp_path):
    (tmp_path / "vectors").write_bytes(data.encode() if isinstance(data, str) else data)
    return WordVectors.load(tmp_path / "vectors")


@given(st.floats(-1e38, 1e38), st.sampled_from(["%r", "%f", "%.5g", "%.9g", "%+.3E", "%.15g"]))
def test_numbers_are_read_as_python_reads_them(value, spelling):
    text = spelling % value
    assert read_lines([f"w {text} {text}".encode()], 2)[1].tolist() == [
        [np.float32(float(text))] * 2
    ]


@pytest.mark.parametrize("header", ["", "3 3\n"])
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", " \r\n") + "\r\n",
        lambda text: "\n" + text.replace("\n", "\r"),
        lambda text: text.replace(" 2", "\t 2"),
    ],
)
def test_text_as_people_save_it(header, change, tmp_path):
    vectors = loaded(change(header + TEXT), tmp_path)
    assert vectors.words == ["the", ". . .", "at a@b.c"]
    assert np.array_equal(vectors.matrix, np.float32([[0.5, -1, 2e-3], [1, 2, 3], [4, 5, 6]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no vectors"),
        ("4 3\n" + TEXT, "ends at line 4 with 3 words"),
        ("2 3\n" + TEXT, "claims 2"),
        ("99999999999 300\n" + TEXT, "line 1: the header claims"),
        (gzip.compress(b"99999999999 300\na 1"), "line 1: the header claims"),
        (TEXT + "cut 1 2", "line 4: expected a word and 3"),
        (TEXT + "long 1 2 3 4\n", "line 4"),
        (TEXT + "odd 1 x 3\n", "line 4"),
        (TEXT + "cut 0.123456 0.123456 0.12", "line 4: the file seems truncated"),
        (TEXT + "bad 1 nan 3\n", "line 4: b'bad' has NaN"),
        (TEXT.encode() + b"caf\xe9 1 2 3\n", "line 4: .* is not UTF-8"),
        (b"2 1\nfirst \0\0\0\0\nsecond \0\0", "truncated or damaged in entry 2"),
        (gzip.compress(TEXT.encode())[:-9], "truncated or damaged near byte"),
    ],
)
def test_damage_is_refused_with_its_place(data, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        loaded(data, tmp_path)


def test_a_repeated_word_keeps_its_first_vector(tmp_path):
    with pytest.warns(UserWarning, match="repeats"):
        assert loaded("a 1\nb 2\na 3\nc 4\n", tmp_path).matrix.tolist() == [[1], [2], [4]]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "vectors").write_text("old")
    with pytest.raises(ValueError, match="'new york'"):
        WordVectors(["new york"], [[1]]).save(path)
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_last_number_with_as_many_digits_is_whole(tmp_path):
    assert loaded("a 0.12345 0.54321 1.0135", tmp_path)["a"][2] == np.float32(1.0135)
