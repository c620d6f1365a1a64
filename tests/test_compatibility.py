"""The two promises of docs/install.md. What is listed here may grow, but never shrink."""

import inspect
import json
import shutil

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.config import Config
from elit_bert.models.folder import FORMAT_VERSION
from tests.stored.make import FOLDER, predictions
from tests.support import TASKS

MODELS = sorted(path.parent for path in FOLDER.glob("format*/*/model.json"))
READING, HARDWARE = "format encoding", "device threads"
TRAINING = f"dev preset config settings seed max_minutes force {READING} {HARDWARE}"
INPUTS = "bert language int8 vectors flair"
PREDICTING = "bert int8 runtime beam batch_words keep_existing probabilities max_words on_error"
CLUSTER = "workers scheduler"
# Positional arguments in their order, and keywords.
FUNCTIONS = {
    "read": ("source", READING),
    "write": ("sentences output", "format"),
    "convert": ("source output", f"to {READING}"),
    "evaluate": ("gold system", f"scorer train by against {READING}"),
    "train": (
        "task train out",
        f"{TRAINING} {INPUTS} fine_tune teacher text test init max_words skip_invalid",
    ),
    "train_charlm": ("train out", TRAINING),
    "load": ("path", f"bert int8 runtime {HARDWARE}"),
    "predict": (
        "source models",
        f"{PREDICTING} shard lines text_field id_field {CLUSTER} {READING} {HARDWARE}",
    ),
    "to_pandas": ("sentences", ""),
    "to_spacy": ("sentences vocab", ""),
    "embed": ("source bert", f"flair layers pooling int8 max_words {CLUSTER} {READING} {HARDWARE}"),
    "show": ("source output", f"gold sentences to {READING}"),
    "predict_to": ("source output models", "out_dir to force"),
    "check_data": ("files", f"vectors bert max_words {READING}"),
    "list_data": ("", ""),
    "prepare_data": (
        "release source",
        f"out jar head_rules converted keep_tags lemma_corpus settings {HARDWARE}",
    ),
    "run_experiments": ("profile", f"only seeds results action shard {CLUSTER} {HARDWARE}"),
    "diagnose": ("", "gpu"),
    "export": ("model out", "bert force"),
    "Token": ("form lemma upos xpos feats head deprel edges misc", ""),
    "Edge": ("head label empty", ""),
    "Span": ("label text start end words", ""),
    "Sentence": ("tokens comments", ""),
}
FLAGS = {
    "train": "train dev out preset config set seed max-minutes init skip-invalid fine-tune "
    f"teacher text test {INPUTS} max-words force {READING} {HARDWARE}",
    "predict": f"model {PREDICTING.replace('_', '-')} output out-dir shard to force "
    f"lines text-field id-field {CLUSTER} {READING} {HARDWARE}",
    "evaluate": f"scorer train by against json {READING}",
    "convert": f"output to force {READING}",
    "embed": f"bert flair layers pooling int8 max-words {CLUSTER} {READING} {HARDWARE}",
    "reproduce": f"profile only seeds results dry-run download-only report-only shard "
    f"{CLUSTER} {HARDWARE}",
    "show": f"gold sentences to output force {READING}",
    "export": "out bert force",
    "doctor": "gpu",
    "data list": "help",
    "data check": f"vectors bert max-words {READING}",
    "data prepare": f"out jar head-rules converted keep-tags lemma-corpus set {HARDWARE}",
}


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_model_predicts_as_it_did(folder, bert, tmp_path):
    expected = list(elit_bert.read(folder.with_suffix(".conllu")))
    found = predictions(folder, bert)
    assert found == predictions(folder, bert, "mxnet")
    elit_bert.write(found, tmp_path / "found.conllu")
    written = elit_bert.read(tmp_path / "found.conllu")
    # Later releases write more comments.
    assert [(s.tokens, s.extra_rows) for s in written] == [
        (s.tokens, s.extra_rows) for s in expected
    ]
    copy = shutil.copytree(folder, tmp_path / "copy")
    elit_bert.export(copy, bert=bert)
    assert predictions(copy, bert, "onnx") == found
    assert all(
        path.read_bytes() == (copy / path.name).read_bytes() for path in folder.glob("[mw]*")
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_version_has_a_model_of_each_task_and_its_settings_remain(version):
    stored = [json.loads((folder / "model.json").read_text("utf-8")) for folder in MODELS]
    stored = [model for model in stored if model["format_version"] == version]
    assert {model["task"] for model in stored} >= {*TASKS, "joint", "transition", "segmenter"}
    for model in stored:
        assert Config().updated(model["config"]) == Config.model_validate(model["config"])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_keeps_its_arguments(name):
    positional, keywords = map(str.split, FUNCTIONS[name])
    signature = inspect.signature(getattr(elit_bert, name))
    bound = signature.bind(*positional, **dict.fromkeys(keywords)).arguments
    assert [bound[each] for each in positional] == positional
    signature.bind(*positional)  # Nothing has become required.


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    shown = set(capsys.readouterr().out.replace(",", " ").split())
    assert {f"--{flag}" for flag in FLAGS[command].split()} <= shown
