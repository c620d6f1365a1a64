"""Going on from a model, holding out, stopping early, and completing partial annotation."""

import random

import pytest

import elit_bert
from elit_bert import Edge, InputError, Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.contents import tree_fault
from elit_bert.models.folder import read_result
from elit_bert.training.preparation import hold_out
from tests.support import DEV, TASKS, TEST, TRAIN, tabbed, with_feats

BRIEFLY = {"training.steps": 60, "training.learning_rate": 0.01}
HARDLY = {"training.steps": 1, "training.learning_rate": 1e-9}
every_task = pytest.mark.parametrize("task", [*TASKS, "joint"])


def strange_sentence():
    """Its words and labels sort before the sample's, so that every row has to move."""
    return Sentence(
        [
            Token("!a", "Zz", "AAA", "!", "A=b", 0, "root", (Edge(0, "root"),)),
            Token("!a", "Zz", "AAA", "!", "A=b", 1, "aaa:a", (Edge(1, "aaa:a"),)),
        ]
    )


@every_task
def test_a_new_model_starts_as_the_old_one_and_learns_new_labels(task, train_small, bert, tmp_path):
    corpus = with_feats(TRAIN)
    old = train_small(task, BRIEFLY | {"head.split_subtypes": True}, corpus, bert=bert, out="old")
    new = [strange_sentence()] * 20

    def go_on(settings, out):
        options = {"init": tmp_path / "old", "settings": settings, "device": "cpu"}
        return elit_bert.train(task, new, tmp_path / out, dev=new, **options)

    started = go_on(HARDLY, "started")
    known = corpus[:20]  # The old labels score high here, so the untrained new ones never win.
    before, after = (list(model.predict(known)) for model in (old, started))
    scores = elit_bert.evaluate(before, after)
    assert min(scores[key] for key in scores.keys() & {"upos", "xpos", "lemma", "las", "lf"}) > 97
    expected = new[0].copy().clear(["edges"] if task == "tree" else [])
    assert list(go_on(BRIEFLY, "learned").predict(new[:1])) == [expected]


def test_what_cannot_go_on_from_a_model_is_refused(train_small, bert, tmp_path):
    train_small("tree", out="old")
    for task, settings, options, message in [
        ("joint", {}, {}, "needs a joint model, but .*old holds a tree model"),
        ("tree", {"encoder.size": 8}, {}, "do not fit the network in .*old"),
        ("tree", {"encoder.layers": 2}, {}, "do not fit the network in .*old"),
        ("tree", {}, {"bert": bert}, "inputs.bert differs"),
        ("tree", {}, {"out": "old", "force": True}, "--out must differ from --init"),
    ]:
        with pytest.raises(InputError, match=message):
            train_small(task, settings, init=tmp_path / "old", **options)


def test_the_initial_model_is_part_of_a_run(train_small, tmp_path):
    train_small("tree", out="old")
    train_small("tree", init=tmp_path / "old")
    with pytest.raises(InputError, match="differs in initial model"):
        train_small("tree")


@pytest.mark.parametrize("size", [300, 12_000])
def test_the_hold_out_is_stable_as_a_corpus_grows(size):
    texts = [f"sentence {number}" for number in range(2 * size)]
    train, dev = hold_out(texts[:size], str)
    assert min(size / 15, 999) < len(dev) <= min(size / 7, 1000) and len(train + dev) == size
    more_train, more_dev = hold_out(texts[::-1] + texts[:50], str)
    assert set(train) <= set(more_train) and not set(more_train) & set(more_dev)


def test_training_stops_when_dev_scores_stop_rising(train_small, tmp_path):
    usual = {"training.stop_after": 10, "training.keep_last": False}  # Tiny treebanks go on.
    train_small("joint", HARDLY | usual | {"training.steps": 500, "training.eval_steps": 1})
    result = read_result(tmp_path / "model")
    assert result["dev_scores"].index(result["best"]) == result["steps"] - 11 < 100


@every_task
def test_only_empty_cells_are_filled(task, train_small):
    model, draw = train_small(task, corpus=with_feats(TRAIN)), random.Random(1)
    partial, empty = [*with_feats(TEST), strange_sentence()], Token("")
    for token in (token for sentence in partial for token in sentence):
        for column in model.columns:
            if draw.random() < 0.5:
                setattr(token, column, getattr(empty, column))
    for given, done in zip(partial, model.predict(partial, keep_existing=True), strict=True):
        assert tree_fault(done) is None
        for before, after in zip(given, done, strict=True):
            for column in model.columns:
                assert after.has(column) or column == "feats"
                assert not before.has(column) or getattr(before, column) == getattr(after, column)


def test_the_tree_is_built_around_what_is_given(train_small):
    model = train_small("joint", BRIEFLY)
    sentence = next(elit_bert.read(TRAIN)).clear(model.columns)  # The dog chased a small cat.
    assert next(model.predict([sentence], keep_existing=True))[2].head == 0
    for column, value in (("head", 0), ("deprel", "root")):
        given = sentence.copy()
        setattr(given[0], column, value)
        (done,) = model.predict([given], keep_existing=True)
        assert [token.head == 0 for token in done] == [True] + [False] * 6


def test_a_whole_file_is_kept_whole_and_a_cycle_is_refused(train_small, file, tmp_path, capsys):
    train_small("joint")
    flags = ["--model", str(tmp_path / "model"), "--keep-existing"]
    whole = file(tabbed("1 Go go X Y A=b 0 root 1.1:dep _\n1.1 x _ _ _ _ _ _ 0:root _"))
    for path in (whole, DEV):
        assert main(["predict", str(path), *flags]) == 0
        lines = capsys.readouterr().out.splitlines(keepends=True)
        assert "".join(x for x in lines if not x.startswith("# predicted")) == path.read_text()
    cycle = file(tabbed("1 a _ _ _ _ 2 _ _ _\n2 b _ _ _ _ 1 _ _ _"))
    assert main(["predict", str(cycle), *flags]) == 2
    assert 'line 1: sentence "a b" has heads that no tree can keep' in capsys.readouterr().err
