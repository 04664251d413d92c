"""Vector files: word2vec's text and binary formats, and GloVe's, which is text with no header."""

import codecs
import gzip
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from mlcore._core.files import PathLike, reading, replacing
from mlcore._kernels.words.vector_text import read_lines

FORMATS = ("word2vec", "word2vec-binary", "glove")
_CHUNK = 2**20
_LONGEST_ENTRY = 2**24  # bytes, for a word and its vector
_BEST_PACKING = 1032  # no gzipped byte stands for more bytes than this
_HEADER = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r\n|\r|\n|\Z)")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
_UNWRITABLE = re.compile("[ \t\n\r\v\f]|^$|^\ufeff")

#: Words, their vectors, and the number of each one's line or entry.
Part = tuple[list[bytes], np.ndarray, Sequence[int]]


def _is_binary(data: bytes, size: int) -> bool:
    first = data.lstrip().splitlines()[:1]
    if not first or read_lines([first[0].strip()], 0)[2][0] >= size:
        return False
    return bool(_NOT_TEXT.search(data[: 4 * size + 100].decode(errors="replace")))


def _check_last_number(line: bytes, place: str) -> None:
    """A program writes its numbers alike, so a short one with no line end after it was cut."""
    numbers = line.split()[1:][-20:] or [b""]
    *places, last_places = (len(number.partition(b".")[2]) for number in numbers)
    *digits, last_digits = (len(number.replace(b".", b"").lstrip(b"-0")) for number in numbers)
    if min(places, default=0) < max(4, last_places + 1):
        return
    if last_digits < min(digits) or (len(places) >= 10 and len(set(places)) == 1):
        raise ValueError(
            f"{place}: the file seems truncated in its last number, {line.split()[-1]!r}. If it is "
            "whole, add a line end."
        )


def _text_parts(
    chunks: Iterator[bytes], size: int | None, n_before: int, name: str
) -> Iterator[Part]:
    rest = b""
    for chunk in chain(chunks, [None]):
        lines = [rest] if chunk is None else (rest + chunk).splitlines(keepends=True)
        if chunk is None and not rest[-1:].isspace():
            _check_last_number(rest, f"{name}, line {n_before + 1}")
        elif chunk is not None and lines and len(rest := lines.pop()) > _LONGEST_ENTRY:
            raise ValueError(f"{name}, line {n_before + 1} is over 16 MB: not a vector file.")
        filled = {at: text for at, line in enumerate(lines, n_before + 1) if (text := line.strip())}
        n_before += len(lines)
        if not filled:
            continue
        texts = list(filled.values())
        size = size or read_lines(texts[:1], 0)[2][0]
        fits = sum(map(len, texts)) > 2 * size * len(texts)
        words, matrix, counts = read_lines(texts, size if fits else 0)
        for at, word, found in zip(filled, words, counts, strict=True):
            if found != size or not size:
                raise ValueError(
                    f"{name}, line {at}: expected a word and {size or 'its'} numbers between "
                    f"spaces, and found {word[-60:]!r} and {found}. The file is truncated, "
                    "damaged, or not a UTF-8 vector file."
                )
        yield words, matrix, list(filled)


def _binary_parts(chunks: Iterator[bytes], size: int, name: str) -> Iterator[Part]:
    data, n_before = b"", 0
    for chunk in chunks:
        data, at, words, vectors = data + chunk, 0, [], []
        while 0 <= (space := data.find(b" ", at)) < len(data) - 4 * size:
            words.append(data[at:space].lstrip(b"\r\n"))
            at = space + 1 + 4 * size
            vectors.append(data[space + 1 : at])
        matrix = np.frombuffer(b"".join(vectors), "<f4").reshape(-1, size)
        yield words, matrix, range(n_before + 1, n_before + 1 + len(words))
        data, n_before = data[at:], n_before + len(words)
        if len(data) > _LONGEST_ENTRY:
            break
    if data.strip():
        raise ValueError(f"{name} is truncated or damaged in entry {n_before + 1}.")


def _opened(file: Any, name: str) -> tuple[Iterator[Part], int | None, str]:
    """Return the file's parts, the number of words that it claims, and what its places are."""
    data = file.read(_CHUNK).removeprefix(codecs.BOM_UTF8)
    chunks = iter(partial(file.read, _CHUNK), b"")
    if not (header := _HEADER.match(data)):
        return _text_parts(chain([data], chunks), None, 0, name), None, "line"
    n_words, size, data = int(header[1]), int(header[2]), data[header.end() :]
    binary = _is_binary(data, size)
    room = os.path.getsize(name) * (_BEST_PACKING if isinstance(file, gzip.GzipFile) else 1)
    if not size or (os.path.isfile(name) and n_words * size * (4 if binary else 2) > room):
        raise ValueError(
            f"{name}, line 1: the header claims {n_words:,} vectors of size {size:,}, which the "
            "file does not hold. It is truncated or damaged."
        )
    if binary:
        return _binary_parts(chain([data], chunks), size, name), n_words, "entry"
    n_lines = len(header[0].splitlines())
    return _text_parts(chain([data], chunks), size, n_lines, name), n_words, "line"


def read_vectors(path: PathLike) -> tuple[list[str], np.ndarray]:
    """Return the words and the float32 matrix of a file in any of the formats."""
    name, rows, values, n_read, last = os.fspath(path), dict[str, int](), bytearray(), 0, 1
    with reading(path) as file:
        parts, n_claimed, unit = _opened(file, name)
        for words, matrix, places in parts:
            finite = np.isfinite(matrix).min(axis=1).tolist()
            for word, last, is_finite in zip(words, places, finite, strict=True):
                if not is_finite:
                    raise ValueError(f"{name}, {unit} {last}: {word!r} has NaN or infinity.")
                try:
                    rows.setdefault(word.decode(), n_read)
                except UnicodeDecodeError:
                    raise ValueError(f"{name}, {unit} {last}: {word!r:.80} is not UTF-8.") from None
                n_read += 1
            values += matrix.tobytes()
    if n_claimed not in (None, n_read):
        raise ValueError(
            f"{name} ends at {unit} {last} with {n_read:,} words, and its header claims "
            f"{n_claimed:,}. It is truncated or damaged."
        )
    if not n_read:
        raise ValueError(f"{name} holds no vectors.")
    matrix = np.frombuffer(values, "<f4").reshape(n_read, -1)
    if len(rows) < n_read:
        message = f"{name} repeats words {n_read - len(rows)} times; the first vectors are kept."
        warnings.warn(message, stacklevel=3)
        matrix = matrix[list(rows.values())]
    return list(rows), matrix


def write_vectors(path: PathLike, words: Sequence[str], matrix: np.ndarray, format: str) -> None:
    """Write a file from which every bit of the matrix reads back."""
    if (bad := next(filter(_UNWRITABLE.search, words), None)) is not None:
        raise ValueError(
            f"The word {bad!r} is empty or has white space, which other readers of vector files "
            "take for its end. Put underscores in its place."
        )
    numbers = b" %#.9g" * matrix.shape[1]
    with replacing(path) as file:
        if format != "glove":
            file.write(b"%d %d\n" % matrix.shape)
        for word, row in zip(words, matrix.astype("<f4", copy=False), strict=True):
            if format == "word2vec-binary":
                file.write(b"%s %s\n" % (word.encode(), row.tobytes()))
            else:
                file.write(word.encode() + numbers % tuple(row.tolist()) + b"\n")
