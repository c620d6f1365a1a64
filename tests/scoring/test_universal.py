import random

import pytest
from udtools import udeval

import elit_bert
from elit_bert import Edge, Sentence, Token
from elit_bert.corpus.words import ExtraRow
from tests.scoring.test_alignment_and_breakdowns import random_analysis
from tests.support import TEST, with_feats

OFFICIAL = {"alltags": "AllTags"} | {
    k: k.upper() for k in ("clas", "mlas", "blex", "elas", "eulas")
}
LABELS = ("nsubj", "nsubj:pass", "obl:in", "det", "case", "aux:pass", "punct", "odd")


def damage(sentences, draw, rate):
    for sentence in sentences:
        for token in sentence:
            changes = {
                "lemma": draw.choice("_ab"),
                "upos": draw.choice(["NOUN", "ADP"]),
                "xpos": "NN",
                "feats": draw.choice(["_", "Number=Sing", "Number=Sing|Style=Coll"]),
                "deprel": draw.choice(LABELS),
                "head": token.head and (sentence[token.head - 1].head or token.head),
                "edges": tuple(
                    Edge(draw.choice([0, 1, token.head]), label, draw.random() < 0.1)
                    for label in draw.sample([*LABELS[:4], "conj:or>obl", "conj>obl:in"], 2)
                ),
            }
            for column, value in changes.items():
                if draw.random() < rate:
                    setattr(token, column, value)
            token.edges = tuple(edge._replace(empty=int(edge.empty)) for edge in token.edges)
    return sentences


def assert_as_official(gold, system, folder):
    paths = [folder / "gold", folder / "system"]
    for sentences, path in zip((gold, system), paths, strict=True):
        elit_bert.write(sentences, path)
    official = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in paths))
    expected = {ours: 100 * official[theirs].f1 for ours, theirs in OFFICIAL.items()}
    scores = elit_bert.evaluate(*paths)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    return scores


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_score_as_in_udeval(seed, tmp_path):
    draw = random.Random(seed)
    gold, system = (damage(with_feats(TEST), draw, 0.15) for _ in range(2))
    scores = assert_as_official(gold, system, tmp_path)
    assert 0 < scores["mlas"] < scores["clas"] < 100 and scores["elas"] < scores["eulas"]


@pytest.mark.parametrize("seed", range(10))
def test_other_words_score_as_in_udeval(seed, tmp_path):
    draw = random.Random(seed)
    text = "".join(draw.choices("ab", k=400))
    gold, system = (damage(list(random_analysis(text, draw)), draw, 1) for _ in range(2))
    assert assert_as_official(gold, system, tmp_path)["words"] < 100


def test_a_score_needs_its_columns_and_the_ud_scorer():
    tagged = [sentence.clear(["head", "deprel", "edges"]) for sentence in elit_bert.read(TEST)]
    assert elit_bert.evaluate(tagged, tagged).keys() & OFFICIAL.keys() == {"alltags"}
    assert not elit_bert.evaluate(TEST, TEST, scorer="conllx").keys() & OFFICIAL.keys()


def test_words_without_annotation_score_their_segmentation():
    words = [Sentence.from_forms(["It", "rains"]), Sentence.from_forms(["Yes"])]
    assert elit_bert.evaluate(words, words) == {"tokens": 100, "words": 100, "sentences": 100}


def test_the_same_words_in_other_tokens_score_their_tokens():
    apart = Sentence([Token(form, upos="X") for form in ("I", "can", "not")])
    joined = Sentence(apart.tokens, extra_rows=[ExtraRow(1, ("2-3", "cannot", *"_" * 8))])
    scores = elit_bert.evaluate([joined], [apart])
    assert (scores["tokens"], scores["words"], scores["upos"]) == (40, 100, 100)
