"""The reference corpora, samples and awkward inputs, where they are present."""

import numpy as np
import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.corpus.rendering import render_corpus
from elit_bert.embeddings.static import open_vectors
from tests.support import SHARED, needs_shared

pytestmark = needs_shared
INPUTS = SHARED / "inputs"
REFUSED = {
    "short-row": "line 6: expected 10",
    "head-out-of-range": "line 6: the head",
    "head-not-a-number": "line 6: the head",
    "id-skipped": "line 7: expected word ID",
    "gbk": "--encoding",
}


def found(pattern):
    paths = sorted(SHARED.glob(pattern))
    assert paths
    return paths


def test_every_way_of_saving_reads_the_same(capsysbinary):
    for path in found("inputs/same/*"):
        assert main(["convert", str(path), "--to", "conllu"]) == 0
        assert capsysbinary.readouterr().out == (INPUTS / "clean.conllu").read_bytes()


@pytest.mark.parametrize("task", ["tagger", "tree", "graph", "transition"])
def test_prediction_changes_only_its_own_columns(task, train_small, bert):
    model = train_small(task, {"transition.perceptron_epochs": 1}, bert=bert)
    before = list(elit_bert.read(found("inputs/keep/*")))
    for given, predicted in zip(before, model.predict(before), strict=True):
        for old, new in zip(given, predicted, strict=True):
            assert all(new.has(column) for column in model.columns if column != "lemma")
            for column in model.columns:
                setattr(new, column, getattr(old, column))
            if "head" in model.columns and old.head is not None:
                assert not new.edges  # A new tree drops the graph that belonged to the old one.
                new.edges = old.edges
        kept = [row for row in given.extra_rows if task == "tagger" or not row.is_empty_node]
        assert (predicted.tokens, predicted.comments) == (given.tokens, given.comments)
        assert predicted.extra_rows == kept


def test_every_command_refuses_each_fault_in_one_message(train_small, bert, tmp_path, capsys):
    train_small("tagger")
    for name, cause in REFUSED.items():
        path = INPUTS / "refuse" / f"{name}.conllu"
        for command in (
            ["convert", path],
            ["evaluate", path, path],
            ["data", "check", path],
            ["embed", path, "--bert", bert],
            ["predict", path, "--model", tmp_path / "model"],
            ["train", "tree", "--train", path, "--out", tmp_path / "new"],
            ["train", "charlm", "--train", path, "--out", tmp_path / "new"],
        ):
            assert main(list(map(str, command))) == 2
            (message,) = capsys.readouterr().err.splitlines()
            assert f"{path}, line " in message and cause in message
    assert list(elit_bert.read(INPUTS / "refuse/gbk.conllu", encoding="gbk"))


@pytest.mark.parametrize("task", ["tree", "transition"])
def test_a_cycle_is_no_training_data(task, train_small):
    with pytest.raises(elit_bert.InputError, match=r"cycle\.conllu, line \d+: sentence.*a cycle"):
        train_small(task, corpus=INPUTS / "refuse/cycle.conllu")


def test_both_vector_files_agree():
    words = ["the", ". . .", "1990", "à\xa0la"]
    first, second = (open_vectors(path) for path in INPUTS.glob("vectors/*"))
    assert first.words == second.words == words and first.size == 3
    assert np.array_equal(first.lookup(words), second.lookup(words))


@pytest.mark.parametrize(
    "pattern",
    [
        "corpora/*/*.conllu",
        "corpora/*/*.conll",
        "formats/*/*.sdp",
        "formats/*/*.test",
        "inputs/keep/*",
    ],
)
def test_every_corpus_reads_and_conllu_and_sdp_are_written_back_unchanged(pattern):
    for path in found(pattern):
        written = "".join(render_corpus(elit_bert.read(path))).encode()
        assert written == path.read_bytes() if path.suffix in (".conllu", ".sdp") else written


def test_a_sentence_of_523_words_is_parsed_whole(train_small, bert):
    corpus = elit_bert.read(sorted((SHARED / "corpora/ud-cs-cltt").glob("*.conllu")))
    longest = max(corpus, key=len)
    (parsed,) = train_small("joint", bert=bert).predict([longest.forms])
    assert len(parsed) == 523 and [token.head for token in parsed].count(0) == 1
