"""Sentences as pandas DataFrames and as spaCy Docs."""

import sys

import numpy as np
import pytest

import elit_bert
from elit_bert import ElitBertError
from tests.samples import CONLL_2003
from tests.support import tabbed


def test_a_data_frame_has_a_word_a_row(english, file):
    texts = {10**18 + 1: "We left. They came.", 2: "Go!"}
    frame = elit_bert.to_pandas(english(texts))
    assert [texts[r.document][r.start : r.end] for r in frame.itertuples()] == list(frame.form)
    assert list(frame.sentence) == [0, 0, 0, 1, 1, 1, 2, 2]
    assert list(frame["head"][:3]) == [2, 0, 2] and frame.lemma[1] == "leave"
    frame = elit_bert.to_pandas(elit_bert.read(file(CONLL_2003)))
    assert frame["head"].isna().all() and list(frame.NER[:2]) == ["B-PER", "O"]
    assert elit_bert.to_pandas([]).shape == (0, 18)


def test_a_spacy_doc_has_its_documents_offsets_sentences_and_tree(english):
    text = " We didn't  go.\n\nThe dogs barked."
    found = english({"a": text, "b": "Go!"})
    doc, other = elit_bert.to_spacy(found)
    assert (doc.user_data["id"], doc.text, other.text) == ("a", text.replace("\n", " "), "Go!")
    assert [sentence.text.strip() for sentence in doc.sents] == [
        "We didn't  go.",
        "The dogs barked.",
    ]
    assert all(text.startswith(word.text, word.idx) for word in doc if not word.is_space)
    dogs = doc[-3]
    assert (dogs.lemma_, dogs.pos_, dogs.tag_, dogs.dep_) == ("dog", "NOUN", "NNS", "nsubj")
    assert (str(dogs.morph), dogs.head.text, dogs.head.dep_) == ("Number=Plur", "barked", "ROOT")


def test_any_corpus_becomes_spacy_docs(file):
    first, second = elit_bert.to_spacy(elit_bert.read(file(CONLL_2003)))
    assert [s.text for s in first.sents] == ["Ida sang", "# 1"] and second[0].tag_ == "NNP"
    fused = tabbed("""
        1-2 im _ _ _ _ _ _ _ _
        1 in _ a _ odd _ _ _ _
        2 dem _ b _ _ _ _ _ _
    """)
    assert [doc.text for doc in elit_bert.to_spacy(elit_bert.read(file(fused * 2)))] == [
        "in dem"
    ] * 2


@pytest.mark.parametrize("library", ["pandas", "spacy"])
def test_a_missing_library_is_named(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ElitBertError, match=f"pip install {library} numpy=={np.__version__}$"):
        getattr(elit_bert, f"to_{library}")([])
