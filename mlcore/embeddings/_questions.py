"""Files of analogy questions and of word pairs that people have scored."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator

from mlcore._core.files import PathLike, reading_text

_LIKE_A_SCORE = re.compile(r"^\W*\d|\d[.,]\d|^(#.*|n/?a|nan|null|none|-?inf|-|\?)$", re.IGNORECASE)


def _rows(path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and cells of each line that is neither blank nor a comment."""
    with reading_text(path) as file:
        lines = {at: line.strip() for at, line in enumerate(file, 1)}
    lines = {at: line for at, line in lines.items() if line.lstrip('"')[:1] not in ("", "#")}
    common = (d for d in "\t;|," if 2 * sum(d in line for line in lines.values()) > len(lines))
    delimiter = next(common, None)
    for at, line in lines.items():
        if delimiter is None:
            cells = line.split()
        else:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield at, cells


def read_analogies(path: PathLike) -> tuple[list[list[str]], list[str]]:
    """Return the questions, of four words each, and the section of each."""
    questions, sections, section = [], [], "questions"
    for at, cells in _rows(path):
        if cells[0].startswith(":"):
            section = " ".join(cells)[1:].strip()
        elif len(cells) == 4 and all(cells):
            questions.append(cells)
            sections.append(section)
        else:
            raise ValueError(
                f"{path}, line {at}: expected four words, ': section' or '# comment', and found "
                f"{cells!r:.200}."
            )
    if not questions:
        raise ValueError(f"{path} holds no questions.")
    return questions, sections


def _score(cell: str) -> float:
    try:
        return float(
            unicodedata.normalize("NFKC", cell).replace(",", ".").replace("\N{MINUS SIGN}", "-")
        )
    except ValueError:
        return math.nan


def _is_heading(cells: list[str]) -> bool:
    """A title is one cell, and a heading names the score. Anything else is a row, sound or not."""
    return len(cells) == 1 or (len(cells) > 2 and not any(map(_LIKE_A_SCORE.search, cells[2:])))


def read_similarities(path: PathLike, column: int | None) -> tuple[list[list[str]], list[float]]:
    """Return the pairs of words, and their scores. Titles and headings above them are skipped."""
    pairs: list[list[str]] = []
    scores = []
    for at, cells in _rows(path):
        if not pairs and _is_heading(cells):
            continue
        if column is None and len(cells) > 3:
            raise ValueError(
                f"{path}, line {at} has more than two words and a score: {cells!r:.200}. Say which "
                "is the score with score_column, counting from 0."
            )
        score = _score("".join(cells[column or 2 :][:1]))
        if not (math.isfinite(score) and all(cells[:2])):
            raise ValueError(
                f"{path}, line {at}: expected two words and a score, and found {cells!r:.200}."
            )
        pairs.append(cells[:2])
        scores.append(score)
    if not pairs:
        raise ValueError(f"{path} has no line of two words and a score.")
    return pairs, scores
