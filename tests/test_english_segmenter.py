"""The included segmenter on edited prose. `¦` is a sentence's end, and `·` a word's."""

import pytest

import elit_bert
from elit_bert.models.folder import INCLUDED_MODELS


@pytest.fixture(scope="module")
def segmenter():
    return elit_bert.load(INCLUDED_MODELS["english"][0])


@pytest.mark.parametrize(
    "marked",
    [
        "She looked up.¦“Already?” Jasper whispered.¦“It is barely noon.”",
        "“Stop it!”¦The boy dropped the stone.",
        "We fell back on plan B.¦It worked.",
        "The letter came from Edith K. Marsh in June.",
        "Alvin S. Felzenberg is a historian.",
        "Was it locked?¦No.¦Simon had the key.",
        "The U.S. Navy sent two ships to St. Lucia.",
        "He moved to the U.K.¦His sister stayed.",
        "Haas et al. [7] found no such link.",
        "She never married.[4][5]¦Her niece inherited the farm.",
        "On Friday The Guardian ran the story.",
        "**Back up first.**¦The change cannot be undone.",
        "The judge held that the lease . . . was void.",
        "i. Lift the flap.¦ii. Press the button.",
    ],
)
def test_sentences(marked, segmenter):
    assert [s.text for s in segmenter(marked.replace("¦", " "))] == marked.split("¦")


@pytest.mark.parametrize(
    "marked",
    [
        "The tank holds 40·gal of diesel·.",
        "Victoria ruled 1837·-·1901 from London·.",
        "The backup from 2019-11-02 is missing·.",
        "Well·…·maybe later·.",
        "It is **·never·** safe·.",
        "THE DOG WAGGED ITS TAIL·.",
        "The non-profit offers on·-·site parking·.",
        "See library.example.org.uk for hours·.",
        "He ca·n´t swim·.",
    ],
)
def test_words(marked, segmenter):
    (found,) = segmenter(marked.replace("·", ""))
    assert found.forms == marked.replace("·", " ").split()


def test_a_wrapped_page_with_a_heading(segmenter):
    page = "The Harbour\nThe govern-\nment taxed the well-\nknown tim-\nber trade."
    texts = [sentence.text for sentence in segmenter(page)]
    assert texts == ["The Harbour", "The government taxed the well-known timber trade."]


def test_ligatures_change_no_analysis():
    english = elit_bert.load("english-fast")
    (found,), (expected,) = english("Her ﬁrst oﬃce ﬂooded."), english("Her first office flooded.")
    assert found.forms[1:4] == ["ﬁrst", "oﬃce", "ﬂooded"]
    assert [(t.lemma, t.upos, t.head) for t in found] == [
        (t.lemma, t.upos, t.head) for t in expected
    ]
