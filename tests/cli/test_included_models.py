"""What a new user does: the shipped model, and a wheel outside the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import elit_bert
from elit_bert.embeddings.bert.hub import cached_snapshot
from elit_bert.models.folder import INCLUDED_MODELS, read_description
from tests.support import ROOT, TEST, run_command

PACKAGE = ROOT / "elit_bert"
NAMES = "Ida Lee left Microsoft and flew to New Delhi."
ENTITIES = [("PER", "Ida Lee"), ("ORG", "Microsoft"), ("LOC", "New Delhi")]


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


@pytest.mark.parametrize("name", ["english", "english-fast"])
def test_a_shipped_pipeline_takes_text_words_and_sentences(name):
    english, gold = elit_bert.load(name), list(elit_bert.read(TEST))
    first, second = english("We don't know. It's late!")
    assert (first.forms, second.text) == (["We", "do", "n't", "know", "."], "It's late!")
    for given in (gold, [sentence.forms for sentence in gold]):
        assert elit_bert.evaluate(gold, english(given))["las"] > 85
    assert english.models[-1].description.model_labelled.words > 400_000


def test_english_finds_entities_and_english_fast_says_that_it_does_not(english):
    (sentence,) = english(NAMES)
    assert [(entity.label, entity.text) for entity in sentence.entities] == ENTITIES
    assert english("It rains.")[0].entities == []
    with pytest.raises(elit_bert.InputError, match="find no entities; use english"):
        print(elit_bert.load("english-fast")(NAMES)[0].entities)


def test_an_entity_ends_before_the_clitic_in_its_token(english):
    (sentence,) = english("We met Elizabeth's friend.")
    assert [entity[:4] for entity in sentence.entities] == [("PER", "Elizabeth", 7, 16)]
    gold = elit_bert.Sentence.from_forms(["We", "met", "Elizabeth", "'s", "friend."])
    gold = gold.with_span_labels("ner", ["O", "O", "B-PER", "O", "O"])
    assert elit_bert.evaluate([gold], [sentence])["span_f"] == 100


def test_english_large_gives_graphs_and_entities():
    bert = read_description(INCLUDED_MODELS["english-large"][-1]).bert
    assert (bert.name, bert.is_included) == ("FacebookAI/roberta-base", False)
    if not cached_snapshot(bert.name, bert.revision):
        pytest.skip("RoBERTa has not been downloaded")
    (sentence,) = elit_bert.load("english-large", int8=False)(NAMES)
    assert [(entity.label, entity.text) for entity in sentence.entities] == ENTITIES
    assert [edge[:2] for edge in sentence[0].edges] == [(3, "nsubj"), (6, "nsubj")]


@pytest.mark.parametrize("name", ["english", "english-fast", "english-large"])
def test_a_shipped_parser_spells_out_no_rare_word_or_address(name):
    stored = (INCLUDED_MODELS[name][-1] / "model.json").read_text("utf-8")
    assert not re.search(r"(?i)\w@enron\.com|https?://\w+\.|Mustansiriyah|Saddamites", stored)


def test_the_shipped_models_are_small_and_need_nothing_else(tmp_path, monkeypatch):
    files = (PACKAGE / "english").rglob("*")
    assert sum(path.stat().st_size for path in files) <= 38_000_000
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
