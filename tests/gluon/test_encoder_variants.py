"""BERT joined at a hidden layer, and the self-attention tagger."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elit_bert
from elit_bert import InputError
from elit_bert.gluon.backend import mx, to_tensors
from tests.gluon.support import network_of
from tests.support import TEST

LATE = {"encoder.layers": 2, "encoder.bert_after_layer": 1}
ATTENTION = {"encoder.attention_size": 8}


def states(model, sentences, change=lambda inputs: inputs):
    inputs = model.featurizer.batch(model.featurizer.examples(sentences))
    return model.networks.run("encoder", **change(inputs))[0]


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize(("task", "settings"), [("graph", LATE), ("tagger", ATTENTION)])
def test_they_reload_and_ignore_padding(task, settings, preset, bert, train_small, tmp_path):
    model = train_small(task, settings, bert=bert, preset=preset, device="cpu:1")
    sentences = sorted(elit_bert.read(TEST), key=len)
    alone = states(model, sentences[:1])
    assert_allclose(states(model, sentences)[: len(alone), :1], alone, atol=1e-5)
    assert_allclose(states(elit_bert.load(tmp_path / "model"), sentences[:1]), alone, atol=1e-6)


def test_late_bert_skips_the_first_layer_and_reaches_the_second(bert, train_small):
    model = train_small("graph", LATE, bert=bert, preset="paper")
    first, second = network_of(model).encoder.bilstm.forwards
    assert (first._input_size, second._input_size) == (16 + 8, 2 * 32 + 16)
    sentences = list(elit_bert.read(TEST))
    without = states(model, sentences, lambda inputs: inputs | {"bert": 0 * inputs["bert"]})
    assert not np.allclose(states(model, sentences), without, atol=1e-3)


def test_attention_replaces_each_state_with_a_weighted_mean(train_small):
    model = train_small("tagger", ATTENTION)
    sentence = next(elit_bert.read(TEST))
    encoder, arguments = network_of(model).encoder, model.featurizer.examples([sentence])
    *inputs, lengths = to_tensors(list(model.featurizer.batch(arguments).values()), mx.cpu())
    read = encoder._read(inputs, lengths, None)[1].asnumpy()[:, 0]
    query, key = (
        read @ dense.weight.data().asnumpy().T + dense.bias.data().asnumpy()
        for dense in (encoder.attention.weights.query, encoder.attention.weights.key)
    )
    weights = np.exp(query @ key.T / np.sqrt(8))
    weights /= weights.sum(axis=1, keepdims=True)
    assert_allclose(model.attention(sentence), weights, rtol=1e-5)
    assert_allclose(states(model, [sentence])[:, 0], weights @ read, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (LATE | {"encoder.layers": 1}, r"encoder\.layers must be above that"),
        (LATE | {"inputs.words": False}, "word inputs for it to join"),
        ({"inputs.flair_forward": "x"}, "needs both of its models"),
    ],
)
def test_impossible_settings_are_refused(settings, message, bert, train_small):
    with pytest.raises(InputError, match=message):
        train_small("tagger", settings, bert=bert)
