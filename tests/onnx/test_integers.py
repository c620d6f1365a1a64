"""When a transformer multiplies 8-bit integers, and what that may not change."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import elit_bert
from elit_bert.embeddings.bert.checkpoint import find_checkpoint, read_layer
from elit_bert.embeddings.bert.embedder import BertVectorizer
from elit_bert.embeddings.bert.families import View
from elit_bert.inference.runtimes import open_runtime
from elit_bert.onnx import embedders
from elit_bert.onnx.runtime import OnnxRuntime
from elit_bert.tasks.catalog import find_task, preset_config
from elit_bert.training.preparation import settle_config
from tests.stored.make import FOLDER
from tests.support import DEV

SENTENCES = [sentence.forms for sentence in elit_bert.read(DEV)][:12]


def vectors(model, **settings):
    changes = {f"inputs.{name}": value for name, value in settings.items()}
    inputs = model.description.config.updated(changes).inputs
    return model.sources.embedders(inputs, model.runtime)[0].vectors(SENTENCES[:1])[0].tolist()


def test_the_setting_gives_integers_on_a_cpu_and_floats_on_a_gpu(monkeypatch):
    model = elit_bert.load(runtime="onnx", device="cpu").models[-1]
    floats = vectors(model, int8_prediction=False)
    assert vectors(model, int8_prediction=True) != floats
    monkeypatch.setattr(OnnxRuntime, "device_type", "gpu")  # Its sessions stay on the CPU.
    assert vectors(model, int8_prediction=True) == floats


def test_a_user_can_keep_the_floats_also_in_another_process(train_small, bert):
    trained = train_small("joint", {"inputs.int8_prediction": True}, corpus=DEV, bert=bert)
    for int8, is_allowed in ((None, True), (False, False)):
        model = elit_bert.load(trained.folder, int8=int8, runtime="onnx")
        for each in (model, pickle.loads(pickle.dumps(model))):
            assert each.description.config.inputs.int8_prediction == is_allowed


@pytest.mark.parametrize(
    ("name", "expected"), [("auto", True), ("roberta-base", True), ("xlm-roberta-base", False)]
)
def test_integers_are_the_default_only_with_a_transformer_that_loses_little(name, expected):
    config = preset_config("joint", "fast").updated({"inputs.bert": name, "inputs.language": "en"})
    settled = settle_config(find_task("joint"), config, list(elit_bert.read(DEV)))
    assert settled.inputs.int8_prediction is expected


def test_a_model_of_an_earlier_release_keeps_its_floats(bert):
    model = elit_bert.load(FOLDER / "format2" / "joint", bert=bert, runtime="onnx")
    inputs = model.description.config.inputs
    assert not inputs.int8 and not inputs.int8_prediction


def test_a_sentence_has_the_same_bits_in_any_batch():
    """The least difference could change a rounding, and so grow with each layer."""
    model = elit_bert.load(int8=True, runtime="onnx", device="cpu").models[-1]
    (embedder,) = model.featurizer.embedders
    sentences = [["Yes"], *SENTENCES, [form for forms in SENTENCES for form in forms]]
    (alone,), (together,) = (embedder.compute(sentences, budget=n).values() for n in (1, 10_000))
    assert all(map(np.array_equal, alone, together))


@pytest.mark.parametrize("has_vnni", [True, False])
def test_the_vectors_are_close_with_the_weights_of_either_processor(has_vnni, bert, monkeypatch):
    if not has_vnni:
        monkeypatch.setattr(embedders, "_largest_safe_weight", lambda: 63)
    view, runtime = View((3,), "average"), open_runtime("onnx", bert, "cpu")
    exact, rough = (
        np.concatenate(
            BertVectorizer(find_checkpoint(str(bert)), [view], runtime, int8).encode(SENTENCES)[
                view
            ]
        )
        for int8 in (False, True)
    )
    assert 0 < (rough - exact).std() < 0.15 * exact.std()


def test_the_ranges_are_measured_once_and_a_bad_cache_changes_nothing(bert, tmp_path, monkeypatch):
    view, runtime = View((2,), "average"), open_runtime("onnx", bert, "cpu")

    def encoded(checkpoint):
        return BertVectorizer(checkpoint, [view], runtime, True).encode(SENTENCES[:1])[view][0]

    monkeypatch.setenv("ELIT_BERT_CACHE", str(tmp_path))
    checkpoint = find_checkpoint(str(bert))
    first = encoded(checkpoint)
    (memo,) = (tmp_path / "int8").iterdir()
    with monkeypatch.context() as patched:
        patched.delattr(embedders, "measure_ranges")
        assert np.array_equal(encoded(checkpoint), first)
    memo.write_bytes(memo.read_bytes()[:-4] + b"oops")
    assert np.array_equal(encoded(checkpoint), first)

    weights = {name: 2 * array for name, array in read_layer(checkpoint, 0).items()}
    encoded(replace(checkpoint, tuned=checkpoint.tuned.updated({0: weights})))
    assert len(list(memo.parent.iterdir())) == 2  # Fine-tuned layers have their own.

    monkeypatch.setenv("ELIT_BERT_CACHE", str(memo))  # A file cannot be written into.
    assert np.array_equal(encoded(checkpoint), first)
