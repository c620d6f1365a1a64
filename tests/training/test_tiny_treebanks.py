"""A tiny treebank: its settings, swapped subtrees, given cells, and calibrated probabilities."""

import json

import numpy as np
import pytest

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.corpus.contents import tree_fault
from elit_bert.embeddings.given import GivenCells
from elit_bert.models.calibration import calibrating, fit_calibration
from elit_bert.models.folder import read_result
from elit_bert.tasks.catalog import preset_config
from elit_bert.training.network_trainer import SentenceData
from elit_bert.training.tiny_treebanks import Recombiner, with_tiny_defaults
from tests.support import DEV, ROOT, SMALL, TEST, TRAIN, with_feats

ALL_BUT_TAGS = ["lemma", "head", "deprel", "edges"]


def test_only_a_tiny_joint_parser_without_a_transformer_gets_other_settings():
    corpus = list(elit_bert.read(TRAIN))
    usual = preset_config("joint", "fast")
    plain = usual.updated({"inputs.bert": "none"})
    tiny = with_tiny_defaults("joint", plain, corpus, {"training.epochs"})
    assert tiny.encoder.size < usual.encoder.size and tiny.training.swap_rate
    assert tiny.training.epochs == usual.training.epochs  # The user chose that very value.
    assert with_tiny_defaults("joint", usual, corpus, set()) == usual
    assert with_tiny_defaults("joint", plain, 20 * corpus, set()) == plain
    for preset in ("paper", "cpu"):
        papers = preset_config("tree", preset).updated({"inputs.bert": "none"})
        assert with_tiny_defaults("tree", papers, corpus, set()) == papers


def test_swapped_subtrees_make_new_trees_of_the_same_relations():
    def relations(sentences):
        return {
            (t.upos, t.deprel, s[t.head - 1].upos if t.head else None, t.head > word)
            for s in sentences
            for word, t in enumerate(s, start=1)
        }

    corpus = list(elit_bert.read(TRAIN))
    recombiner, random = Recombiner(corpus, 0.5), np.random.default_rng(1)
    varied = [recombiner.vary(sentence, random) for sentence in corpus]
    assert corpus == list(elit_bert.read(TRAIN))
    assert sum(new.forms != old.forms for new, old in zip(varied, corpus, strict=True)) > 60
    assert any(len(new) != len(old) for new, old in zip(varied, corpus, strict=True))
    assert not any(map(tree_fault, varied)) and relations(varied) <= relations(corpus)


def test_each_given_feature_is_marked_and_unknown_values_are_not():
    given = GivenCells({"upos": ["NOUN"], "feats": ["Case=Acc", "Case=Nom|Number=Plur", "_"]})
    words = [Token("a", upos="NOUN", feats="Case=Acc|Number=Plur"), Token("b", upos="X", xpos="N")]
    marks = np.zeros((2, 1, len(given.entries)))
    given.mark(marks, [Sentence(words)], None)
    marked = [given.entries[place] for place in np.flatnonzero(marks[0, 0])]
    assert marked == ["feats Case=Acc", "feats Number=Plur", "upos NOUN"] and not marks[1].any()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    settings = SMALL | {"training.steps": 40, "head.graph": False}
    options = {"dev": with_feats(DEV), "bert": "none", "device": "cpu", "settings": settings}
    elit_bert.train("joint", with_feats(TRAIN), out, **options)
    return out


def head_probabilities(model, sentences, **options):
    found = model.predict(sentences, probabilities=True, **options)
    return [token.probabilities["head"] for sentence in found for token in sentence]


def test_given_tags_count_only_with_keep_existing(folder, runtime):
    model, gold = elit_bert.load(folder, runtime=runtime), with_feats(TEST)
    from_words = head_probabilities(model, [sentence.forms for sentence in gold])
    assert head_probabilities(model, gold) == from_words

    def unlabelled_hits(tags):
        drafts = [sentence.copy().clear(ALL_BUT_TAGS) for sentence in gold]
        for token in (token for draft in drafts for token in draft):
            token.form = "unknown"
            token.upos, token.xpos, token.feats = tags(token)
        found = model.predict(drafts, keep_existing=True)
        pairs = zip(gold, found, strict=True)
        return sum(a.head == b.head for pair in pairs for a, b in zip(*pair, strict=True))

    right = unlabelled_hits(lambda token: (token.upos, token.xpos, token.feats))
    assert right > 1.3 * unlabelled_hits(lambda token: ("_", "_", "_"))


def test_the_stored_calibration_changes_probabilities_and_no_decision(folder):
    model, gold = elit_bert.load(folder), with_feats(DEV)
    assert {"upos", "head", "head with tags"} <= model.description.calibration.keys()
    found, calibrated = model(gold), head_probabilities(model, gold)
    hits = [a.head == b.head for pair in zip(gold, found) for a, b in zip(*pair)]  # noqa: B905
    assert np.mean(calibrated) == pytest.approx(np.mean(hits), abs=0.02)
    model.description.calibration = {}
    assert model(gold) == found and head_probabilities(model, gold) != calibrated


def test_calibration_lowers_overconfidence_and_spares_given_cells():
    gold = [Sentence([Token("w", upos="A" if n % 5 else "B") for n in range(500)])]
    found = [Sentence([Token("w", upos="A", probabilities={"upos": 0.99}) for _ in range(500)])]
    words = [Token("w", probabilities={}), Token("w", upos="A", probabilities={"upos": 0.99})]
    with calibrating([Sentence(words)], fit_calibration(gold, found)):
        words[0].upos, words[0].probabilities["upos"] = "A", 0.99
    assert [word.probabilities["upos"] for word in words] == pytest.approx([0.8, 0.99], abs=0.01)


def test_a_word_with_a_given_tag_has_a_calibration_of_its_own():
    words = [Token("w", probabilities={}), Token("w", upos="A", probabilities={})]
    with calibrating([Sentence(words)], {"head": (0.5, 0.0), "head with tags": (1.0, 0.0)}):
        for word in words:
            word.head, word.probabilities["head"] = 0, 0.9
    assert [word.probabilities["head"] for word in words] == [0.75, 0.9]


def test_the_last_weights_are_kept_whatever_their_score(train_small, monkeypatch):
    scores = iter([50.0, 40.0])
    monkeypatch.setattr(SentenceData, "evaluate", lambda _: next(scores))
    model = train_small("joint", {"training.steps": 2, "training.eval_steps": 1})
    log = map(json.loads, (model.folder / "log.jsonl").read_text().splitlines())
    assert [entry["best"] for entry in log] == [True, True]
    assert read_result(model.folder)["best"] == 40


def test_training_scores_calibrate_nothing(train_small):
    assert train_small("tagger", {"training.steps": 1}, dev=TRAIN).description.calibration == {}


def test_init_goes_on_with_and_without_the_input_of_given_cells(folder, bert, tmp_path):
    older, moved = ROOT / "tests/stored/format2/joint", {"inputs.bert": str(bert)}
    for name, init, changes in (("a", older, moved), ("b", folder, {"head.tree": False})):
        settings = {"training.steps": 1, "head.graph": False} | changes
        model = elit_bert.train("joint", TRAIN, tmp_path / name, init=init, settings=settings)
        assert bool(model.featurizer.given) == (init == folder)
