import numpy as np
import pytest
from texts import chain

from mlcore.embeddings import WordVectors
from mlcore.language import NeuralLanguageModel, NGramModel


def test_it_learns_what_counting_learns():
    model, held_out = NeuralLanguageModel(random_state=0).fit(chain()), chain(seed=1)
    counted = NGramModel().fit(chain()).perplexity(held_out)
    assert model.perplexity(held_out) == pytest.approx(counted, 0.03)
    assert np.exp(model.loss_curve_[-1]) == pytest.approx(counted, 0.03)
    np.testing.assert_allclose(model.predict_proba(["", "w1", "new w3"]).sum(axis=1), 1)
    assert {word for word, _ in model.next_words("w1 w3", 2)} == {"w4", "w5"}


def test_it_starts_from_given_vectors():
    given = WordVectors(["w1", "w2", "other"], [[3, 4, 0], [4, 3, 0], [0, 0, 1]])
    model = NeuralLanguageModel(vectors=given, learning_rate_init=1e-9).fit(chain(20))
    assert model.vectors_.similarity("w1", "w2") == pytest.approx(0.96, abs=1e-4)
    with pytest.raises(ValueError, match="none of the corpus's words"):
        model.fit(["a b a b"])
