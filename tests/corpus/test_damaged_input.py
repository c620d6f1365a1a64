"""Seeded properties: a corpus survives a round trip, and damage gives a result or a refusal."""

import csv
import gzip
import io
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import elit_bert
from elit_bert import Edge, InputError, Sentence, Token
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.rendering import render_corpus
from elit_bert.data.check import check_files
from elit_bert.embeddings.static import open_vectors
from tests.support import REFERENCE, TRAIN

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
ODD = ["#", "_", "__", "/", "1", "1-2", "+", "-", "(", "é", "中", "|", "=1", "'=", '"', ","]
SPACED = ["a\xa0b", "\u2028x", "x\x85", "a b"]
READABLE = [name for name, kind in FORMATS.items() if kind.read]
WRITABLE = [name for name, kind in FORMATS.items() if kind.render]
FORMS = st.one_of(st.sampled_from(ODD), st.text("abc#_/:1", min_size=1, max_size=4))
TAGS = st.sampled_from(["NN", "#", ".", "-LRB-", "PRP$"])
LABELS = st.sampled_from(["nsubj", "obl:on", "ARG1", "_and_c"])
JUNK = [b"\t", b"\n", b"\n\n", b" ", b"#", b"_", b"-1", b"0", b"9" * 30, b"1.1", b"1-2", b"+", b"("]
JUNK += [b")", b"|", b":", b"\0", b"\xff", b"\r", b"\xc2\xa0", b"\xc2\xb2", b"nan", b"#SDP 2015\n"]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1), st.sampled_from([0, 1, 2, 9, 80, 10**6]), st.sampled_from([b"", *JUNK])
    ),
    min_size=1,
    max_size=3,
)


@st.composite
def sentences(draw, forms):
    length = draw(st.integers(1, 5))
    heads, tokens = st.integers(0, length), []
    for _ in range(length):
        graph = draw(st.dictionaries(heads, LABELS, max_size=2))
        edges = tuple(Edge(h, label if h else "root") for h, label in sorted(graph.items()))
        words, tags = (draw(forms), draw(forms)), (draw(TAGS), draw(TAGS))
        tokens.append(Token(*words, *tags, "A=b", draw(heads), draw(LABELS), edges))
    tokens[0].edges = tokens[0].edges or (Edge(0, "root"),)
    return Sentence(tokens)


def damaged(content, edits):
    for place, removed, added in edits:
        start = int(place * len(content))
        content = content[:start] + added + content[start + removed :]
    return content


def intact(format):
    if format == "brackets":
        return b"( (S (NP-SBJ (DT The) (NN dog))\n (VP (VBD ran) (NP (-NONE- *)))) )\n" * 2
    return "".join(render_corpus(list(elit_bert.read(TRAIN))[:3], format)).encode()


def corpora(has_spaces=True):
    forms = st.one_of(FORMS, st.sampled_from(SPACED)) if has_spaces else FORMS
    return st.lists(sentences(forms), min_size=1, max_size=3)


@pytest.mark.parametrize("format", [name for name in READABLE if name in WRITABLE])
@seeded
@given(data=st.data())
def test_what_a_format_holds_survives_a_round_trip(format, data, tmp_path):
    corpus = data.draw(corpora(not FORMATS[format].has_a_sentence_a_line))
    elit_bert.write(corpus, path := tmp_path / "corpus", format=format)
    again = list(elit_bert.read(path, format=format))
    for column in {"form", *FORMATS[format].columns} - {"conll09"}:
        before, after = ([[getattr(t, column) for t in s] for s in c] for c in (corpus, again))
        assert after == before
    assert "".join(render_corpus(again)).encode() == path.read_bytes()


@seeded
@given(corpus=corpora())
def test_json_and_csv_give_back_every_word(corpus):
    tokens = [token for sentence in corpus for token in sentence]
    expected = [(t.form, t.lemma, t.xpos, t.head) for t in tokens]
    lines = "".join(render_corpus(corpus, "jsonl")).splitlines()
    words = [word for line in lines for word in json.loads(line)["words"]]
    assert [(w["form"], w.get("lemma", "_"), w["xpos"], w["head"]) for w in words] == expected
    rows = list(csv.DictReader(io.StringIO("".join(render_corpus(corpus, "csv")))))
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    rows = [{k: re.sub(r"^'(?='*[=+@-])", "", cell) for k, cell in row.items()} for row in rows]
    assert [(r["form"], r["lemma"] or "_", r["xpos"], int(r["head"])) for r in rows] == expected


@pytest.mark.parametrize("format", READABLE)
@seeded
@given(edits=EDITS, is_named=st.booleans(), is_packed=st.sampled_from([False, False, False, True]))
def test_a_damaged_corpus_is_read_or_refused(format, edits, is_named, is_packed, file):
    content = gzip.compress(intact(format), mtime=0) if is_packed else intact(format)
    path = file(damaged(content, edits))
    try:
        corpus = list(elit_bert.read(path, format=format if is_named else None))
    except InputError as error:
        assert f"{path}, line " in str(error) or f"cannot read {path}" in str(error)
        return
    # Whatever was read can be checked, scored and written.
    assert list(check_files({"a": corpus, "b": corpus}, Limits(), None, None))
    for target in WRITABLE:
        try:
            io.StringIO().writelines(render_corpus(corpus, target))
            elit_bert.evaluate(corpus, corpus)
        except InputError as error:
            assert "cannot be written" in str(error) or "nothing to score" in str(error)


@pytest.mark.parametrize("kind", ["text", "header", "fasttext"])
@seeded
@given(edits=EDITS)
def test_damaged_vectors_are_read_or_refused(kind, edits, file):
    text = b"the 0.1 0.2 0.3\ncat -1 2e-1 0\n. . . 1 1 1\n"
    if kind == "fasttext":  # Its header is where damage changes the meaning of the rest.
        whole = (REFERENCE / "fasttext.bin").read_bytes()
        path = file(damaged(whole[:120], edits) + whole[120:])
    else:
        path = file(damaged(b"3 3\n" * (kind == "header") + text, edits))
    try:
        vectors = open_vectors(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert vectors.lookup(["the", "unseen"]).shape == (2, vectors.size)
