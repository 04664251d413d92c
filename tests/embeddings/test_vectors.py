import numpy as np
import pytest
from matplotlib.figure import Figure

from mlcore.embeddings import WordVectors

RNG = np.random.default_rng(0)
WORDS = [f"w{i}" for i in range(300)]
MATRIX = RNG.normal(size=(300, 12)).astype(np.float32)
VECTORS = WordVectors(WORDS, MATRIX)


def test_look_up():
    assert ("w3" in VECTORS, "W3" in VECTORS, len(VECTORS)) == (True, False, 300)
    assert np.array_equal(VECTORS["w3"], MATRIX[3])
    assert np.array_equal(VECTORS.one_hot(["w5", "w2"]) @ VECTORS.matrix, VECTORS[["w5", "w2"]])
    assert not np.shares_memory(VECTORS.matrix, MATRIX)


def test_an_unknown_word_gets_near_spellings():
    with pytest.raises(KeyError, match=r"'pariss' is not a known word. Did you mean 'Paris'\?"):
        WordVectors(["Paris", "Rome"], np.eye(2))["pariss"]


def test_another_case_of_a_question_s_word_is_no_answer(tmp_path):
    matrix = [[1, 0, 0], [0, 1, 0], [1, 0, 0.1], [0, 1, 0], [0, 1, 0.9]]
    (tmp_path / "q").write_text("a b c d")
    assert WordVectors(list("abcBd"), matrix).evaluate_analogies(tmp_path / "q").accuracy == 1


def test_unclear_question_files_are_refused(tmp_path):
    (path := tmp_path / "s").write_text("w0 w1 N 1 5\nw2 w3 N 2 4\nw4 w5 V 3\n")
    with pytest.raises(ValueError, match=r"line 1 has more .* score_column"):
        VECTORS.evaluate_similarity(path)
    with pytest.raises(ValueError, match="line 3: expected two words and a score"):
        VECTORS.evaluate_similarity(path, score_column=4)
    with pytest.raises(ValueError, match="line 1: expected four words"):
        VECTORS.evaluate_analogies(path)
    assert VECTORS.evaluate_similarity(path, score_column=3).n_pairs == 3


def test_debiasing_neutralises_equalises_and_keeps():
    defining, equal = [WORDS[0:2], WORDS[2:4]], [WORDS[4:6], WORDS[1::5][:2]]
    fair = VECTORS.debias(defining, equal, keep=["w7"])
    assert VECTORS.direct_bias(WORDS[8:], defining) > 0.1
    assert fair.direct_bias(WORDS[8:], defining) < 1e-6
    np.testing.assert_allclose(np.linalg.norm(fair.matrix, axis=1), 1, atol=1e-6)
    for first, second in defining + equal:
        np.testing.assert_allclose(fair[WORDS[8:]] @ (fair[first] - fair[second]), 0, atol=1e-6)
    np.testing.assert_allclose(fair["w7"], MATRIX[7] / np.linalg.norm(MATRIX[7]), atol=1e-6)
    assert np.array_equal(VECTORS.matrix, MATRIX)


def test_direct_bias_is_the_mean_size_of_a_cosine():
    vectors = WordVectors(["she", "he", "x", "y"], [[1, 1], [-1, 1], [3, 4], [-4, 3]])
    with pytest.warns(UserWarning, match="1 of words have unknown"):
        assert vectors.direct_bias(["x", "y", "z"], [("she", "he")]) == pytest.approx(0.7)


def test_a_plot_shows_words_as_plain_text():
    words, ax = ["$\\nonsense$", *WORDS[:5]], Figure().subplots()
    WordVectors(words, MATRIX[:6]).plot(words, ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == words


@pytest.mark.parametrize("score", ["", "n/a", "#DIV/0!", "about 1.5"])
def test_a_bad_first_score_is_not_taken_for_a_heading(score, tmp_path):
    (tmp_path / "s").write_text(f"w0,w1,{score}\nw2,w3,2\nw4,w5,3\n")
    with pytest.raises(ValueError, match="line 1: expected two words and a score"):
        VECTORS.evaluate_similarity(tmp_path / "s")
