from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from texts import chain

from mlcore._core import corpus
from mlcore.language import NGramModel

TEXTS = st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=8), min_size=1, max_size=9)


def kneser_ney(texts, order, context, word, n_words, discount):
    """The textbook recursion, on tuples."""
    padded = [["<s>"] * (order - 1) + text + ["</s>"] for text in texts]
    grams = [tuple(text[i : i + order]) for text in padded for i in range(len(text) - order + 1)]
    chance = 1 / n_words
    for k in range(order):
        wanted = tuple((["<s>"] * order + context)[len(context) + order - k :])
        plain = k == order - 1 or "<s>" in wanted
        seen = grams if plain else {gram[-k - 2 :] for gram in grams}
        counts = Counter(gram[-1] for gram in seen if gram[-k - 1 : -1] == wanted)
        if counts:
            own = max(counts[word] - discount, 0)
            chance = (own + discount * len(counts) * chance) / counts.total()
    return chance


@given(TEXTS, st.integers(1, 4), st.lists(st.sampled_from("abcz"), max_size=5))
def test_probabilities_follow_the_textbook(texts, order, context):
    model = NGramModel(order, discount=0.6).fit(texts)
    words = model.words_
    expected = [kneser_ney(texts, order, context, word, len(words), 0.6) for word in words]
    np.testing.assert_allclose(model.predict_proba([context])[0], expected)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_estimated_discounts_give_distributions_that_make_up_the_score(order, monkeypatch):
    rng = np.random.default_rng(0)
    texts = [[f"w{i}" for i in rng.zipf(1.4, n)] for n in rng.integers(1, 30, 400)]
    whole = NGramModel(order, min_count=2).fit(texts)
    monkeypatch.setattr(corpus, "BLOCK", 101)
    model, text = NGramModel(order, min_count=2).fit(texts), [*texts[0], "<unk>", "</s>"]
    chances = model.predict_proba([text[:n] for n in range(len(text))])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    words = [model.words_.index(word if word in model.words_ else "<unk>") for word in text]
    logs = np.log(chances[np.arange(len(text)), words])
    assert model.score_samples([text[:-1]]) == pytest.approx([logs.sum()])
    assert whole.perplexity([text[:-1], ""]) == pytest.approx(np.exp(-logs.mean()))


def test_discounts_are_chen_and_goodman_s():
    """With the end mark, 4 words occur once, 2 twice, 1 three times and 1 four times."""
    model = NGramModel(1).fit([list("abcddeefffgggg")])
    np.testing.assert_allclose(model.discounts_, [[0.5, 1.25, 1]])


def test_samples_follow_the_model():
    model = NGramModel(2).fit(chain())
    drawn = Counter(model.sample(2000, start="w3", max_words=1, random_state=0))
    for word, chance in model.next_words("w3", 2):
        assert drawn[f"w3 {word}"] / 2000 == pytest.approx(chance, abs=0.04)
    assert model.sample(3, random_state=1) == model.sample(3, random_state=1)
