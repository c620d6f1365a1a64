import numpy as np
import pytest

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.sentence import is_projective
from elit_bert.transition import oracles
from tests.support import tabbed

TRAIN = """
1 the _ DET _ _ 2 det _ _
2 dog _ NOUN _ _ 0 root _ _

1 the _ DET _ _ 3 det _ _
2 ran _ VERB _ _ 0 root _ _
3 dog _ NOUN _ _ 2 nsubj _ _

# sent_id = loop
1 the _ DET _ _ 2 det _ _
2 ☃ _ NOUN _ _ 1 nsubj _ _
"""
DEV = """
1 the _ DET _ _ 2 det _ _
2 dog _ NOUN _ _ 0 root _ _

1 oh _ INTJ _ _ 0 root _ _
2 dog _ NOUN _ _ _ _ _ _
"""


def test_the_report_has_each_finding(file, bert, capsys):
    train, dev, vectors = file(tabbed(TRAIN), "a"), file(tabbed(DEV), "b"), file("the 1 2\n", "v")
    flags = ["--vectors", vectors, "--bert", bert, "--max-words", 2]
    assert main(["data", "check", *map(str, (train, dev, *flags))]) == 0
    first, second = capsys.readouterr().out.split(f"\n{dev}\n")
    for finding in (
        "sentences: 3 (conllu); words: 7, 4 distinct",
        "UPOS tags (3): DET 3, NOUN 3, VERB 1",
        "trees: 2; non-projective: 1; incomplete: 0",
        'line 8: sentence loop "the ☃": its heads form a cycle',
        f"with 3 words: {train}, line 4",
        "too long: 1",
        "covered by the vectors: 42.86%",
        "with [UNK] in the encoder: 14.29%",
    ):
        assert finding in first
    for finding in (
        "UPOS tags missing from training (1): INTJ 1",
        "unseen in training: 25.00%",
        "incomplete: 1",
        f"sentences of {dev} that are also in {train}: 1",
    ):
        assert finding in second


def test_projectivity_agrees_with_the_parsers_lifting():
    random, outcomes = np.random.default_rng(0), set()
    for length in [*range(1, 9)] * 40:
        order, heads = random.permutation(length) + 1, np.zeros(length + 1, np.int64)
        for place in range(1, length):
            heads[order[place]] = order[random.integers(place)]
        sentence = Sentence([Token("a", head=int(head)) for head in heads[1:]])
        outcomes.add((is_projective(sentence), oracles.lift(heads) == 0))
    assert outcomes == {(True, True), (False, False)}


@pytest.mark.parametrize("is_foreign", [False, True])
def test_training_warns_of_poor_coverage(is_foreign, train_small, file, bert, caplog):
    corpus = list(elit_bert.read(file(tabbed(DEV))))[:1]
    for token in corpus[0]:
        token.form = "☃" if is_foreign else token.form
    vectors = file("the 1 2\ndog 3 4\n", "v")
    train_small("tagger", corpus=corpus, dev=corpus, bert=bert, vectors=vectors)
    assert ("cover only 0%" in caplog.text, "no pieces for 100%" in caplog.text) == (
        is_foreign,
    ) * 2
