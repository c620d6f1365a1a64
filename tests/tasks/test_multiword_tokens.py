"""The words of a multiword token keep the characters that the token was written with."""

import unicodedata

import pytest

from elit_bert.tasks.segmenter.splits import MultiwordSplitter, find_split

TAUGHT = {
    "don't": "do n't",
    "I've": "I 've",
    "won't": "will n't",
    "dámelo": "dá me lo",
    "mégél": "még él",
    "im": "in dem",
}


@pytest.mark.parametrize(
    ("token", "like", "words"),
    [
        ("don’t\u200b", "don't", "do n’t\u200b"),
        ("\u200bdo\u00adn’\u2060t", "don't", "\u200bdo\u00ad n’\u2060t"),
        ("DON’T", "don't", "DO N’T"),
        ("shouldn’t\u200b’ve", "I've", "should n’t\u200b ’ve"),
        ("won’t", "won't", "will n’t"),
        ("i\u200bm", "im", "i\u200bn dem"),
        *(
            (unicodedata.normalize("NFD", t), t, unicodedata.normalize("NFD", TAUGHT[t]))
            for t in ("dámelo", "mégél")
        ),
    ],
)
def test_words_stay_as_they_were_written(token, like, words):
    labels = {form: find_split(form, its.split()).to_label() for form, its in TAUGHT.items()}
    assert MultiwordSplitter(list(labels.values())).words(token, labels[like]) == words.split(" ")


def test_the_included_segmenter_keeps_a_typographic_apostrophe(english):
    (sentence,) = english.predict("We don’t\u200b.")
    assert sentence.forms == ["We", "do", "n’t\u200b", "."]
