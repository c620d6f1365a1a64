"""A word a row, with columns beyond ours; and how such files are told from prose."""

import pytest

import elit_bert
from elit_bert import InputError, Sentence
from elit_bert.corpus.reading import Reader
from tests.corpus.test_text_formats import SAVED_AS
from tests.samples import CONLL_2003, CUPT
from tests.support import assert_valid_ud

# The text, its format, and the first word's form, lemma, XPOS, head and further columns.
FILES = {
    "conll2003": (
        CONLL_2003,
        "columns",
        ("Ida", "_", "NNP", None, {"Chunk": "B-NP", "NER": "B-PER"}),
    ),
    "conll2002": (
        "-DOCSTART- -DOCSTART- O\nDe Art O\nkat N O\n\n",
        "columns",
        ("De", "_", "Art", None, {"NER": "O"}),
    ),
    "chunks": ("A DT B-NP\nbus NN I-NP\n\n", "columns", ("A", "_", "DT", None, {"Chunk": "B-NP"})),
    "treetagger": (
        "Cats\tNNS\tcat\nsleep\tVBP\tsleep\n\n",
        "columns",
        ("Cats", "cat", "NNS", None, {}),
    ),
    "numbered": (
        "# id = 1\n1\tIda\tB-PER\t-\n2\tsang\tO\t-\n\n",
        "columns",
        ("Ida", "_", "_", None, {"NER": "B-PER", "Column4": "-"}),
    ),
    "entities": (
        "-DOCSTART-\tO\n\nIda\tB-PER\nsang\tO\n\n",
        "two-column",
        ("Ida", "_", "B-PER", None, {}),
    ),
    "malt": (
        "#\t#\t2\n9\tCD\t0\nonly\tRB\t2\nnow\tRB\t2\n\nGo\tVB\t0\n\n",
        "malt-tab",
        ("#", "_", "#", 2, {}),
    ),
    "labelled malt": (
        "Ida\tNNP\t2\tSUB\nsang\tVBD\t0\tROOT\n\n",
        "malt-tab",
        ("Ida", "_", "NNP", 2, {}),
    ),
    "cupt": (CUPT, "conllu-plus", ("Do", "_", "_", 3, {"PARSEME:MWE": "*"})),
    "plus without ids": (
        "# global.columns = FORM X:Y\n#\ta\nb\tc\n\n",
        "conllu-plus",
        ("#", "_", "_", None, {"X:Y": "a"}),
    ),
}


def first_item(path, **options):
    return next(Reader(**options).read_items(path, has_segmenter=True))


@pytest.mark.parametrize("name", FILES)
def test_each_is_read_and_written_back(name, file, tmp_path, caplog):
    text, format, expected = FILES[name]
    elit_bert.convert(file(text), tmp_path / "out")
    assert (tmp_path / "out").read_text() == text and not caplog.text
    sentence = first_item(file(text))
    word = sentence[0]
    assert sentence.format == format
    assert (word.form, word.lemma, word.xpos, word.head, dict(word.other)) == expected


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", ["conll2003", "treetagger", "labelled malt", "cupt"])
def test_how_it_was_saved_does_not_matter(name, saved, file):
    text = FILES[name][0]
    expected = [sentence.tokens for sentence in elit_bert.read(file(text))]
    assert [s.tokens for s in elit_bert.read(file(SAVED_AS[saved](text)))] == expected


def test_docstart_starts_a_document(file):
    assert [(s.document, s.forms) for s in elit_bert.read(file(CONLL_2003))] == [
        (1, ["Ida", "sang"]),
        (1, ["#", "1"]),
        (2, ["Oslo"]),
    ]


def test_the_word_hash_is_no_comment(file):
    path = file("# sent_id = 1\n# sym\n2 num\n\nno adv\n# sym\n")
    assert [s.forms for s in elit_bert.read(path, format="two-column")] == [["#", "2"], ["no", "#"]]


@pytest.mark.parametrize("opening", ["# made today\n", "Word\tPOS\tner_tags\n"])
def test_a_note_or_titles_above_the_rows_are_no_words(opening, file):
    (sentence,) = elit_bert.read(file(opening + "Ida\tNNP\tB-PER\nsang\tVBD\tO\n"))
    assert sentence.forms == ["Ida", "sang"]


def test_a_prediction_keeps_the_further_columns(english, file, tmp_path, caplog):
    path, out = file(CONLL_2003), tmp_path / "out"
    assert_valid_ud(elit_bert.predict(path, english), tmp_path / "out.conllu")
    assert "further columns in MISC" in caplog.text
    first, _, last = elit_bert.read(tmp_path / "out.conllu")
    assert (first[0].misc, first[1].head, last.document) == ("Chunk=B-NP|NER=B-PER", 0, "2")
    elit_bert.predict_to(path, out, english, to="columns")
    assert out.read_text().startswith("-DOCSTART- -X- -X- O\n\nIda NNP B-NP B-PER\n")
    (sentence,) = elit_bert.predict(file(FILES["entities"][0]), english)
    assert (sentence[0].xpos, sentence[0].other) == ("NNP", (("NER", "B-PER"),))
    elit_bert.predict_to(file(CUPT), out, english)
    (sentence,) = elit_bert.read(out)
    assert sentence[2].xpos == "VB"
    assert sentence[2].other == (("PARSEME:MWE", "1:VID"), ("NER", "O"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CUPT.replace("\t1:VID", ""), "line 6: expected 6"),
        (CUPT.replace("FORM", "WORD"), "line 1: global.columns names no FORM"),
        (CUPT.replace("UPOS", "HEAD"), "line 1: global.columns names a column twice"),
        ("a\tDT\t2\nb\tNN\t0\nc\tNN\t4\n", "line 3: the head 4 is out of range"),
        (CONLL_2003.replace("sang VBD", "sang"), "line 4: expected 4"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message, file):
    with pytest.raises(InputError, match=f"corpus.txt, {message}"):
        list(elit_bert.read(file(text)))


def test_files_with_other_columns_do_not_share_an_output(file, tmp_path):
    paths = [file(CUPT, "a"), file(FILES["plus without ids"][0], "b")]
    with pytest.raises(InputError, match="has other columns than those before it"):
        elit_bert.convert(paths, tmp_path / "out")


ROW = "1\tYes\t_\t_\t_\t_\t0\troot\t_\t_\n"


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("A\tDT\nbus\tNN\n", "two-column"),
        ("Der ART\nHund NN\n. $.\n", "two-column"),
        ("A/DT bus/NN came/VBD\n", "word/tag"),
        ("我/r 来/v 。/w\n", "word/tag"),
        ("We\nleft\n.\n\nSo\n?\n", "two-column"),
        ("(S (NP (PRP We)) (VP (VBD left)))\n", "conllu"),
        ("# a note\n" * 300 + ROW, "conllu"),
        ("Text\tNN\nwraps\tVBZ\n", "two-column"),
    ],
)
def test_unmistakable_structure_makes_a_corpus(text, format, file, caplog):
    assert first_item(file(text)).format == format and not caplog.text
    assert not isinstance(first_item(file(text), format="raw"), Sentence)


@pytest.mark.parametrize(
    "text",
    [
        f"Such a file is:\n\n{CONLL_2003[:45]}\nWe read it as it is.\n",
        f"It is so:\n\n# global.columns = ID FORM\n# text = Yes\n{ROW}\nRead on.\n",
        "red green blue\none two three\n",
        "GOOD MORNING\nTHANK YOU\n",
        "PART ONE\nPART TWO\n",
        "O Canada\nO Lord\n",
        "Take I-95\nSend E-mail\n",
        "Shirt sizes\nCoat L\nHat off\n",
        "It is under CC BY , they say\n",
        "We left early.\nThey came late.\n",
        "Our sales:\n\n1\t12\t15\t18\n2\t14\t16\t21\n\nThey rose.\n",
        "2001\t1\t2\t3\t4\t5\t6\n" * 5 + "They rose.\n",
        "1.\tBuy some milk.\n2.\tGo home.\n•\tRest.\n",
        "Ann:\tWe left at noon.\nBo:\tSo did we.\n",
        "".join(f"很好{n},不错{n}\n好吃,便宜{n}\n\n" for n in range(20)),
        "Nights are long\nDays are short\n\nSnow is deep\nSo we sleep\n",
        "we left .\nthey came .\n\nit rained .\nwe ran .\n",
        "Bo,\nWe met, as you know.\n",
        "\tIt was late.\n\tWe left.\n",
        "# A heading\n\nimage, text, and sound\n",
        "Text,call or write today.\nWe answer,always.\n",
        "Text, call, write\nWe answer, always\n",
        "http://a.example/b\nhttp://a.example/c\n",
        "((laughs)) Well (I think) so.\n",
        '["Hello," she said.]\n',
        "很好,不错。\n\n好吃,便宜。\n",
    ],
)
def test_prose_needs_no_flag_and_stays_whole(text, file, caplog):
    found = Reader().read_items(file(text), has_segmenter=True)
    assert [word for paragraph in found for word in paragraph.text.split()] == text.split()
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("Reno NV\nWaco TX\n", "two-column"),
        ("Reno NV\nWaco TX\nOrem UT\n" * 30, "two-column"),
        ("we pron x\nleft verb y\n\nso adv x\nbe verb y\n", "columns"),
        ("we/pron left/verb\n", "word/tag"),
        ("Ann\tWe left at noon.\nBo\tSo did we.\n", "csv"),
        ("id,answer\n1,We left.\n", "csv"),
        ("Text,call,write\nWe,you,they\n", "csv"),
    ],
)
def test_two_readings_are_refused_with_the_flag_for_each(text, format, file):
    with pytest.raises(InputError, match=f"--format raw or --format {format}"):
        first_item(file(text))
    assert (
        first_item(file(text), format="raw", lines="wrapped").text.split()[:2] == text.split()[:2]
    )
    assert first_item(file(text), lines="sentence").text == text.split("\n")[0]


def test_a_name_or_a_companion_file_ends_the_doubt(file):
    text = "we pron\nleft verb\n\nso adv\nbe verb\n"
    with pytest.raises(InputError, match="--format tokenized or --format two-column"):
        list(elit_bert.read(file(text)))
    assert first_item(file(text, "a.conll"))[0].xpos == "pron"
    assert list(elit_bert.read([file("A\tDT\n", "first"), file(text)]))[1][0].xpos == "pron"


def test_raw_text_without_a_segmenter_is_refused(english, file):
    parser = english.models[-1]
    assert len(next(iter(elit_bert.predict(file("We met Mr. Li at home .\n"), parser)))) == 7
    (sentence,) = elit_bert.predict(file("We went home.\n"), parser, format="tokenized")
    assert sentence.forms[-1] == "home."
    with pytest.raises(InputError, match=r"looks like raw text.*segmenter.*--format tokenized"):
        list(elit_bert.predict(file("We went home.\n"), parser))


def test_tokenized_words_become_valid_conllu(english, file, tmp_path):
    path, out = file("We\xa0left .\nThey came .\n"), tmp_path / "out.conllu"
    assert_valid_ud(elit_bert.predict(path, english, format="tokenized"), out)
    assert next(elit_bert.read(out)).comments == ["# sent_id = 1", "# text = We left ."]
    elit_bert.write([*english([["We", "left"]]), *english([["Go"]])], out)
    assert [sentence.comment("sent_id") for sentence in elit_bert.read(out)] == ["1", "2"]
