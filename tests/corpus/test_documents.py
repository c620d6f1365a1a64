"""Files of documents, lines of text, and several texts in Python."""

import csv
import io
import json
import sys

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import elit_bert
from elit_bert import InputError
from elit_bert.cli.main import main
from elit_bert.corpus.formats.documents import Fields
from elit_bert.corpus.formats.table import FORMATS
from elit_bert.corpus.reading import Reader
from tests.corpus.test_damaged_input import seeded
from tests.support import assert_valid_ud

TEXTS = {
    "a1": 'The café shut. We said "no", twice.',
    "b 2": "  It rained.\r\n\r\nWe left; they stayed.",
}


def as_csv(texts=TEXTS, header=("id", "text"), **dialect):
    csv.writer(output := io.StringIO(), **dialect).writerows([header, *texts.items()])
    return output.getvalue()


def as_jsonl(texts=TEXTS, **options):
    return "".join(json.dumps({"id": k, "text": v}, **options) + "\n" for k, v in texts.items())


def paragraphs(source, **options):
    return list(Reader(**options).read_items(source, has_segmenter=True))


def assert_placed(sentences, texts):
    for sentence in sentences:
        text = texts[sentence.document]
        assert text[sentence.start : sentence.end].split() == sentence.text.split()
        for token in sentence.surface():
            assert text[slice(*sentence.spans()[token.words[0]])] == token.form


SAVED = {
    "plain.jsonl": as_jsonl(),
    "no-suffix": as_jsonl(ensure_ascii=False),
    "windows.jsonl": "\ufeff" + as_jsonl().replace("\n", "\r\n\r\n"),
    "list.json": json.dumps([{"ID": k, "Text": v} for k, v in TEXTS.items()], indent=2),
    "plain.csv": as_csv(),
    "no-suffix-either": as_csv(),
    "excel.CSV": "\ufeffsep=;\r\n" + as_csv(delimiter=";") + ";\r\n",
    "tabs.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "titled.csv": "Our survey,\n,\n" + as_csv(header=(" ID", "Text "), quoting=csv.QUOTE_ALL),
    "joined.csv": "".join("\ufeff" + as_csv({k: v}) for k, v in TEXTS.items()),
}


@pytest.mark.parametrize("name", SAVED)
def test_documents_are_read_however_they_were_saved(name, file, caplog):
    found = paragraphs(file(SAVED[name], name))
    assert [(p.document, p.offset, p.text.strip()) for p in found] == [
        ("a1", 0, TEXTS["a1"]),
        ("b 2", 0, "It rained."),
        ("b 2", 16, "We left; they stayed."),
    ]
    assert "'Our survey' is a title" in caplog.text if name == "titled.csv" else not caplog.text


@seeded
@given(texts=st.lists(st.text('ab ,;"\\\t\r\n#{\u2028\ufeff', max_size=12), min_size=1, max_size=4))
def test_any_text_comes_through_with_its_offsets(texts, file):
    named = {f"d{number}": text for number, text in enumerate(texts)}
    for path in (file(as_csv(named), "a.csv"), file(as_jsonl(named), "a.jsonl")):
        kept = dict.fromkeys(named, "")
        for found in paragraphs(path):
            assert (
                named[found.document][found.offset :][: len(found.text)].split()
                == found.text.split()
            )
            kept[found.document] += found.text
        visible = [
            ["".join(t.replace("\ufeff", "").split()) for t in each.values()]
            for each in (kept, named)
        ]
        assert visible[0] == visible[1]


def test_fields_are_named_and_ids_default_to_numbers(file, caplog):
    path = file("key,body\nx,One.\ny,\nz,Three.\n", "a.csv")
    assert [p.document for p in paragraphs(path, fields=Fields("body", "key"))] == ["x", "z"]
    assert "without text: 1, the first at" in caplog.text and "a.csv, line 3" in caplog.text
    assert [p.document for p in paragraphs(path, fields=Fields("body"))] == [1, 3]
    twice = paragraphs([path, path], fields=Fields("body"))
    assert twice[1].document == f"{path}:3"


def test_a_long_id_keeps_its_digits_and_a_broken_emoji_its_length(file):
    (found,) = paragraphs(file('{"id": 1234567890123456789, "text": "a\\ud83d\\u0000b"}'))
    assert (found.document, found.text) == (1234567890123456789, "a\ufffd b")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"body": "x"}', "line 1: there is no field 'text', only 'body'.*--text-field"),
        ("a.jsonl", '{"text": "x"}\n{"text": "y', "line 2: this is not JSON"),
        ("a.jsonl", '{"text": ["x"]}', "line 1: the field 'text' holds a list"),
        ("a.jsonl", '{"text": "x", "id": {}}', "line 1: the field 'id' holds an object"),
        ("a.jsonl", '{"text": "x"}\n7', "line 2: a document is an object or a string"),
        ("a.csv", "key;body\n1;x", "line 1: there is no field 'text', only 'key', 'body'"),
        ("a.csv", "id,text\n1,Yes, we did.", "line 2: the header has 2 cells, but this row has 3"),
        ("a.csv", "id,text\n1,Yes\nwe did.", "line 3: the header has 2 cells, but this row has 1"),
        ("a.csv", 'id,text\n1,x\n2,"y\n3,z', "line 3: a quotation mark"),
        ("a.csv", "kind,body\ntext,x\nlink,y", "line 1: there is no field 'text'"),
        ("a.csv", "text,text\nx,y", "line 1: two columns are named"),
    ],
)
def test_a_fault_is_named_with_its_line(name, content, message, file):
    with pytest.raises(InputError, match=f"{name}, {message}"):
        paragraphs(file(content, name))


def test_what_cannot_read_documents_says_so(file, english):
    path = file(as_jsonl(), "a.jsonl")
    for sentences in (elit_bert.read(path), elit_bert.predict(path, english.models[-1])):
        with pytest.raises(InputError, match=r"holds documents.*segmenter"):
            list(sentences)
    with pytest.raises(InputError, match="--lines is for raw text"):
        elit_bert.predict(path, english, format="conllu", lines="sentence")


def test_every_output_names_each_sentences_document_and_offsets(file, english, tmp_path):
    found = list(elit_bert.predict(file(as_csv(), "a.csv"), english))
    expected = [("a1", 0, 14), ("a1", 15, 35), ("b 2", 2, 12), ("b 2", 16, 37)]
    assert [(s.document, s.start, s.end) for s in found] == expected
    assert [s.line for s in found] == [2, 2, 3, 3]
    assert_placed(found, TEXTS)
    assert_valid_ud(found, tmp_path / "out.conllu")
    assert_placed(elit_bert.read(tmp_path / "out.conllu"), TEXTS)
    for format in (name for name, kind in FORMATS.items() if kind.read and kind.render):
        elit_bert.write(found, tmp_path / "out", format=format)
        again = list(elit_bert.read(tmp_path / "out"))
        assert [s.forms for s in again] == [s.forms for s in found]
        stated = [(s.document, *map(int, s.comment("offsets").split(":"))) for s in again]
        assert stated == expected
    elit_bert.write(found, tmp_path / "out.jsonl")
    records = map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines())
    assert [(r["document"], r["start"], r["end"]) for r in records] == expected
    elit_bert.write(found, tmp_path / "out.csv")
    rows = pandas.read_csv(tmp_path / "out.csv")
    assert [TEXTS[r.document][r.start : r.end] for r in rows.itertuples()] == list(rows.form)
    assert rows.sentence.nunique() == 4


def test_the_command_takes_documents_from_a_pipe(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("key,body\nk9,We left.\n"))
    assert main(["predict", "-", "--text-field", "body", "--id-field", "key"]) == 0
    assert capsys.readouterr().out.startswith("# newdoc id = k9\n")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("sentence", [(None, 0), (None, 14)]),
        ("paragraph", [(None, 0), (None, 14), (None, 30)]),
        ("document", [(1, 0), (3, 0), (3, 16)]),
    ],
)
def test_a_line_can_be_a_sentence_a_paragraph_or_a_document(
    lines, expected, english, file, tmp_path
):
    text = "Annual notes\n\nWe didn't win. " + " They didn't care.\n"
    found = list(elit_bert.predict(path := file(text), english, lines=lines))
    assert [(s.document, s.start) for s in found] == [(d or str(path), s) for d, s in expected]
    assert [s.tokens for s in found] == [s.tokens for s in english(text, lines=lines)]
    assert_placed(found, {str(path): text} | dict(enumerate(text.split("\n"), start=1)))
    assert_valid_ud(found, tmp_path / "out.conllu")


def test_offsets_count_the_marks_where_files_were_joined(english, file):
    path = file("\ufeffOne file.\t\n\ufeffAnother one.\n\n\ufeffA third.")
    found = list(elit_bert.predict(path, english))
    assert found[-1].forms == ["A", "third", "."]
    for sentence in found:
        assert [path.read_text("utf-8-sig")[a:b] for a, b in sentence.spans()] == sentence.forms


def test_several_files_name_their_sentences(english, file):
    paths = [file("We left.", "a.txt"), file("They came.", "b.txt")]
    assert [s.document for s in elit_bert.predict(paths, english)] == list(map(str, paths))


def test_several_texts_in_python_name_their_sentences(english, caplog):
    texts = ["It shut. We ran.", "", "Once more.\n\nAnd again."]
    assert [s.document for s in english(texts)] == [0, 0, 2, 2]
    assert [s.document for s in english(pandas.Series(texts, [7, 8, 9]))] == [7, 7, 9, 9]
    assert_placed(english(TEXTS), TEXTS)
    assert not caplog.text


def test_a_flat_list_of_words_is_warned_of(english, caplog):
    assert len(english(["Hail", "fell", "."])) == 3
    assert "[['Hail', 'fell', '.']]" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "not None"),
        (b"We left.", "is bytes"),
        (["We left.", None], "item 1: .*not None"),
        (pandas.Series(["We left.", float("nan")]), "item 1: .*not nan"),
        ([["We", b"left"]], "word 2 of"),
        (pandas.DataFrame({"text": ["We left."]}), "pass the column"),
    ],
)
def test_what_is_not_text_is_refused(given, message, english):
    with pytest.raises(InputError, match=message):
        english(given)


@pytest.mark.parametrize("source", [None, b"a.txt", [None]])
def test_what_is_not_a_source_is_refused(source, english):
    for sentences in (elit_bert.read(source), elit_bert.predict(source, english)):
        with pytest.raises(InputError, match="expected a"):
            list(sentences)


def test_a_field_with_two_texts_is_refused(english, file):
    source = file('{"text": "It ran."}\n{"text": "One.", "text": "Two."}\n', "posts.jsonl")
    with pytest.raises(InputError, match="line 2: an object has the field 'text' twice"):
        list(elit_bert.predict(source, english))
