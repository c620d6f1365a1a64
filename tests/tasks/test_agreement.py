import numpy as np
import pytest

from elit_bert import Sentence, Token
from elit_bert.tasks.base import Agreement, ClassHead, collect_combinations
from tests.support import TEST, TRAIN, with_feats

LABELS = {"upos": ["NOUN", "VERB"], "xpos": ["NN", "VBD"], "feats": ["Tense=Past", "_"]}
NOUN, VERB = ("NOUN", "NN", "_"), ("VERB", "VBD", "Tense=Past")


def decoded(leads, given=("_", "_", "_"), taught=(NOUN, VERB)):
    """`leads` says by how much each head prefers its first label."""
    corpus = [Sentence([Token("w", "w", *values) for values in taught])] * 2
    heads = [ClassHead(column, labels) for column, labels in LABELS.items()]
    token = Token("w", "w", *given)
    scores = [np.array([[[lead, 0]]], np.float32) for lead in leads]
    Agreement(heads, collect_combinations(corpus, LABELS)).decode(scores, [Sentence([token])])
    return token.upos, token.xpos, token.feats


@pytest.mark.parametrize(
    ("leads", "values"),
    [
        ((1, -2, 2), VERB),
        ((5, -2, 2), NOUN),
        ((30, -30, 1), ("NOUN", "VBD", "Tense=Past")),
    ],
)
def test_the_columns_agree_unless_the_evidence_is_strong(leads, values):
    assert decoded(leads) == values


def test_given_values_stay_and_the_others_follow_them():
    assert decoded((-9, -2, 2), given=("NOUN", "_", "_")) == NOUN
    assert decoded((-90, -50, 50), given=("NOUN", "_", "_")) == NOUN
    assert decoded((0, 0, 50), given=("NOUN", "VBD", "_")) == ("NOUN", "VBD", "_")
    assert decoded((3, 1, 5), given=("SYM", "_", "_")) == ("SYM", *VERB[1:])


def test_a_partly_annotated_word_counts_only_where_no_whole_one_does():
    assert decoded((5, -2, -1), taught=(NOUN, VERB, ("NOUN", "_", "_"))) == NOUN
    assert decoded((5, -2, -1), taught=(VERB, ("NOUN", "_", "_"))) == ("NOUN", "VBD", "_")


def test_even_an_untrained_joint_model_gives_only_what_training_had_together(train_small):
    def combinations(sentences):
        return {(t.upos, t.xpos, t.feats) for sentence in sentences for t in sentence}

    corpus = with_feats(TRAIN)
    model = train_small("joint", {"training.steps": 1}, corpus)
    assert combinations(model.predict(with_feats(TEST))) <= combinations(corpus)


def test_a_batch_gets_the_combinations_that_a_search_of_all_finds():
    random = np.random.default_rng(0)
    heads = [ClassHead(column, labels) for column, labels in LABELS.items()]
    known = [tuple(head.labels[n % len(head.labels)] for head in heads) for n in range(3)]
    corpus = [Sentence([Token("a", **dict(zip(LABELS, each, strict=True))) for each in known * 2])]
    scores = [random.random((60, 1, len(head.labels)), np.float32) for head in heads]
    sentence = Sentence([Token("a") for _ in range(60)])
    Agreement(heads, collect_combinations(corpus, LABELS)).decode(scores, [sentence])
    for word, token in enumerate(sentence):
        totals = [
            sum(s[word, 0, h.ids[label]] for s, h, label in zip(scores, heads, each, strict=True))
            for each in known
        ]
        assert tuple(getattr(token, column) for column in LABELS) == known[np.argmax(totals)]
