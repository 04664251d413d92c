import heapq
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_expit, log_softmax
from sklearn.pipeline import make_pipeline
from slopes import slopes
from texts import chain, topics

from mlcore._core import corpus
from mlcore._kernels.words import glove, word2vec
from mlcore._kernels.words.coding import alias_table, huffman_paths
from mlcore.embeddings import GloVe, Word2Vec
from mlcore.embeddings._glove import cooccurrences
from mlcore.linear_model import LogisticRegression

pytestmark = pytest.mark.kernel
COUNTS = st.lists(st.integers(1, 10**6), min_size=2, max_size=60).map(
    lambda counts: np.sort(counts)[::-1].copy()
)
WORD2VEC = [
    Word2Vec(16, algorithm=algorithm, loss=loss, sample=0)
    for algorithm in ("skipgram", "cbow")
    for loss in ("negative", "hierarchical", "softmax")
]


@given(COUNTS)
def test_the_alias_table_holds_the_distribution(counts):
    thresholds, aliases = alias_table(counts**0.75).T
    own = thresholds / 2**32
    chances = (own + np.bincount(aliases, 1 - own, len(counts))) / len(counts)
    np.testing.assert_allclose(chances, counts**0.75 / (counts**0.75).sum(), atol=1e-8)


@given(COUNTS)
def test_huffman_paths_are_shortest_and_their_probabilities_sum_to_one(counts):
    starts, nodes = huffman_paths(counts)
    heap, cost = sorted(counts.tolist()), 0
    while len(heap) > 1:
        merged = heapq.heappop(heap) + heapq.heappop(heap)
        cost += merged
        heapq.heappush(heap, merged)
    assert np.diff(starts) @ counts == cost
    scores = np.random.default_rng(0).normal(size=len(counts))[nodes >> 1] * (1 - 2 * (nodes & 1))
    assert np.exp(np.add.reduceat(log_expit(scores), starts[:-1])).sum() == pytest.approx(1)


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("loss", ["negative", "hierarchical", "softmax"])
def test_word2vec_reports_its_loss_and_follows_its_gradient(loss, cbow):
    ids, rate = np.int32([0, 1, 2, 3, -1, 4, 2, -1, 5, -1]), 2e-4
    paths = huffman_paths(3 ** np.arange(9)[::-1])
    only_word_2 = np.tile(np.uint32([0, 2]), (9, 1))
    start = np.random.default_rng(0).normal(0, 0.3, (2, 9, 32)).astype(np.float32)
    inputs, outputs = exact = start.astype(float)

    def loss_of(vector, word):
        scores = outputs @ vector
        if loss == "negative":
            return -log_expit(scores[word]) - 7 * (word != 2) * log_expit(-scores[2])
        nodes = paths[1][paths[0][word] : paths[0][word + 1]]
        by_path = log_expit(scores[nodes >> 1] * (1 - 2 * (nodes & 1))).sum()
        return -log_softmax(scores)[word] if loss == "softmax" else -by_path

    windows = [(0, [1]), (1, [0, 2]), (2, [1, 3]), (3, [2]), (4, [2]), (2, [4])]

    def total(scaled=False):
        if cbow:
            return sum(loss_of(inputs[c].mean(0), w) * len(c) ** scaled for w, c in windows)
        return sum(loss_of(inputs[other], word) for word, near in windows for other in near)

    moved = start.copy()
    tables = only_word_2 if loss == "negative" else None, paths if loss == "hierarchical" else None
    trainer = word2vec.Trainer(*moved, np.ones(9, np.float32), 1, cbow, 7, *tables, 1)
    assert trainer.train(ids, rate, rate, 0) == pytest.approx([total(), 6 if cbow else 8], 5e-3)
    expected = [slopes(lambda: total(scaled=True), inputs), slopes(total, outputs)]
    np.testing.assert_allclose((exact - moved) / rate, expected, atol=0.02, rtol=0.01)


def test_glove_reports_its_loss_and_follows_its_gradient():
    pairs, rate = np.int32([[0, 1], [1, 1], [1, 2]]), 1e-3
    targets, weights = np.float32([1, 2, -1]), np.float32([0.01, 0.02, 0.03])
    moved = np.random.default_rng(0).normal(0, 0.2, (3, 32)).astype(np.float32)
    exact = moved.astype(float)

    def total():
        return sum(
            weight * (exact[i, :16] @ exact[j, 16:] - target) ** 2 / 2
            for (a, b), target, weight in zip(pairs, targets, weights, strict=True)
            for i, j in {(a, b), (b, a)}
        )

    found = glove.Trainer(moved, 16, pairs, targets, weights, rate).epoch(1)
    assert found == pytest.approx(total(), 1e-3)
    np.testing.assert_allclose((exact - moved) / rate, slopes(total, exact), atol=1e-4)


@pytest.mark.parametrize("window", [1, 4, 70])
def test_cooccurrences_equal_a_plain_count_across_blocks(window, monkeypatch):
    monkeypatch.setattr(corpus, "BLOCK", 50)
    rng = np.random.default_rng(0)
    texts = [[f"w{i}" for i in rng.zipf(1.3, n)] for n in rng.integers(0, 200, 30)]
    with corpus.spooled(texts, 2) as spool:
        pairs, counts = cooccurrences(spool, window)
    number, expected = {word: at for at, word in enumerate(spool.words)}, Counter()
    for ids in ([number[word] for word in text if word in number] for text in texts):
        for i, j in np.ndindex(len(ids), len(ids)):
            if 0 < abs(i - j) <= window and ids[i] <= ids[j]:
                expected[ids[i], ids[j]] += 1 / abs(i - j)
    assert dict(zip(map(tuple, pairs.tolist()), counts, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize("model", [*WORD2VEC, GloVe(16, epochs=100)], ids=repr)
def test_topics_come_apart(model, seed):
    vectors = model.set_params(random_state=seed).fit(topics(1000)).vectors_
    assert all(vectors.most_similar(word, topn=1)[0][0][0] == word[0] for word in vectors)
    assert len(model.loss_curve_) == model.epochs
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_the_softmax_loss_ends_at_the_entropy():
    """A neighbour is one of four equally likely words."""
    model = Word2Vec(16, window=1, loss="softmax", sample=0, random_state=0, learning_rate=0.01)
    model.fit(chain(1000))
    assert model.loss_curve_[-1] == pytest.approx(np.log(4), abs=0.02)


def test_the_end_of_a_long_text_is_trained():
    text = ["x", "y"] * 300_000 + [word for text in topics(300) for word in text]
    vectors = Word2Vec(16, epochs=2, sample=0, random_state=0).fit([text]).vectors_
    assert {word[0] for word, _ in vectors.most_similar("a0", topn=5)} == {"a"}


@pytest.mark.parametrize("kind", [Word2Vec, GloVe])
def test_text_vectors_feed_a_classifier(kind):
    texts, y = list(map(" ".join, topics())), np.arange(200) % 2
    pipeline = make_pipeline(kind(8, random_state=0), LogisticRegression()).fit(iter(texts), y)
    assert pipeline.score(texts, y) == 1
    vectors, found = pipeline[0].vectors_, pipeline[0].transform(["a0 new a0 b1", "", "new"])
    np.testing.assert_allclose(found[0], vectors[["a0", "a0", "b1"]].mean(0), atol=1e-6)
    assert not found[1:].any()


@pytest.mark.parametrize(
    ("model", "texts", "message"),
    [
        (Word2Vec(), ["a b c"], "No word occurs min_count=5"),
        (Word2Vec(), ["a", "b"] * 9, "flat list of words"),
        (GloVe(), ["a", "b"] * 9, "flat list of words"),
        (Word2Vec(learning_rate=50, sample=0), topics(), "diverged"),
        (GloVe(learning_rate=1e4), topics(), "diverged"),
        (Word2Vec(loss="softmax", min_count=1), [map(str, range(10_001))], "up to 10,000 words"),
    ],
)
def test_what_cannot_be_trained_says_why(model, texts, message):
    with pytest.raises(ValueError, match=message):
        model.fit(texts)
