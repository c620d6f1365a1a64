"""Our models as a pipeline of the real spaCy."""

import subprocess
import sys

import pytest
import spacy
from spacy import displacy
from spacy.matcher import DependencyMatcher, PhraseMatcher
from spacy.tokens import Doc, DocBin

import elit_bert
from elit_bert import Sentence, Token
from elit_bert.corpus.words import ExtraRow
from tests.support import SMALL, tabbed

TEXT = " The old letter was written by Ida Lee.  We didn't\nread it.\r\n\r\nIt ra\xadined.\n"


@pytest.fixture(scope="module")
def nlp():
    return elit_bert.load_spacy("english-fast")


def annotation(doc):
    return [(t.idx, t.lemma_, t.pos_, t.tag_, str(t.morph), t.head.i, t.dep_) for t in doc]


def test_a_doc_has_the_exact_text_and_the_models_annotation(nlp):
    doc, sentences = nlp(TEXT), elit_bert.load("english-fast")(TEXT)
    assert doc.text == TEXT and nlp.lang == "en" and doc[1].is_stop
    assert [span.text.split()[0] for span in doc.sents] == ["The", "We", "It"]
    for span, sentence in zip(doc.sents, sentences, strict=True):
        words = [token for token in span if not token.is_space]
        assert (words[0].idx, words[-1].idx + 1) == (sentence.start, sentence.end)
        for token, word in zip(words, sentence, strict=True):
            assert (token.lemma_, token.pos_, token.tag_) == (word.lemma, word.upos, word.xpos)
            assert (str(token.morph) or "_") == word.feats
            assert token.head == (words[word.head - 1] if word.head else token)
            assert token.dep_ == (word.deprel if word.head else "ROOT")
    assert [c.text for c in doc.noun_chunks] == ["The old letter", "Ida Lee", "We", "it", "It"]


def test_pipe_annotates_many_texts_in_one_call(nlp, monkeypatch):
    texts = [TEXT, "", " \n", "Go", "Rain fell."]
    expected = [annotation(nlp(text)) for text in texts]
    parser, calls = nlp.get_pipe("elit_bert").pipeline.models[-1], []
    complete = parser.complete
    monkeypatch.setattr(parser, "complete", lambda *given: calls.append(complete(*given)))
    docs = list(nlp.pipe(texts))
    assert list(map(annotation, docs)) == expected and len(calls) == 1
    assert [doc.text for doc in docs] == texts
    again = DocBin(docs=docs, store_user_data=True).to_bytes()
    assert list(map(annotation, DocBin().from_bytes(again).get_docs(nlp.vocab))) == expected


def test_matchers_and_displacy_work(nlp):
    doc, matcher, phrases = nlp(TEXT), DependencyMatcher(nlp.vocab), PhraseMatcher(nlp.vocab)
    subject = {"LEFT_ID": "verb", "REL_OP": ">", "RIGHT_ID": "subject"}
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"POS": "VERB"}}
    matcher.add("passive", [[verb, subject | {"RIGHT_ATTRS": {"DEP": "nsubj:pass"}}]])
    assert [[doc[i].text for i in found] for _, found in matcher(doc)] == [["written", "letter"]]
    phrases.add("denial", [nlp.make_doc("We didn't")])
    assert [span.text for span in phrases(doc, as_spans=True)] == ["We didn't"]
    assert "nsubj:pass" in displacy.render(list(doc.sents), jupyter=False)


def test_given_words_are_kept(nlp):
    doc = nlp(Doc(nlp.vocab, ["New York", "sleeps", "."]))
    assert [token.head.text for token in doc] == ["sleeps"] * 3


def test_a_token_that_does_not_spell_its_words_stays_whole(nlp, monkeypatch):
    words = Sentence([Token(form) for form in ("We", "will", "not", "go")])
    words.extra_rows = [ExtraRow(1, ("2-3", "won't", *"_" * 8))]
    monkeypatch.setattr(nlp.get_pipe("elit_bert"), "segment", lambda text: [words])
    _, fused, go = nlp("We won't go")
    assert (fused.text, fused.lemma_, fused.dep_, fused.head) == ("won't", "will", "aux", go)


def test_a_new_process_loads_the_saved_pipeline_with_its_further_components(tmp_path):
    nlp = elit_bert.load_spacy("english-fast")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "THING", "pattern": "old letter"}])
    nlp.to_disk(tmp_path / "saved")
    script = f"import spacy; d = spacy.load('saved')({TEXT!r}); print(*d.ents, *d.noun_chunks)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.split() == b"old letter The old letter Ida Lee We it It".split(), run.stderr


def test_a_users_model_gives_entities_and_is_saved_with_the_pipeline(file, tmp_path):
    corpus = file("Ida B-PER\nLee I-PER\nleft O\n. O\n\n" * 20)
    settings = SMALL | {"training.steps": 60, "training.learning_rate": 0.02}
    elit_bert.train("spans", corpus, tmp_path / "ner", dev=corpus, bert="none", settings=settings)
    elit_bert.load_spacy(tmp_path / "ner").to_disk(tmp_path / "saved")
    (tmp_path / "ner").rename(tmp_path / "gone")
    assert str(tmp_path) not in (tmp_path / "saved/config.cfg").read_text()
    doc = spacy.load(tmp_path / "saved")("Ida Lee left. Ida Lee left.")
    assert [(e.text, e.label_, e.start_char) for e in doc.ents] == [
        ("Ida Lee", "PER", 0),
        ("Ida Lee", "PER", 14),
    ]


def test_noun_chunks_leave_out_prepositions_clauses_and_copulas(file):
    tree = tabbed("""
        1 Ida _ PROPN _ _ 4 nmod:poss _ _
        2 Lee _ PROPN _ _ 1 flat _ _
        3 's _ PART _ _ 1 case _ _
        4 cat _ NOUN _ _ 8 nsubj _ _
        5 is _ AUX _ _ 8 cop _ _
        6 a _ DET _ _ 8 det _ _
        7 house _ NOUN _ _ 8 compound _ _
        8 pet _ NOUN _ _ 0 root _ _
        9 in _ ADP _ _ 10 case _ _
        10 Rome _ PROPN _ _ 8 nmod _ _
    """)
    (doc,) = elit_bert.to_spacy(file(tree))
    assert [c.text for c in doc.noun_chunks] == ["Ida Lee 's cat", "a house pet", "Rome"]
