"""Scores of files whose words differ, breakdowns, and significance."""

import json
import random
from itertools import pairwise

import pytest
from udtools import udeval

import elit_bert
from elit_bert import Edge, InputError, Sentence, Token
from elit_bert.cli.main import main
from elit_bert.corpus.words import ExtraRow
from tests.scoring.test_scorers import GOLD, SYSTEM
from tests.support import TEST

OFFICIAL = {"lemma": "Lemmas", "ufeats": "UFeats", "lf": "ELAS"}
OFFICIAL |= {key: key.title() for key in ("tokens", "words", "sentences")}
OFFICIAL |= {key: key.upper() for key in ("upos", "xpos", "uas", "las")}


def cut(items, draw, rate):
    ends = [0, *(n for n in range(1, len(items)) if draw.random() < rate), len(items)]
    return [items[start:end] for start, end in pairwise(ends)]


def random_analysis(text, draw):
    for forms in cut(cut(text, draw, 0.7), draw, 0.3):
        sentence = Sentence([])
        for form in forms:
            words = draw.choices("abA", k=draw.randint(2, 3)) if draw.random() < 0.25 else [form]
            if words[1:]:
                numbers = f"{len(sentence) + 1}-{len(sentence) + len(words)}"
                sentence.extra_rows.append(ExtraRow(len(sentence), (numbers, form, *"_" * 8)))
            for word in words:
                head, label = max(0, len(sentence) - draw.randint(0, 1)), draw.choice("pq")
                head = head or min(1, len(sentence))
                tags = (
                    draw.choice("xyzw_"),
                    *draw.choices("XY", k=2),
                    draw.choice(["_", "Case=A"]),
                )
                sentence.tokens.append(Token(word, *tags, head, label, (Edge(head, label),)))
        yield sentence


@pytest.mark.parametrize("seed", range(30))
def test_alignment_agrees_with_udeval(seed, tmp_path):
    draw = random.Random(seed)
    text, paths = "".join(draw.choices("ab", k=150)), [tmp_path / "gold", tmp_path / "system"]
    for path in paths:
        elit_bert.write(random_analysis(text, draw), path)
    official = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in paths))
    expected = {ours: 100 * official[theirs].f1 for ours, theirs in OFFICIAL.items()}
    scores = elit_bert.evaluate(*paths)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_other_text_or_another_scorer_is_refused():
    joined = [["Hiscut", "%", "``", "."]]
    assert elit_bert.evaluate([GOLD], joined)["words"] == pytest.approx(200 * 3 / 9)
    with pytest.raises(InputError, match="sentence 1 differs at word 1"):
        elit_bert.evaluate([GOLD], joined, scorer="conllx")
    with pytest.raises(InputError, match=r"the gold one has 'ut%``\.' in sentence"):
        elit_bert.evaluate([GOLD], [["His", "cat"]])
    with pytest.raises(InputError, match="need the same words"):
        elit_bert.evaluate([GOLD], joined, by="label")


@pytest.mark.parametrize(
    ("by", "scorer", "expected"),
    [
        ("label", "ud", {"nmod:f": 100, "punct:f": 0, "punct:gold": 2}),
        ("label", "ptb", {"nmod:poss:r": 0, "nmod:system": 1, "dep:f": 100}),
        ("length", "ud", {"1-10:f": 60}),
        ("distance", "ud", {"root:f": 100, "1:gold": 2, "2:r": 0, "3:gold": 1, "4-6:system": 1}),
    ],
)
def test_breakdowns(by, scorer, expected):
    scores = elit_bert.evaluate([GOLD], [SYSTEM], by=by, scorer=scorer)
    assert {key: scores[f"{by}:{key}"] for key in expected} == pytest.approx(expected)


def test_a_difference_gets_its_significance(tmp_path, capsys):
    worse = list(elit_bert.read(TEST))
    for sentence in worse:
        sentence[0].deprel = "dep"
    worse[0][0].upos = "X"
    elit_bert.write(worse, tmp_path / "worse")
    command = ["evaluate", str(TEST), str(TEST), "--against", str(tmp_path / "worse")]
    assert main([*command, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["against:las:gap"] == pytest.approx(100 * len(worse) / sum(map(len, worse)))
    assert scores["against:las:p"] < 0.01 < 0.05 < scores["against:upos:p"]
    assert main([*command, "--by", "length"]) == 0
    assert "against      gap      low     high        p" in capsys.readouterr().out
