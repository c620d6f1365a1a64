"""A model or pipeline as one zip file."""

import shutil
import zipfile

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.models.folder import initial_model, list_models
from elit_bert.storage import archives
from tests.support import ROOT, TEST

STORED = ROOT / "tests" / "stored" / "format2"
TEXT = "We saw the cat. It ran."


def test_a_pipeline_is_packed_without_other_files_and_predicts_alike(bert, tmp_path):
    pipeline, packed = tmp_path / "pipeline", tmp_path / "parser.zip"
    for name in ("segmenter", "joint"):
        shutil.copytree(STORED / name, pipeline / name)
    list_models(pipeline, ["segmenter", "joint"])
    (pipeline / "joint" / "private.conllu").write_text("secret")
    assert main(["export", str(pipeline), "--out", str(packed)]) == 0
    assert not any("private" in name for name in zipfile.ZipFile(packed).namelist())
    assert elit_bert.load(packed, bert=bert)(TEXT) == elit_bert.load(pipeline, bert=bert)(TEXT)
    assert initial_model(packed, "joint").name == "joint"
    with pytest.raises(elit_bert.InputError, match="--force"):
        elit_bert.export(pipeline, packed)
    with pytest.raises(elit_bert.InputError, match="belongs to the model"):
        elit_bert.predict_to(TEST, packed, packed, to="conllu", bert=bert)
    elit_bert.export(pipeline / "joint", packed, force=True)
    assert elit_bert.load(packed, bert=bert).task == "joint"


def test_the_transformer_goes_along_if_asked(train_small, bert, tmp_path, monkeypatch):
    own = shutil.copytree(bert, tmp_path / "own" / "bert")
    model = train_small("joint", {"training.steps": 1}, bert=own)
    expected = model([TEXT.split()])
    elit_bert.export(model.folder, tmp_path / "whole.zip", with_transformer=True)
    elit_bert.export(model.folder, tmp_path / "bare.zip")
    shutil.rmtree(own)
    monkeypatch.setenv("ELIT_BERT_CACHE", str(tmp_path / "another cache"))
    with pytest.raises(elit_bert.InputError, match="--bert"):
        elit_bert.load(tmp_path / "bare.zip")
    assert elit_bert.load(tmp_path / "whole.zip")([TEXT.split()]) == expected


def test_a_folder_that_was_zipped_by_hand_opens(tmp_path):
    packed = shutil.make_archive(str(tmp_path / "mine"), "zip", STORED, "tagger")
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("__MACOSX/tagger/._model.json", "")
    assert elit_bert.load(packed).task == "tagger"
    with zipfile.ZipFile(tmp_path / "powershell.zip", "w") as archive:
        archive.writestr("tagger\\", "")
        for file in (STORED / "tagger").iterdir():
            archive.writestr(f"tagger\\{file.name}", file.read_bytes())
    assert elit_bert.load(tmp_path / "powershell.zip").task == "tagger"


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("../model.json", 1, "outside its folder"),
        ("model\\..\\..\\model.json", 1, "outside its folder"),
        ("{folder}/model.json", 1, "outside its folder"),
        ("model/model.json", 2_000_000, "would unpack to 2,000,000 bytes"),
        ("notes.txt", 1, "does not hold one model"),
    ],
)
def test_a_wrong_zip_is_refused(name, size, message, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_ALWAYS_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "wrong.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name.format(folder=tmp_path), " " * size)
    with pytest.raises(elit_bert.InputError, match=message):
        elit_bert.load(tmp_path / "wrong.zip")
    assert list(tmp_path.rglob("model.json")) == []


def test_a_damaged_zip_leaves_nothing_unpacked(tmp_path):
    (packed,) = elit_bert.export(STORED / "tagger", tmp_path / "tagger.zip")
    whole = packed.read_bytes()
    for content in (whole[:-500], whole[:2000] + bytes(50) + whole[2050:], b"<html>"):
        packed.write_bytes(content)
        with pytest.raises(elit_bert.InputError, match=r"damaged or cut short|not a zip"):
            elit_bert.load(packed)
    assert list(tmp_path.glob("cache/unpacked/*")) == []
