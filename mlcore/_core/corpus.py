"""Texts become a vocabulary, and word ids in a temporary file that can be read again and again."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from sklearn.utils import Tags

from mlcore._core.estimator import Estimator
from mlcore._core.files import PathLike, reading_text

#: The path of a file with a text on each line, or an iterable of strings or of lists of words.
type Texts = PathLike | Iterable[str | Iterable[str]]

END = -1  # the id that follows each text
BLOCK = 2**19  # ids in memory at a time
_PIECE = 2**18  # characters of a line in memory at a time


class TextEstimator(Estimator):
    """An estimator that takes texts, not a table."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def _pieces_of_file(path: PathLike) -> Iterator[tuple[list[str], bool]]:
    if isinstance(path, str) and " " in path and not os.path.exists(path):
        raise FileNotFoundError(
            f"There is no file {path[:200]!r}. A string is a path; put a text in a list."
        )
    with reading_text(path) as file:
        rest, whole = "", True
        while piece := file.readline(_PIECE):
            words, whole = (rest + piece).split(), piece[-1] == "\n"
            rest = "" if piece[-1].isspace() else words.pop()
            yield words, whole
        if not whole:
            yield rest.split(), True


def pieces(texts: Texts) -> Iterator[tuple[list[str], bool]]:
    """Yield runs of words, each with whether it ends its text. Strings are split at white space."""
    if isinstance(texts, str | os.PathLike):
        yield from _pieces_of_file(texts)
        return
    if hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise TypeError(
            f"Texts cannot be a {type(texts).__name__}. Give a path, a frame's column, or an "
            "iterable of strings or of lists of words."
        )
    for at, text in enumerate(texts):
        if isinstance(text, str):
            yield text.split(), True
            continue
        words: Any = list(text) if isinstance(text, Iterable) else text
        try:
            "".join(words)  # the quickest check that all are strings
        except TypeError:
            raise TypeError(
                f"Text {at} is {text!r:.80}. Each text must be a string or a list of strings."
            ) from None
        yield words, True


def token_lists(texts: Texts) -> Iterator[list[str]]:
    """Yield the words of each text, an empty one too."""
    text: list[str] = []
    for words, ends in pieces(texts):
        text += words
        if ends:
            yield text
            text = []


class Corpus:
    """The words seen ``min_count`` times, commonest first, and the texts as their positions."""

    def __init__(self, texts: Texts, min_count: int, spool: IO[bytes]) -> None:
        self._spool = spool
        self._counts = np.zeros(0, np.int64)
        seen = self._read(texts)
        if not seen:
            raise ValueError("The corpus has no words. An iterator can be read only once.")
        order = np.argsort(-self._counts[: len(seen)], kind="stable")
        order = order[self._counts[order] >= min_count]
        if not len(order):
            raise ValueError(
                f"No word occurs min_count={min_count} times; the commonest occurs "
                f"{self._counts.max()} times. Lower min_count, or give more text."
            )
        self.words = [str(seen[at]) for at in order.tolist()]
        self.counts = self._counts[order]
        self._final = np.full(len(seen) + 1, len(order), np.int32)
        self._final[order], self._final[END] = np.arange(len(order)), END

    def _read(self, texts: Texts) -> list[str]:
        """Spool each word's number in order of first sight, and return the words in that order."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        ids, has_words = array("i"), False
        for words, ends in pieces(texts):
            ids.fromlist(list(map(numbers.__getitem__, words)))
            has_words |= bool(words)
            if ends and has_words:
                ids.append(END)
                has_words = False
            if len(ids) >= BLOCK:
                self._write(ids, len(numbers))
                ids = array("i")
        self._write(ids, len(numbers))
        return list(numbers)

    def _write(self, ids: array, n_seen: int) -> None:
        self._spool.write(ids)
        counts = np.bincount(np.frombuffer(ids, np.int32) - END, minlength=n_seen + 1)[1:]
        counts[: len(self._counts)] += self._counts
        self._counts = counts

    def blocks(self, *, keep_rare: bool = False) -> Iterator[np.ndarray]:
        """Yield runs of ids. Rare words are dropped, or have the id ``len(words)``."""
        self._spool.seek(0)
        while data := self._spool.read(4 * BLOCK):
            ids = self._final.take(np.frombuffer(data, np.int32))
            yield ids if keep_rare else ids[ids != len(self.words)]


@contextmanager
def spooled(texts: Texts, min_count: int) -> Iterator[Corpus]:
    """Read the texts once. The file has no name, so it goes even if the process is killed."""
    with TemporaryFile() as spool:
        yield Corpus(texts, min_count, spool)
