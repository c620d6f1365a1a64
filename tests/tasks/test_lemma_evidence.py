"""`--lexicon` and `--text` as evidence for lemmas."""

import gzip
import zlib
from base64 import b64encode

import numpy as np
import pytest

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.tasks import full_forms
from elit_bert.tasks.full_forms import FullForm, FullForms, collect_paradigms, read_lexicon
from elit_bert.tasks.lemma_evidence import EVIDENCE, collect_evidence
from elit_bert.tasks.lemma_lexicon import find_script
from elit_bert.tasks.lemmas import LemmaHead, collect_lemma_labels

ENTRIES = [FullForm("geese", "goose", "N;PL"), FullForm("naïve", "naïve", "ADJ")]
UNIMORPH = "goose\tgeese\tN;PL\n\nnaïve\tnaïve\tADJ\n"


@pytest.mark.parametrize(
    "content",
    [
        UNIMORPH.encode(),
        UNIMORPH.encode("utf-16"),
        UNIMORPH.replace("\n", "\r\n").encode("utf-8-sig"),
        UNIMORPH.replace("ï", "i\N{COMBINING DIAERESIS}").encode(),
        UNIMORPH.replace("\t", " ").encode(),
        UNIMORPH.replace("N;PL", "N;PL\tgoose|PL").encode(),
        '"goose"\t"geese"\t"N;PL"\n"naïve"\t"naïve"\t"ADJ"\n'.encode(),
        gzip.compress(f"# English\n{UNIMORPH}".encode(), mtime=0),
    ],
    ids=range(8),
)
def test_a_lexicon_is_read_however_it_was_saved(content, tmp_path):
    (tmp_path / "words").write_bytes(content)
    assert read_lexicon(tmp_path / "words", set()) == ENTRIES


@pytest.mark.parametrize(
    ("line", "known"),
    [
        ("geese\tgoose\tNOUN", set()),
        ("geese\tgoose\tN;PL", {("geese", "goose")}),
        ("goose\tgeese\tNOUN", {("geese", "goose")}),
        ("geese\tNNS\tgoose", {("geese", "goose")}),
    ],
)
def test_the_treebank_or_the_tags_show_the_order_of_the_columns(line, known, file):
    assert read_lexicon(file(line), known)[0][:2] == ("geese", "goose")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\ta\tX\ngeese,goose,N\n", "line 2: a lexicon has three columns.*this line has 1"),
        ("1\tgeese\tgoose" + "\t_" * 7, "this line has 10"),
        ("geese\t\tN", "line 1: the form or the lemma is empty"),
        ("\n", "has no words"),
    ],
)
def test_a_bad_lexicon_is_refused(text, message, file):
    with pytest.raises(InputError, match=message):
        read_lexicon(file(text), set())


def test_paradigms_give_back_exactly_their_entries():
    rows = "went/go/V goes/go/V goes/Goe/N gesagt/sagen/V walks/walk/V talks/talk/V a@b.org/x/N"
    *kept, address = entries = [FullForm(*row.split("/")) for row in rows.split()]
    stored = full_forms.unpacked(full_forms.packed(collect_paradigms(entries)))
    forms = {entry.form for entry in entries} | {"walk", "wents", ""}
    found = {(f, a.lemma, a.tag) for f in forms for a in FullForms([stored]).analyses(f)}
    assert found == {(form, lemma.lower(), tag) for form, lemma, tag in kept}
    assert address.form not in str(stored)


def test_a_stored_lexicon_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(full_forms, "MAX_DESCRIPTION_BYTES", 1000)
    for label in (b64encode(zlib.compress(b'"%s"' % (b"a" * 2000))).decode(), "damaged"):
        with pytest.raises(InputError, match="damaged or too large"):
            full_forms.unpacked(label)


STEMS = ("walk", "talk", "jump", "kick", "pull", "push", "call", "look")
TREEBANK = [
    *(Token(s + "ed", s, "VERB", "VBD") for s in STEMS),
    *(Token(s + "ed", s + "ed", "ADJ", "JJ") for s in STEMS),
    *(Token(s + "s", s, "NOUN", "NNS") for s in STEMS),
    *(Token(s, s, *tags) for s in STEMS for tags in (("VERB", "VB"), ("NOUN", "NN"))),
    *(Token(s.title() + "s", s.title() + "s", "PROPN", "NNP") for s in STEMS),
    *(Token(s.title() + "ed", s, "VERB", "VBD") for s in STEMS),
    *(Token("baked", "bake", "VERB", "VBD"), Token("wound", "wound", "VERB", "VB")) * 2,
    *[Token("data", "data", "NOUN", "NNS")] * 2,
]
LEXICON = [
    *(FullForm(s + end, s, tag) for s in STEMS for end, tag in (("", "V"), ("ed", "V;PST"))),
    *(FullForm(s + "s", s, "N;PL") for s in STEMS),
    *(
        FullForm(*row.split("/"))
        for row in (
            *("fled/flee/V;PST", "united/unite/V;PST", "wound/wind/V;PST", "wound/wound/V"),
            *("leaves/leaf/N;PL", "leaves/leave/V;3SG", "geese/goose/N;PL", "data/datum/N;PL"),
            *("stopped/stop/V;PST", "owe/owe/V"),
        )
    ),
]


def lemma_of(word, treebank=TREEBANK, lexicon=LEXICON, text=()):
    """A word is `form/UPOS/XPOS`. The network leans to cutting `ed`."""
    corpus, columns = [Sentence(treebank)], ["upos", "xpos"]
    labels = {"upos": [], "xpos": [], **collect_lemma_labels(corpus, columns, True)}
    head = LemmaHead(labels | {EVIDENCE: [collect_evidence(corpus, columns, lexicon, text)]})
    scores = np.zeros((1, 1, len(head.labels)), np.float32)
    scores[0, 0, head.labels.index(find_script("walked", "walk").to_label())] = 1
    form, upos, xpos = word.split("/")
    tokens = [Token(form, upos=upos, xpos=xpos, probabilities=p) for p in (None, None, {})]
    for token in tokens:  # The second comes from the cache.
        head.decode(scores, [Sentence([token])])
    (lemma,) = {token.lemma for token in tokens}
    assert 0 < tokens[-1].probabilities["lemma"] <= 1
    return lemma


@pytest.mark.parametrize(
    ("word", "lemma"),
    [
        ("fled/VERB/VBD", "flee"),
        ("Fled/VERB/VBD", "flee"),
        ("outfled/VERB/VBD", "outflee"),
        ("leaves/NOUN/NNS", "leaf"),
        # The fine tag chooses, even against a training word with another one.
        ("wound/VERB/VBD", "wind"),
        ("wound/VERB/VB", "wound"),
        ("geese/NOUN/NN", "goose"),
        # The treebank's own conventions win.
        ("data/NOUN/NNS", "data"),
        ("united/VERB/VBD", "unite"),
        ("united/ADJ/JJ", "united"),
        ("Leaves/PROPN/NNP", "Leaves"),
        # An unlisted word changes only if its tag inflects.
        ("blorps/NOUN/NN", "blorps"),
        ("blorps/NOUN/NNS", "blorp"),
        ("owed/VERB/VBD", "owe"),
    ],
)
def test_the_lexicon_gives_the_lemma_that_the_treebank_would(word, lemma):
    assert lemma_of(word) == lemma


def test_a_lexicon_that_shares_no_word_with_the_treebank_is_trusted():
    lexicon = [FullForm("leaves", "leave", "VERB"), FullForm("leaves", "leaf", "NOUN")]
    assert lemma_of("leaves/NOUN/NNS", lexicon=lexicon) == "leaf"
    assert lemma_of("leaves/VERB/VBZ", lexicon=lexicon) == "leave"


def test_a_slip_is_corrected_only_where_the_treebank_does_so():
    slips = [(stem + "eed", stem) for stem in STEMS]
    correcting = [Token(form, stem, "VERB", "VBD") for form, stem in slips]
    literal = [Token(form, form[:-2], "VERB", "VBD") for form, _ in slips]
    assert lemma_of("sotpped/VERB/VBD", TREEBANK + correcting) == "stop"
    assert lemma_of("sotpped/VERB/VBD", TREEBANK + literal).startswith("sotp")


def test_a_word_of_the_text_is_preferred_as_a_lemma():
    guessed = [lemma_of("raked/VERB/VBD", lexicon=[], text=[word]) for word in ("rak", "rake")]
    assert guessed == ["rak", "rake"]


@pytest.mark.parametrize("task", ["tagger", "joint"])
def test_a_model_keeps_its_lexicon_and_hands_it_on(task, train_small, tmp_path):
    corpus = [Sentence([Token("cats", "cat", "NOUN"), Token("dogs", "dog", "NOUN")])] * 2
    lexicon, more = tmp_path / "lexicon.tsv", tmp_path / "more.tsv"
    lexicon.write_text(UNIMORPH, encoding="utf-8")
    more.write_text("mice\tmouse\tNOUN\n", encoding="utf-8")
    step = {"training.steps": 1}
    first = train_small(task, step, corpus, dev=corpus, lexicon=lexicon)
    with pytest.raises(InputError, match="lexicon"):  # Another lexicon makes another run.
        train_small(task, step, corpus, dev=corpus, lexicon=more)
    lexicon.unlink()
    train_small(task, step, corpus, dev=corpus, lexicon=more, init=first.folder, out="second")
    (predicted,) = elit_bert.predict([["geese", "mice"]], tmp_path / "second")
    assert [token.lemma for token in predicted] == ["goose", "mouse"]


def test_the_text_leaves_no_rare_private_or_held_out_word(train_small, file):
    corpus = [Sentence([Token("cats", "cat", "NOUN")])] * 2
    lines = ["A goose saw Kowalczyk, Kowalczyk."] * 2
    lines += [
        "The goose wrote to ann@example.org.",
        "So did ann@example.org.",
        "Tested!",
        "Tested?",
    ]
    test = [Sentence.from_forms(["Tested", "."])]
    text = file("\n\n".join(lines))
    model = train_small("tagger", {"training.steps": 1}, corpus, dev=corpus, text=text, test=test)
    (stored,) = map(full_forms.unpacked, model.description.labels[EVIDENCE])
    assert [stems for lexicon in stored["lexicons"] for _, stems in lexicon] == ["goose"]


def test_a_model_without_lemmas_refuses_a_lexicon(train_small, file):
    with pytest.raises(InputError, match="--lexicon serves lemmas"):
        train_small("tree", lexicon=file(UNIMORPH))
    with pytest.raises(InputError, match="--text without --teacher serves lemmas"):
        train_small("tree", text=file("Some text."))
