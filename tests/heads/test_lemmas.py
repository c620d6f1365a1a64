import random

import pytest

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.heads.edit_scripts import EditScript, find_script
from tests.support import TEST, TRAIN


def test_every_script_rebuilds_its_lemma_and_survives_storage():
    generator = random.Random(0)
    for _ in range(3000):
        form, lemma = (
            "".join(generator.choices('abAB ßİ我"', k=generator.randint(1, 6))) for _ in range(2)
        )
        assert EditScript.from_label(find_script(form, lemma).to_label()).apply(form) == lemma


@pytest.mark.parametrize(
    ("seen", "form", "lemma"),
    [
        (("cities", "city"), "Parties", "party"),
        (("gesagt", "sagen"), "gemacht", "machen"),
        (("Paris", "Paris"), "NATO", "NATO"),
        (("walking", "walk"), "ing", None),
    ],
)
def test_a_script_carries_over(seen, form, lemma):
    assert find_script(*seen).apply(form) == lemma


def test_the_tagger_learns_lemmas_and_feeds_a_paper_parser(train_small):
    tagger = train_small("tagger", {"training.steps": 150, "training.learning_rate": 0.02})
    gold = list(elit_bert.read(TEST))
    lowered = [Sentence([Token(t.form, t.form.lower()) for t in s]) for s in gold]
    tagged = list(tagger.predict(s.forms for s in gold))
    assert (
        elit_bert.evaluate(gold, tagged)["lemma"] > elit_bert.evaluate(gold, lowered)["lemma"] + 3
    )
    parser = train_small("tree", preset="paper", out="parser")
    assert "lemma" in parser.requires
    assert all(t.head is not None for s in parser.predict(tagged) for t in s)


def test_a_corpus_without_lemmas_gives_a_plain_tagger(train_small):
    bare = [Sentence([Token(t.form, xpos=t.xpos) for t in s]) for s in elit_bert.read(TRAIN)]
    assert train_small("tagger", corpus=bare).columns == ["xpos"]
    with pytest.raises(InputError, match="have no lemma"):
        train_small("tagger", {"head.lemmas": True}, corpus=bare, out="other")
