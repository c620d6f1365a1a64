import unicodedata

import pytest

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.corpus.raw_text import has_plain_lemmas, plain, read_as_plain
from tests.support import TEST


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *[("n’t", "n't"), ("nʼt", "n't"), ("„", '"'), ("cafe\u0301", "café")],
        *[("oﬃce", "office"), ("n´t", "n't")],
        *[("\ufeffThe", "The"), ("co\u00adop\u200b", "coop"), ("\u202bdo\u200cg\u200d", "dog")],
        *[(same, same) for same in ("می\u200cروم", "👩\u200d🔬", "❤\ufe0f", "\u200b", "ന്\u200d")],
    ],
)
def test_plain_forms(typed, expected):
    assert plain(typed) == expected


@pytest.mark.parametrize(("lemma", "expected"), [("l’", "d’"), ("l'", "d'"), ("le", "d'")])
def test_lemmas_keep_typographic_quotes_where_the_treebank_does(lemma, expected):
    sentence = Sentence([Token("D’"), Token("l’", "given’")])
    with read_as_plain([sentence], has_plain_lemmas([Sentence([Token("l’", lemma)])])):
        sentence[0].lemma = sentence[0].form.lower()
    assert [(token.form, token.lemma) for token in sentence] == [("D’", expected), ("l’", "given’")]


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_way_of_typing_changes_no_analysis(preset, train_small):
    model = train_small("tagger" if preset == "paper" else "joint", preset=preset)
    usual = [[*sentence.forms, "n't", "café"] for sentence in elit_bert.read(TEST)]
    typed = [
        [unicodedata.normalize("NFD", f"{w[0]}\u200b{w[1:]}").replace("'", "’") for w in forms]
        for forms in usual
    ]
    found, expected = list(model.predict(typed)), list(model.predict(usual))
    assert [sentence.forms for sentence in found] == typed
    for sentence in found:
        for token in sentence:
            token.form = plain(token.form)
    assert [sentence.tokens for sentence in found] == [sentence.tokens for sentence in expected]
