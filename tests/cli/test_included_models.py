"""What a new user does: the shipped model, and a wheel outside the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

import elit_bert
from elit_bert.models.folder import INCLUDED_MODELS
from tests.support import ROOT, TEST, run_command

PACKAGE = ROOT / "elit_bert"


@pytest.mark.parametrize("flags", [(), ("--model", "english-fast")], ids=["default", "fast"])
def test_a_shipped_model_parses_a_pipe(flags):
    run = run_command("predict", "-", *flags, stdin="The café opens early.\n".encode())
    rows = [line.split("\t") for line in run.stdout.decode().splitlines() if line[:1].isdigit()]
    assert [(row[1], row[6], row[7]) for row in rows] == [
        ("The", "2", "det"),
        ("café", "3", "nsubj"),
        ("opens", "0", "root"),
        ("early", "3", "advmod"),
        (".", "3", "punct"),
    ]
    assert run.stderr == b""


@pytest.mark.parametrize("name", INCLUDED_MODELS)
def test_a_shipped_pipeline_takes_text_words_and_sentences(name):
    english, gold = elit_bert.load(name), list(elit_bert.read(TEST))
    first, second = english("We don't know. It's late!")
    assert (first.forms, second.text) == (["We", "do", "n't", "know", "."], "It's late!")
    for given in (gold, [sentence.forms for sentence in gold]):
        assert elit_bert.evaluate(gold, english(given))["las"] > 85
    assert english.models[-1].description.model_labelled.words > 1_000_000


def test_the_shipped_models_are_small_and_need_nothing_else(tmp_path, monkeypatch):
    files = (PACKAGE / "english").rglob("*")
    assert sum(path.stat().st_size for path in files) <= 30_000_000
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    # `--bert` is meant for another model of a pipeline, whose encoder has moved.
    run = run_command("predict", "-", "--bert", "elsewhere", stdin=b"It rains.")
    assert b"\tnsubj\t" in run.stdout, run.stderr


def test_a_misspelt_model_gets_the_shipped_names():
    with pytest.raises(elit_bert.InputError, match=r"no such folder.*english, english-fast"):
        elit_bert.load("english_fast")


def test_a_file_does_not_hide_a_shipped_model(tmp_path, monkeypatch):
    (tmp_path / "english-fast").write_text("It rains.")
    monkeypatch.chdir(tmp_path)
    (sentence,) = elit_bert.predict("english-fast", "english-fast")
    assert sentence.forms == ["It", "rains", "."]


def test_a_folder_hides_a_shipped_model_of_its_name(tmp_path, monkeypatch):
    shutil.copytree(INCLUDED_MODELS["english"][0], tmp_path / "english-fast")
    monkeypatch.chdir(tmp_path)
    assert elit_bert.load("english-fast").task == "segmenter"
    assert [model.task for model in elit_bert.load("english").models] == ["segmenter", "joint"]


@pytest.mark.parametrize(
    "first",
    [
        "The prize went to Sara Lind and Prof. J. K. Moreau of St. Andrews.",
        "Amara Okafor opened the shop in May.",
        "She thanked Nora Hope for the help.",
    ],
)
def test_the_shipped_segmenter_keeps_these_names_within_their_sentence(first):
    found = elit_bert.load()(f"{first} They didn't come.")
    assert [sentence.text for sentence in found] == [first, "They didn't come."]


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    unwanted = shutil.ignore_patterns("__pycache__")
    copied = shutil.copytree(PACKAGE, tmp_path / "source/elit_bert", ignore=unwanted)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copied.parent)
    expected = {str(p.relative_to(copied.parent)) for p in copied.rglob("*") if p.is_file()}
    build = "import sys; from setuptools.build_meta import build_wheel; build_wheel(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=copied.parent, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("elit_bert/")} == expected
