"""`review` and `compare --folds`, which share the jackknife's folds."""

import json

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.data.jackknife import split_into_folds
from tests.support import DEV, ROOT, SMALL, TEST, TRAIN, as_flags

MODEL = ROOT / "tests" / "stored" / "format2" / "joint"
BRIEFLY = ["--bert", "none", "--device", "cpu", "--folds", "2", *as_flags(SMALL)]


def run(capsys, *arguments):
    status = main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def test_folds_hold_out_each_sentence_once_and_never_teach_a_copy():
    corpus = [elit_bert.Sentence.from_forms(word) for word in "abcdea"]
    folds = split_into_folds(corpus, 3)
    assert [sentence for fold in folds for sentence in fold.held_out] == corpus
    assert [sentence.forms for sentence in folds[0].without_copies().train] == [["c"], ["d"], ["e"]]
    for count, message in ((1, "at least 2"), (7, "too few")):
        with pytest.raises(elit_bert.InputError, match=message):
            split_into_folds(corpus, count)


def test_the_least_sure_sentences_come_first_and_make_a_draft(bert, tmp_path, capsys):
    draft = tmp_path / "draft.conllu"
    command = ["review", TEST, "--model", MODEL, "--bert", bert, "-o", draft]
    ranked = list(map(json.loads, run(capsys, *command[:-2], "--json").splitlines()))
    assert len(ranked) == len(list(elit_bert.read(TEST)))
    probabilities = [record["probability"] for record in ranked]
    assert probabilities == sorted(probabilities) and probabilities[0] < probabilities[-1]
    assert len(run(capsys, *command, "--top", 3).splitlines()) == 1 + 3
    predicted = {s.text: s.tokens for s in elit_bert.predict(TEST, MODEL, bert=bert)}
    expected = [predicted[record["text"]] for record in ranked[:3]]
    assert [sentence.tokens for sentence in elit_bert.read(draft)] == expected
    assert "may hold your corrections" in run(capsys, *command)
    assert "--folds only without --model" in run(capsys, *command, "--folds", 3)
    assert "--output only with --model" in run(capsys, "review", TEST, "-o", draft)


def test_planted_errors_are_found_with_their_lines(tmp_path, capsys):
    lines = TRAIN.read_text("utf-8").splitlines()
    articles = [n for n, line in enumerate(lines) if "\tthe\tthe\tDET\t" in line]
    planted = {}
    for place, (cell, column, wrong, right) in zip(
        articles[3::15],
        [(7, "deprel", "obj", "det"), (3, "upos", "NOUN", "DET"), (2, "lemma", "a", "the")],
        strict=False,
    ):
        cells = lines[place].split("\t")
        lines[place] = "\t".join([*cells[:cell], wrong, *cells[cell + 1 :]])
        planted[place + 1, column] = wrong, right
    (treebank := tmp_path / "treebank.conllu").write_text("\n".join(lines) + "\n", "utf-8")
    command = ["review", treebank, *BRIEFLY, "--set=training.steps=50", "--set=head.graph=false"]
    records = list(map(json.loads, run(capsys, *command, "--json").splitlines()))
    first = {(r["line"], r["column"]): (r["found"], r["proposed"]) for r in records[:10]}
    assert len(planted) == 3 and planted.items() <= first.items()
    probabilities = [record["probability"] for record in records]
    assert probabilities == sorted(probabilities, reverse=True)
    assert "[the]" in run(capsys, *command, "--top", 10)

    # A changed file is reviewed anew, also if it now has a cycle.
    lines[4] = lines[4].replace("\t0\troot", "\t2\troot")
    treebank.write_text("\n".join(lines) + "\n", "utf-8")
    assert run(capsys, *command, "--set=training.steps=1").startswith("line")


def test_compare_scores_each_sentence_by_a_model_that_never_saw_it(tmp_path, capsys):
    out = tmp_path / "study"
    options = {"seeds": [1], "bert": "none", "device": "cpu", "settings": SMALL}
    scores = elit_bert.compare("tagger", TRAIN, out, folds=2, **options)
    folds = sorted(out.glob("runs/*/fold*"))
    predicted = [s for fold in folds for s in elit_bert.read(fold / "test.conllu")]
    gold = list(elit_bert.read(TRAIN))
    pairs = [pair for both in zip(gold, predicted, strict=True) for pair in zip(*both, strict=True)]
    accuracy = 100 * sum(right.xpos == found.xpos for right, found in pairs) / len(pairs)
    assert scores[str(TRAIN)]["Baseline"]["xpos"] == [pytest.approx(accuracy)]
    for folder, taught in zip(folds, (gold[40:], gold[:40]), strict=True):
        words = {token.form.lower() for sentence in taught for token in sentence}
        assert set(elit_bert.load(folder / "model").vocabulary()) <= words
    assert "in 2 folds" in (out / "report.md").read_text("utf-8")
    command = ["compare", "tagger", "--train", TRAIN, "--out", out, "--seeds", 1, *BRIEFLY]
    assert f"{accuracy:.2f}" in run(capsys, *command)
    assert "leave out --dev" in run(capsys, *command, "--dev", TRAIN)
    with pytest.raises(elit_bert.InputError, match="either --test or --folds"):
        elit_bert.compare("tagger", TRAIN, out, folds=2, test=DEV)
