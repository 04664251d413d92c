"""The promises of the estimators that take texts."""

import gzip
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import TEXT_ESTIMATORS, make
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from texts import topics

from mlcore._core import corpus

pytestmark = pytest.mark.parametrize("kind", TEXT_ESTIMATORS, ids=lambda kind: kind.__name__)
TOKENS = [[word.replace("b", "é") for word in text] for text in topics(40)]
LINES = list(map(" ".join, TOKENS))


def answer(model, texts=LINES):
    return (getattr(model, "transform", None) or model.score_samples)(texts)


@pytest.mark.parametrize(
    "form",
    [list, iter, np.array, pd.Series, pl.Series, lambda lines: (iter(x.split()) for x in lines)],
)
def test_every_kind_of_iterable_gives_the_same_model(kind, form):
    assert np.array_equal(answer(make(kind).fit(form(LINES))), answer(make(kind).fit(TOKENS)))


@pytest.mark.parametrize(
    "saved",
    [
        "\n".join(LINES).encode(),
        gzip.compress("\n".join(LINES).encode()),
        ("\ufeff" + " \r\n\r\n".join(LINES) + "\r\n\r\n").encode(),
        "\r".join(LINES).replace(" ", "\t\u00a0").encode(),
    ],
    ids=["plain", "gzip", "windows", "tabs"],
)
def test_files_as_people_save_them(kind, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "_PIECE", 7)  # so that lines are read in pieces, cut inside words
    (tmp_path / "corpus").write_bytes(saved)
    model = make(kind).fit(tmp_path / "corpus")
    assert np.array_equal(answer(model), answer(make(kind).fit(TOKENS)))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([], "no words"),
        (["a b", None], "Text 1 is None"),
        ([["a", 3]], "Text 0 is"),
        ([b"a b"], "Text 0 is b'a b'"),
        ("the cat sat", "put a text in a list"),
        (pd.DataFrame({"text": LINES}), "a frame's column"),
    ],
)
def test_a_bad_corpus_is_named_and_leaves_the_earlier_model(kind, texts, message):
    model = make(kind).fit(TOKENS)
    before = answer(model)
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        model.fit(texts)
    assert np.array_equal(answer(model), before)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (LINES[1].encode("latin-1"), "not UTF-8"),
        (LINES[1].encode("utf-16"), "not UTF-8"),
        (gzip.compress(" ".join(LINES).encode())[:-20], "truncated"),
    ],
    ids=["latin-1", "utf-16", "cut"],
)
def test_an_unreadable_file_says_why(kind, saved, message, tmp_path):
    (tmp_path / "corpus").write_bytes(saved)
    with pytest.raises(ValueError, match=message):
        make(kind).fit(tmp_path / "corpus")


def test_parameters_are_checked_by_name(kind):
    for name in kind().get_params():
        with pytest.raises(ValueError, match=f"'{name}' parameter of {kind.__name__}"):
            kind(**{name: object()}).fit(TOKENS)


def test_an_unfitted_model_says_so(kind):
    with pytest.raises(NotFittedError):
        answer(kind())


def test_copies_and_single_texts_agree(kind):
    model = make(kind).fit(TOKENS)
    assert np.array_equal(answer(pickle.loads(pickle.dumps(model))), answer(model))
    assert np.array_equal(answer(clone(model).fit(TOKENS)), answer(model))
    np.testing.assert_allclose(answer(model, LINES[3:4])[0], answer(model)[3], rtol=1e-6)


def test_memory_does_not_follow_the_length_of_the_corpus(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "BLOCK", 2000)
    monkeypatch.setattr(corpus, "_PIECE", 2000)
    peaks = []
    for n_copies in (5, 5, 50):  # the first run fills caches
        (tmp_path / "corpus").write_text(" ".join(LINES * n_copies), "utf-8")
        tracemalloc.start()
        make(kind).fit(tmp_path / "corpus")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000  # the further ids alone would take 288,000 bytes


def test_verbose_shows_a_progress_bar(kind, capsys):
    make(kind, verbose=True).fit(TOKENS)
    assert kind.__name__ in capsys.readouterr().err
