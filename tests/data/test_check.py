from collections import Counter

import numpy as np
import pytest

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.contents import is_projective
from elit_bert.data.check import find_typos
from elit_bert.transition import systems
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
        "with [UNK] in the transformer: 14.29%",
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
        outcomes.add((is_projective(sentence), systems.lift(heads) == 0))
    assert outcomes == {(True, True), (False, False)}


@pytest.mark.parametrize("is_foreign", [False, True])
def test_training_warns_of_poor_coverage(is_foreign, train_small, file, bert, caplog):
    corpus = list(elit_bert.read(file(tabbed(DEV))))[:1]
    for token in corpus[0]:
        token.form = "☃" if is_foreign else token.form
    vectors = file("the 1 2\ndog 3 4\n", "v")
    train_small("tagger", corpus=corpus, dev=corpus, bert=bert, vectors=vectors)
    assert ("cover only 0%" in caplog.text, "no subwords for 100%" in caplog.text) == (
        is_foreign,
    ) * 2


def test_slips_are_reported_with_their_lines(file):
    sound = """
        # text = Dogs cannot
        1 Dogs dog NOUN NNS Number=Plur 2 nsubj:pass _ _
        2-3 cannot _ _ _ _ _ _ _ _
        2 can can VERB MD _ 0 root _ _
        3 not not PART RB _ 2 advmod _ _
    """
    slips = {"= Dogs": "= Cats", "Number": "Numbre", "pass": "pas", "MD _": "DM Fin", "PART": "PRT"}
    slipped = sound
    for old, new in slips.items():
        slipped = slipped.replace(old, new)
    report = elit_bert.check_data([file(tabbed(sound) * 20, "a"), file(tabbed(slipped), "b")])
    assert "likely typos: 0\n  malformed FEATS: 0\n" in report
    for finding in (
        "line 1: 'Cats cannot' stands where word 1 is 'Dogs'",
        "line 2: 'Dogs' has the feature Numbre=Plur; is it Number=Plur?",
        "line 2: 'Dogs' has the label nsubj:pas; is it nsubj:pass?",
        "line 4: 'can' has the XPOS DM; is it MD?",
        "line 4: 'Fin' in Fin is not Name=Value",
        "line 5: 'not' has the UPOS PRT; is it PART?",
    ):
        assert finding in report


@pytest.mark.parametrize(
    ("counts", "universal", "typos"),
    [
        ({"NN": 90, "NNN": 1, "nn": 2, "NNS": 30, "UH": 1}, (), {"NNN": "NN", "nn": "NN"}),
        ({"NN": 9, "NNS": 1}, (), {}),
        ({"Person=3": 90, "Person=1": 1}, (), {}),
        ({"nsubj": 90, "csubj": 1, "subject": 1}, ("nsubj", "csubj"), {"subject": "csubj"}),
        ({"SBJ": 9, "OBJ": 1}, ("nsubj", "obj"), {}),
        ({"NS1": 90, "SN1": 1} | {f"NS{case}": 1 for case in range(2, 8)}, (), {"SN1": "NS1"}),
    ],
)
def test_a_rare_label_alone_is_no_typo(counts, universal, typos):
    assert find_typos(Counter(counts), universal).keys() == typos.keys()
