import json

import onnx
import onnxruntime
import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.backend import mx
from elit_bert.cli.main import main
from elit_bert.exporting.networks import find_parts, flat
from tests.support import REFERENCE, TRAIN, with_feats

BRIEFLY = {"training.steps": 25, "training.learning_rate": 0.01}
FLAIR = [REFERENCE / f"flair-{direction}-zip.pt" for direction in ("forward", "backward")]


def run_with_onnx_runtime(model, folder):
    """Put the exported files in the place of every network; return the names of those called."""
    guide, called = json.loads((folder / "export.json").read_text())["networks"], set()
    for part in find_parts(model):
        path = folder / f"{part.name}.onnx"
        onnx.checker.check_model(path, full_check=True)

        def forward(*arguments, path=path, session=onnxruntime.InferenceSession(path)):  # noqa: B008
            arrays = [tensor.asnumpy() for tensor in flat(arguments)]
            inputs = dict(zip(guide[path.name]["inputs"], arrays, strict=True))
            outputs = list(map(mx.nd.array, session.run(None, inputs)))
            called.add(path.name)
            return outputs if path.name == "bert.onnx" or outputs[1:] else outputs[0]

        part.block.forward = forward
    return guide, called


@pytest.mark.parametrize(
    ("task", "preset", "settings", "flair"),
    [
        ("joint", "fast", {}, None),
        ("joint", "fast", {"inputs.mix_layers": True, "inputs.layers": "1-3"}, None),
        ("tagger", "paper", {"encoder.attention_size": 8}, FLAIR),
        ("tree", "paper", {"encoder.layers": 2, "encoder.bert_after_layer": 1}, None),
        ("graph", "fast", {}, None),
        ("tree", "paper", {"encoder.size": 256}, None),
    ],
)
def test_onnx_runtime_predicts_the_same(task, preset, settings, flair, train_small, bert, tmp_path):
    corpus = with_feats(TRAIN)
    model = train_small(
        task, BRIEFLY | settings, corpus[:40], preset=preset, bert=bert, flair=flair
    )
    assert main(["export", str(tmp_path / "model"), "--out", str(tmp_path / "onnx")]) == 0
    unseen = corpus[40:]  # They are not in the cache, so the encoder runs.
    expected = list(model.predict(unseen, probabilities=True))
    guide, called = run_with_onnx_runtime(model, tmp_path / "onnx")
    found = list(model.predict(unseen, probabilities=True, batch_words=70))
    assert found == expected and called == guide.keys()
    for ours, theirs in zip(found[0], expected[0], strict=True):
        assert ours.probabilities.keys() == theirs.probabilities.keys()
        for column, value in ours.probabilities.items():
            assert value == pytest.approx(theirs.probabilities[column], abs=1e-3)


def test_an_export_is_not_replaced_unasked(train_small, tmp_path):
    train_small("tagger")
    files = elit_bert.export(tmp_path / "model", tmp_path / "onnx")
    with pytest.raises(InputError, match="--force"):
        elit_bert.export(tmp_path / "model", tmp_path / "onnx")
    assert elit_bert.export(tmp_path / "model", tmp_path / "onnx", force=True) == files
