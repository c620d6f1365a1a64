"""Files as spreadsheets, other programs and people save them."""

import csv
import io
import sys

import pytest
import regex

import elit_bert
from elit_bert import InputError
from elit_bert.corpus.limits import MAX_WORD_LENGTH, Limits
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.rendering import render_corpus
from elit_bert.data.check import check_files
from elit_bert.tasks.segmenter.atoms import cut_out, find_atoms

ROWS = [
    *(["Ann", "B-PER"], ["Ray", "I-PER"], ["said", "O"], ['"', "O"], [",", "O"], ["7,500", "O"]),
    *([], ["Lima", "B-LOC"], ["won", "O"], [".", "O"]),
]


def saved(rows, **dialect):
    width = max(map(len, rows))
    csv.writer(text := io.StringIO(), **dialect).writerows(
        r + [""] * (width - len(r)) for r in rows
    )
    return text.getvalue()


def joined(rows, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def as_excel_saves_tabs(rows):
    quoted = [['"' + c.replace('"', '""') + '"' if {*c} & {*'",'} else c for c in r] for r in rows]
    return joined(quoted).encode("utf-16")


def words(path, **options):
    return [[(t.form, t.xpos) for t in sentence] for sentence in elit_bert.read(path, **options)]


def texts(path):
    return [(p.document, p.text) for p in Reader().read_items(path, has_segmenter=True)]


WORD_ROWS = {
    "excel.txt": as_excel_saves_tabs(ROWS),
    "library.tsv": saved(ROWS, delimiter="\t"),
    "all-quoted.tsv": saved(ROWS[:6], delimiter="\t", quoting=csv.QUOTE_ALL) + joined(ROWS[6:]),
    "commas.csv": saved(ROWS),
    "unquoted-commas.tsv": joined(ROWS, ","),
    "semicolons.txt": saved([["token", "label"], *ROWS], delimiter=";"),
    "header.tsv": joined([["Wort", "Entität"], *ROWS]),
    "capitals.txt": joined([["WORD", "ENTITY"], *ROWS], " "),
    "titled.tsv": joined([["Our first batch", ""], [], ["Word", "Entity"], *ROWS]),
    "dated.tsv": joined([["Made:", "today"], [], ["Word", "Entity"], *ROWS]),
    "joined.tsv": joined([["word", "tag"], *ROWS[:6], ["word", "tag"], *ROWS[7:]]),
    "label-first.bio": joined([row[::-1] for row in ROWS]),
    "empty-word.conll": joined([*ROWS[:3], ["", "O"], *ROWS[3:]]),
    "space-word.txt": joined([*ROWS[:3], [" ", "O"], *ROWS[3:]], " "),
}


@pytest.mark.parametrize("format", [None, "two-column"])
@pytest.mark.parametrize("name", WORD_ROWS)
def test_words_and_labels_are_read_however_they_were_saved(name, format, file):
    expected = [list(map(tuple, ROWS[:6])), list(map(tuple, ROWS[7:]))]
    assert words(file(WORD_ROWS[name], name), format=format) == expected


def test_conllu_comes_back_whole_from_a_spreadsheet(file):
    rows = [
        ['# text = "Who,'],
        ["1", '"', '"', "PUNCT", "``", "_", "2", "punct", "_", "SpaceAfter=No"],
        ["2", "Who", "who", "PRON", "WP", "PronType=Int,Rel", "0", "root", "_", "SpaceAfter=No"],
        ["3", ",", ",", "PUNCT", ",", "_", "2", "punct", "_", "_"],
    ]
    header = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
    titled = saved([["Batch 2"], [], header, *rows], delimiter="\t")
    for content in (as_excel_saves_tabs(rows), saved(rows), saved(rows, delimiter=";"), titled):
        assert "".join(render_corpus(elit_bert.read(file(content)))) == joined(rows) + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("It\tPRP\t2.0\nran\tVBD\t0.0\n", "the head '2.0' is not a number"),
        ("".join(f"{n}.0\tgo\tgo\tVERB\tVB\t_\t0.0\tx\t_\t_\n" for n in (1, 2)), "found '1.0'"),
    ],
)
def test_numbers_with_a_point_are_named(text, message, file):
    with pytest.raises(InputError, match=message):
        words(file(text))


def test_one_bare_quotation_mark_shows_that_none_is_quoting(file, monkeypatch):
    text = '""""\tO\nAnn\tB-PER\n\n' + "so\tO\n\n" * 300 + '"\tO\n'
    assert words(file(text))[0][0] == ('""""', "O")
    assert words(file('"Hi"\tO\nAnn\tB-PER\n'))[0][0] == ('"Hi"', "O")
    monkeypatch.setattr(sys, "stdin", io.StringIO(text))
    with pytest.raises(InputError, match="line 604: a bare quotation mark"):
        words("-")


def test_an_empty_word_is_named_and_moves_no_span_or_head(file, caplog):
    (sentence,) = elit_bert.read(file("Ann\tB-PER\n\tB-PER\nBo\tI-PER\nran\tO\n"))
    assert [entity.text for entity in sentence.entities] == ["Ann", "Bo"]
    assert "line 2: the word is empty" in caplog.text
    (sentence,) = elit_bert.read(file("\tSYM\t3\nIt\tPRP\t3\nran\tVBD\t0\n"))
    assert [(token.form, token.head) for token in sentence] == [("_", 3), ("It", 3), ("ran", 0)]


@pytest.mark.parametrize(
    "text",
    [
        "1\tI\tI\tPRP\tO\t2\tnsubj\n2\twas\tbe\tVBD\tO\t0\tROOT\n",
        "1\tI\tI\tPRP\t_\t2\tnsubj\n2\twas\tbe\tVBD\t_\t0\tROOT\n",
        "1\tI\tPRP\t2\tnsubj\n2\twas\tVBD\t0\tROOT\n",
    ],
)
def test_numbered_columns_hold_trees(text, file):
    (sentence,) = elit_bert.read(file(text))
    found = [(token.form, token.xpos, token.head, token.deprel) for token in sentence]
    assert found == [("I", "PRP", 2, "nsubj"), ("was", "VBD", 0, "ROOT")]
    assert "".join(render_corpus([sentence])) == text + "\n"


@pytest.mark.parametrize(
    "row", ["doc7 {n} {word} {label}", "{n} {word} {label}", "{label} {word} x"]
)
def test_the_word_may_follow_ids_or_labels(row, file):
    rows = (row.format(n=n, word=word, label=label) for n, (word, label) in enumerate(ROWS[:6]))
    (sentence,) = elit_bert.read(file("\n".join(rows)))
    assert [entity.text for entity in sentence.entities] == ["Ann Ray"]


@pytest.mark.parametrize(
    ("forms", "text"),
    [
        (["李", "大", "明"], "李大明"),
        (["北京", "2008", "奥运会"], "北京2008奥运会"),
        (["买", "i", "P", "a", "d", " ", "2"], "买iPad 2"),
        (["New", "York", "大学", "的", "人"], "New York大学的人"),
        (["the", "word", "上海"], "the word 上海"),
        (["서", "울"], "서울"),
        (["São", "Paulo"], "São Paulo"),
    ],
)
def test_a_script_without_spaces_gets_none(forms, text, file):
    rows = [[form, "I-ORG" if place else "B-ORG"] for place, form in enumerate(forms)]
    (sentence,) = elit_bert.read(file(joined(rows)))
    assert [entity.text for entity in sentence.entities] == [text] == [sentence.text]


def test_a_column_of_sentence_numbers_divides_the_rows(file):
    rows = [["1", *row] for row in ROWS[:6]] + [["2", *row] for row in ROWS[7:]]
    sentences = elit_bert.read(file(joined([["sentence", "word", "label"], *rows])))
    assert [(len(s), s.entities[0].text) for s in sentences] == [(6, "Ann Ray"), (3, "Lima")]


def test_underscores_in_labels_are_hyphens(file):
    gold = file(joined(ROWS).replace("-", "_"), "gold")
    scores = elit_bert.evaluate(gold, file(joined(ROWS).replace("B-LOC", "O")))
    assert (scores["span_p"], scores["span_r"]) == (100, 50)


@pytest.mark.parametrize("text", [joined(ROWS), "1\tAnn\tB-PER\t-\n2\tLima\tB-LOC\t-\n"])
def test_the_check_counts_entities(text, file):
    report = "\n".join(check_files({"a": list(elit_bert.read(file(text)))}, Limits(), None, None))
    assert "entities (2): PER 1, LOC 1" in report and "XPOS" not in report


def test_a_tree_within_tags_is_not_taken_for_markup(file):
    path = file("<S ID=1> (S (NN Rain) (VBD fell)) </S>\n")
    assert words(path, format="brackets") == [[("Rain", "NN"), ("fell", "VBD")]]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'text\nHi,\nGood, cheap\n"So, so"\n', ["Hi,", "Good, cheap", "So, so"]),
        ("a.csv", 'Text\n"No," I said; twice\n', ['"No," I said; twice']),
        ("a.tsv", 'id\ttext\n1\t"No," I said.\n2\tIt is 5"\n', ['"No," I said.', 'It is 5"']),
        ("a.csv", "# Made today\ntext\nGo.\n", ["Go."]),
        ("a.tsv", 'id\ttext\n1\t"a\t""b"" c"\n', ['a\t"b" c']),
        ("a.csv", "Made:;today\n;\nkey;text\nx;Go.\n", ["Go."]),
        ("a.csv", "Made:,today\nid,text\nx,Go.\n", ["Go."]),
        ("a.txt", "A poll\t\n\t\nid\ttext\nx\tGo on.\n".encode("utf-16"), ["Go on."]),
        ("a.csv", 'id,text\n1,"Sum:\n2,000 or so"\n', ["Sum:", "2,000 or so"]),
        ("a.csv", "id,text,a,b,c,d\n1,Go,_,_,_,_\n2,Run,_,_,_,_\n", ["Go", "Run"]),
    ],
)
def test_documents_keep_all_their_text(name, content, expected, file):
    assert [text for _, text in texts(file(content, name))] == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "id\tanswer\n1\tWe left\n", "only 'id', 'answer'.*--text-field"),
        ("a.tsv", "answer\nWe left\n", "only 'answer'.*--text-field"),
        ("a.csv", "A poll,\n,\nid,answer\n1,We left\n", "only 'id', 'answer'.*--text-field"),
        ("a.tsv", 'id\ttext\na\t"I left\nb\tFine\nc\tIt is 5"\n', "line 2: a quotation mark opens"),
        ("a.csv", 'id,text\nr1,"I left\nr2,Fine\nr3,It is 5"\n', "line 2: a quotation mark opens"),
        ("a.csv", "id,text\n1,Dear Bo,\n", "line 2: the header has 2 cells, but this row has 3"),
        ("a.csv", "id,text,\n1,Good, cheap\n", "line 2: the header has 2 cells"),
    ],
)
def test_documents_that_would_lose_text_are_refused(name, content, message, file):
    with pytest.raises(InputError, match=message):
        texts(file(content, name))


def test_a_character_model_reads_no_tags_or_fields(file):
    assert list(Reader().read_text_lines(file("A\tDT\nbus\tNN\n"))) == ["A bus"]
    assert list(Reader().read_text_lines(file("id,text\n1,Go  on.\n", "a.csv"))) == ["Go on."]


def test_a_cell_with_a_semicolon_is_quoted():
    (_, row) = "".join(render_corpus([elit_bert.Sentence.from_forms(["a;=1;"])], "csv")).split()
    assert ',"a;=1;",' in row


@pytest.mark.parametrize("text", ["🇵🇪" * 4, "🇵🇪🇵🇪🇵", "!🇵🇪🇵🇪\u0301🇵🇪", "\u0600🇵🇪🇵🇪🇵🇪"])
def test_each_flag_in_a_run_is_an_atom(text):
    assert cut_out(text, *find_atoms(text)[:2]) == regex.findall(r"\X", text)


def test_accents_are_sorted_only_in_a_word_that_a_model_accepts():
    assert plain("x\u0301\u0316") == "x\u0316\u0301"
    assert plain(word := "x" + "\u0301\u0316" * MAX_WORD_LENGTH) == word
