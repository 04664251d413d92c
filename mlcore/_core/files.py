"""Users' files: reading, gzipped or not, and writing all or nothing."""

import gzip
import io
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO

type PathLike = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike) -> Iterator[Any]:
    """Open a file for its bytes, which are unpacked if it is gzipped."""
    with open(path, "rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(
                f"{path} is truncated or damaged near byte {file.tell():,}: {error}."
            ) from error


@contextmanager
def reading_text(path: PathLike) -> Iterator[TextIO]:
    """Open a UTF-8 file, gzipped or not."""
    with reading(path) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20]
            raise ValueError(f"{path} is not UTF-8 near {near!r}. Save it as UTF-8.") from error


@contextmanager
def replacing(path: PathLike, *, compress: bool = True) -> Iterator[Any]:
    """Open a file that takes the place of ``path`` once it is whole; ".gz" has it gzipped."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            packed = compress and os.fspath(path).endswith(".gz")
            with gzip.GzipFile("", "wb", 1, file) if packed else nullcontext(file) as out:
                yield out
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
