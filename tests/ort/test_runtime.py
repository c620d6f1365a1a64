import shutil

import numpy as np
import onnxruntime
import pytest

import elit_bert
from elit_bert import ElitBertError, InputError
from elit_bert.models.description import GRAPHS_FILE
from elit_bert.ort import session
from tests.stored.make import FOLDER
from tests.support import TEST, TRAIN, with_feats

OLD, NEW = FOLDER / "format1" / "graph", FOLDER / "format2" / "graph"


@pytest.mark.parametrize(
    ("task", "preset", "settings"),
    [
        ("tagger", "paper", {"encoder.attention_size": 8}),
        ("tree", "paper", {"encoder.layers": 2, "encoder.bert_after_layer": 1}),
        ("tree", "paper", {"encoder.size": 256}),
        ("joint", "fast", {}),
    ],
)
def test_a_new_folder_gives_the_same_probabilities_on_both(
    task, preset, settings, bert, train_small
):
    model = train_small(task, settings, with_feats(TRAIN), preset=preset, bert=bert)
    on_onnx = elit_bert.load(model.folder)
    assert (model.runtime.name, on_onnx.runtime.name) == ("mxnet", "onnx")
    gold = with_feats(TEST)
    inputs = model.featurizer.batch(model.featurizer.examples(gold))
    is_word = np.arange(inputs["lengths"].max())[:, None] < inputs["lengths"]
    states = (each.networks.run("encoder", **inputs)[0][is_word] for each in (model, on_onnx))
    np.testing.assert_allclose(*states, atol=1e-5)
    found, expected = (next(each.predict(gold, probabilities=True)) for each in (on_onnx, model))
    column = model.columns[0]
    assert [t.probabilities[column] for t in found] == pytest.approx(
        [t.probabilities[column] for t in expected], abs=1e-3
    )


def test_auto_takes_mxnet_for_a_folder_without_graphs():
    assert elit_bert.load(OLD).runtime.name == "mxnet"
    with pytest.raises(InputError, match="elit-bert export"):
        elit_bert.load(OLD, runtime="onnx")
    with pytest.raises(InputError, match="auto, mxnet, onnx"):
        elit_bert.load(NEW, runtime="torch")


@pytest.mark.parametrize("other", [FOLDER / "format2" / "tree" / GRAPHS_FILE, TEST])
def test_graphs_that_are_not_the_models_are_refused(other, tmp_path):
    folder = shutil.copytree(NEW, tmp_path / "model")
    shutil.copyfile(other, folder / GRAPHS_FILE)
    with pytest.raises(InputError, match=r"does not fit|damaged"):
        elit_bert.load(folder, runtime="onnx")
    elit_bert.export(folder)
    assert elit_bert.load(folder, runtime="onnx")


@pytest.mark.skipif(session.has_cuda_provider(), reason="there is a CUDA provider")
def test_a_gpu_is_never_replaced_by_the_cpu_in_silence(monkeypatch, caplog):
    with pytest.raises(InputError, match="no CUDA provider"):
        elit_bert.load(NEW, runtime="onnx", device="gpu")
    # As where the provider is installed but CUDA is not: ONNX Runtime then takes the CPU.
    monkeypatch.setattr(session, "has_cuda_provider", lambda: True)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)
    with pytest.warns(UserWarning), pytest.raises(ElitBertError, match="did not start"):
        elit_bert.load(NEW, runtime="onnx", device="gpu")
    assert elit_bert.load(NEW, runtime="onnx").runtime.device_type == "cpu"
    assert "using the CPU" in caplog.text
