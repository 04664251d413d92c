"""Word vectors and their files, with gensim as the oracle."""

import gzip

import numpy as np
import pytest
from gensim.models import KeyedVectors

from mlcore.embeddings import WordVectors, _formats

RNG = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(300)]
MATRIX = RNG.normal(size=(300, 12)).astype(np.float32)
VECTORS, THEIRS = WordVectors(WORDS, MATRIX), KeyedVectors(12)
THEIRS.add_vectors(WORDS, MATRIX)
PAIRS = [("w0", "w1", 1.5), ("w2", "W3", 9), ("w4", "w5", 4.25), ("w6", "w7", 3), ("w8", "new", 2)]
ODD_WORDS = ["7", "naïve", "a\u00a0b", "1e5", "nan"]
ODD_MATRIX = (np.random.default_rng(0).normal(size=(5, 4)) * [1, 1e-30, 1e20, 1]).astype(np.float32)


def test_queries_agree_with_gensim():
    assert VECTORS.similarity("w1", "w2") == pytest.approx(THEIRS.similarity("w1", "w2"), abs=1e-6)
    for query in [("w1",), (["w1", "w2"], ["w3"]), (MATRIX[4],)]:
        ours, theirs = (dict(vectors.most_similar(*query)) for vectors in (VECTORS, THEIRS))
        assert list(ours) == list(theirs)
        assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("separator", [" ", "\t", ";"])
def test_analogy_scores(separator, tmp_path):
    asked = [[WORDS[at] for at in RNG.permutation(300)[:3]] for _ in range(40)]
    right = [[a.upper(), b, c, THEIRS.most_similar([b, c], [a])[0][0]] for a, b, c in asked]
    others = [[a, b, c, a] for a, b, c in asked[:10]] + [["w1", "w2", "w3", "new"]] * 50
    rows = [[": right"], *right, [], [": others"], *others]
    (tmp_path / "q").write_text("\ufeff" + "\r\n".join(map(separator.join, rows)), "utf-8")
    score = VECTORS.evaluate_analogies(tmp_path / "q")
    assert (score.accuracy, score.coverage, score.n_questions) == (0.8, 0.5, 100)
    assert score.sections["accuracy"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("top", "line", "mark"),
    [
        ("# scores\n", "{}\t{}\t{}", "."),
        ("", "{}  {} {} ", "."),
        ("Study\n\nWord 1,Word 2,Score\n", '"{}", "{}",{},', "."),
        ("Wort 1;Wort 2;Wert\n;;\n", "{};{};{}", ","),
    ],
)
def test_similarity_files_as_people_save_them(top, line, mark, tmp_path):
    rows = [line.format(a, b, str(score).replace(".", mark)) for a, b, score in PAIRS]
    (tmp_path / "s").write_text(top + "\n".join(rows))
    cosines = [THEIRS.similarity(a, b.lower()) for a, b, _ in PAIRS[:4]]
    score = VECTORS.evaluate_similarity(tmp_path / "s")
    assert score.coverage == 0.8
    assert score.pearson == pytest.approx(np.corrcoef(cosines, [1.5, 9, 4.25, 3])[0, 1], abs=1e-5)
    ranks = np.argsort(np.argsort(cosines))
    assert score.spearman == pytest.approx(np.corrcoef(ranks, [0, 3, 2, 1])[0, 1])


@pytest.mark.parametrize("name", ["vectors", "vectors.gz"])
@pytest.mark.parametrize("format", _formats.FORMATS)
def test_gensim_and_we_read_back_every_bit(format, name, tmp_path):
    WordVectors(ODD_WORDS, ODD_MATRIX).save(tmp_path / name, format)
    ours = WordVectors.load(tmp_path / name)
    assert (ours.words, ours.matrix.tolist()) == (ODD_WORDS, ODD_MATRIX.tolist())
    if format == "glove":  # gensim leaves a file open when it has to count the lines itself
        text = (gzip.decompress if "gz" in name else bytes)((tmp_path / name).read_bytes())
        (tmp_path / (name := "counted")).write_bytes(b"5 4\n" + text)
    theirs = KeyedVectors.load_word2vec_format(str(tmp_path / name), binary="binary" in format)
    assert (theirs.index_to_key, theirs.vectors.tolist()) == (ODD_WORDS, ODD_MATRIX.tolist())


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_s_files_load_across_chunks(binary, tmp_path, monkeypatch):
    monkeypatch.setattr(_formats, "_CHUNK", 37)
    theirs = KeyedVectors(4)
    theirs.add_vectors(ODD_WORDS, ODD_MATRIX)
    theirs.save_word2vec_format(str(tmp_path / "vectors"), binary=binary)
    ours = WordVectors.load(tmp_path / "vectors")
    assert (ours.words, ours.matrix.tolist()) == (ODD_WORDS, ODD_MATRIX.tolist())
