import gzip
import io
import sys

import pytest

import elit_bert
from elit_bert import Edge, InputError
from elit_bert.corpus import parsing
from elit_bert.corpus.contents import tree_fault
from elit_bert.corpus.rendering import render_corpus
from tests.samples import CONLLU, CONLLX, SDP_2014, SDP_2015
from tests.support import tabbed

PLAIN = tabbed("""
    1 雨 雨 NN NN _ 2 Exp _ _
    2 停 停 VV VV _ 0 Root _ _
""")
REPEATED = tabbed("""
    1 他 他 PN PN _ 2 Agt _ _
    1 他 他 PN PN _ 3 Exp _ _
    2 来 来 VV VV _ 0 Root _ _
    3 看 看 VV VV _ 2 ePurp _ _
""")
EXAMPLES = {
    "conllu": CONLLU,
    "conllx": CONLLX,
    "sdp2014": SDP_2014,
    "sdp2015": SDP_2015,
    "semeval16": PLAIN + REPEATED,
}


def read(path, **options):
    return list(elit_bert.read(path, **options))


def text_of(sentences, format=None):
    return "".join(render_corpus(sentences, format))


def feed_stdin(monkeypatch, text):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode())))
    )


@pytest.mark.parametrize("format", EXAMPLES)
def test_each_format_is_detected_and_written_back(format, file, monkeypatch):
    feed_stdin(monkeypatch, EXAMPLES[format])
    for source in (file(EXAMPLES[format]), "-"):
        sentences = read(source)
        assert {sentence.format for sentence in sentences} == {format}
        assert text_of(sentences) == EXAMPLES[format]


def test_graphs_are_read_as_edges(file):
    assert read(file(CONLLU))[0][4].edges == (Edge(4, "obl:with"), Edge(6, "nsubj", empty=1))
    assert [token.edges for token in read(file(SDP_2015))[0]] == [
        (Edge(2, "ARG1"), Edge(3, "ARG1")),
        (Edge(0, "root"),),
        (Edge(2, "and_c"),),
    ]
    first = read(file(REPEATED.replace("PN\t_\t3", "NN\t_\t3")))[0][0]
    assert (first.xpos, first.edges) == ("PN", (Edge(2, "Agt"), Edge(3, "Exp")))


def test_a_late_repeated_row_is_never_misread(file, monkeypatch):
    monkeypatch.setattr(parsing, "PIPE_LOOKAHEAD", 5)
    text = PLAIN * 10 + REPEATED
    assert read(file(text))[0][0].edges == (Edge(2, "Exp"),)
    feed_stdin(monkeypatch, text)
    with pytest.raises(InputError, match=r"standard input, line 32.*--format semeval16"):
        read("-")


@pytest.mark.parametrize("format", EXAMPLES)
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\n", "\t\t\n"),
        lambda text: "\n" + text.replace("\n\n", "\n \n\n"),
        lambda text: text.rstrip("\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_how_a_file_was_saved_does_not_matter(format, resave, file):
    assert text_of(read(file(resave(EXAMPLES[format])))) == EXAMPLES[format]


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (CONLLU, "\t4\taux\t4:aux\t_", "", "line 5: expected 10 .* found 6"),
        (CONLLU, "\t4\taux", "\t7\taux", "line 5: the head 7 is out of range"),
        (CONLLU, "\t4\taux", "\tfour\taux", "line 5: the head 'four' is not a number"),
        (CONLLU, "4:aux", "aux", "line 5: the DEPS entry 'aux'"),
        (CONLLU, "\tMD\t_\t4\taux", "\t\t_\t4\taux", "line 5: column 5 is empty"),
        (CONLLU, "3\tn't", "9\tn't", "line 6: expected word ID 3"),
        (CONLLU, "3\tn't", "3.0\tn't", "line 6: expected word ID 3"),
        (CONLLX, "\t1\tCC\t1", "\t3\tCC\t1", "line 2: the head 3 is out of range"),
        (SDP_2015, "and_c\t_", "and_c", "line 5: expected 9 .* 2 predicates"),
        (SDP_2015, "NNS\t-", "NNS\tx", "line 3: TOP and PRED"),
        (REPEATED * 2, "_\n\n1\t他", "_\n\n1\t她", "line 7: word 1 is repeated with another form"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, old, new, message, file):
    with pytest.raises(InputError, match=f"corpus.txt, {message}"):
        read(file(text.replace(old, new)))


def test_an_empty_file_is_warned_of(file, caplog):
    assert read(file("\n")) == []
    assert "corpus.txt has no sentences" in caplog.text


def test_another_encoding_is_asked_for_and_then_read(file):
    path = file(CONLLX.encode() + PLAIN.encode("gbk"))
    with pytest.raises(InputError, match=r"line 4: .*--encoding"):
        read(path)
    assert read(path, encoding="gbk")[1].forms == ["雨", "停"]


@pytest.mark.parametrize("format", ["sdp2014", "sdp2015", "semeval16"])
def test_a_graph_survives_conversion(format, file):
    original = read(file(CONLLU))[0]
    converted = read(file(text_of([original], format)), format=format)[0]
    assert [token.word_edges for token in converted] == [token.word_edges for token in original]


def test_conversion_says_what_it_drops(file, caplog):
    text_of(read(file(CONLLU)), "conllx")
    assert "every word is written, but conllx has no place for MISC, comments, " in caplog.text
    assert "comments, empty nodes, graph edges, multiword tokens (" in caplog.text


def test_a_failed_write_keeps_the_earlier_file(file, tmp_path):
    output = file("earlier", "out.conllu")
    with pytest.raises(InputError):
        elit_bert.convert(file(CONLLU + "1\tshort\n"), output)
    assert output.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("heads", "fault"),
    [
        ([2, 0, 2], None),
        ([None, 3, None], None),
        ([0, 0], "roots"),
        ([2, 1, 0], "cycle"),
        ([1], "cycle"),
    ],
)
def test_tree_faults(heads, fault):
    found = tree_fault(elit_bert.Sentence([elit_bert.Token("w", head=head) for head in heads]))
    assert found is None if fault is None else fault in found
