"""No command replaces a file that it was not asked to, or opens a private file to others."""

import errno
import json
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.models.folder import INCLUDED_MODELS
from tests.support import TEST, command_line


@pytest.fixture
def gold(tmp_path):
    return Path(shutil.copyfile(TEST, tmp_path / "gold.conllu"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("command", ["convert", "show", "predict"])
def test_redirected_streams_count_as_files(gold, command):
    with gold.open("rb") as stdin:
        run = subprocess.run(command_line(command, "-", "-o", gold), stdin=stdin, stderr=-1)
    assert run.returncode == 2 and b"also an input" in run.stderr
    with gold.open("ab") as stdout:
        run = subprocess.run(command_line(command, gold), stdout=stdout, stderr=-1)
    assert run.returncode == 2 and b"goes to the input" in run.stderr
    assert gold.read_bytes() == TEST.read_bytes()


@pytest.mark.parametrize("write", [elit_bert.convert, elit_bert.show, elit_bert.predict_to])
def test_python_guards_its_inputs(gold, write):
    for source in (gold, elit_bert.read(gold), gold.parent.glob("*.conllu")):
        with pytest.raises(InputError, match="also an input"):
            write(source, gold)
    assert gold.read_bytes() == TEST.read_bytes()


def test_force_lets_an_output_replace_its_input(gold):
    elit_bert.convert(gold, gold, to="conllx", force=True)
    assert not gold.read_text().startswith("#")


def test_the_model_in_use_is_no_output(tmp_path):
    model = shutil.copytree(INCLUDED_MODELS["english-fast"][1], tmp_path / "model")
    before = contents(model)
    for name in ("model.json", "weights.safetensors"):
        with pytest.raises(InputError, match="belongs to the model"):
            elit_bert.predict_to(TEST, model / name, model, to="jsonl", force=True)
    assert contents(model) == before
    elit_bert.predict_to(TEST, model / "parsed.conllu", model)
    assert (model / "parsed.conllu").stat().st_size


@pytest.mark.parametrize("name", ["out.conllu", "out.conllu.gz"])
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("write", [elit_bert.convert, elit_bert.show, elit_bert.predict_to])
def test_a_replaced_file_keeps_its_mode(file, write, mode, name):
    (output := file("old", name)).chmod(mode)
    write(file("It ran .\n", "in.tok"), output, format="tokenized")
    assert output.read_bytes() != b"old" and stat.S_IMODE(output.stat().st_mode) == mode


def test_the_successor_of_a_private_file_is_private_while_it_is_written(file, tmp_path):
    (output := file("old", "out.conllu")).chmod(0o600)
    modes = []

    def sentences():
        yield from elit_bert.read(TEST)
        modes.extend(stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(".out.*"))

    elit_bert.write(sentences(), output)
    assert modes == [0o600]


@pytest.mark.parametrize(
    ("write", "name"),
    [
        *((elit_bert.convert, name) for name in ("fig.pdf", "fig.PNG", "fig.tex", "fig.xlsx")),
        *((elit_bert.show, name) for name in ("fig.JPG", "fig.xlsx")),
    ],
)
def test_a_name_of_another_kind_of_file_is_refused(tmp_path, write, name):
    with pytest.raises(InputError, match="cannot write"):
        write(TEST, tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("sentences", [(269, 34), (0, 3), (5000, None)])
def test_a_range_without_sentences_is_refused(sentences):
    with pytest.raises(InputError, match="--sentences"):
        elit_bert.show(TEST, sentences=sentences)


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("name", ["log.jsonl", "run.json", "curve.svg", "model.json"])
def test_training_spares_a_folders_own_files(train_small, tmp_path, name, force):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / name).write_text("{}")
    with pytest.raises(InputError, match=f"{name} is not from a run"):
        train_small("tagger", force=force)
    assert contents(tmp_path / "model") == {name: b"{}"}


def test_training_neither_hides_a_pipeline_nor_replaces_a_namesake(train_small, tmp_path):
    (listing := tmp_path / "model" / "pipeline.json").parent.mkdir()
    listing.write_text(json.dumps({"format_version": 1, "models": ["joint"]}))
    with pytest.raises(InputError, match="holds a pipeline"):
        train_small("tagger", force=True)
    listing.write_text("{}")
    with pytest.raises(InputError, match="is not from elit-bert"):
        train_small("pipeline")


def test_a_retrained_model_stays_private(train_small, tmp_path):
    train_small("tagger")
    (tmp_path / "model" / "model.json").chmod(0o600)
    train_small("tagger", seed=2, force=True)
    assert stat.S_IMODE((tmp_path / "model" / "model.json").stat().st_mode) == 0o600


def test_an_export_replaces_only_an_export_and_only_whole(train_small, tmp_path, monkeypatch):
    tree, tagger = (train_small(task, out=task).folder for task in ("tree", "tagger"))
    (out := tmp_path / "export").mkdir()
    (out / "encoder.onnx").write_text("mine")
    with pytest.raises(InputError, match=r"encoder\.onnx is not from an export"):
        elit_bert.export(tree, out, force=True)
    (out / "encoder.onnx").rename(out / "mine.onnx")
    elit_bert.export(tree, out)
    before, write_bytes = contents(out), Path.write_bytes

    def fill_the_disk(path, content):
        if "xpos" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_the_disk)
        elit_bert.export(tagger, out, force=True)
    assert contents(out) == before
    written = elit_bert.export(tagger, out, force=True)
    assert set(contents(out)) == {"mine.onnx", *(path.name for path in written)}
