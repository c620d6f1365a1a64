"""Figures for papers: TikZ, PDF and PNG, and the choice of sentences and rows."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.visualize.geometry import SMALL_SIZE, extent, place
from elit_bert.visualize.layout import picture_of
from tests.scoring.test_scorers import GOLD, SYSTEM

SPECIAL = ["[a]", r"\input{x}", "&", "50%", "$x_1^2$", "#~", "|<>", "--", "``", '"', "café"]


def chain(forms, name="1"):
    """Build a sentence in which each word depends on the one before."""
    tokens = [Token(x, x.lower(), "X", head=n, deprel="dep") for n, x in enumerate(forms)]
    return Sentence(tokens, [f"# sent_id = {name}"])


CORPUS = [chain([f"W{n}", "."], f"2-{n}") for n in range(1, 9)]


@pytest.fixture
def shown(capsys):
    def show(source=CORPUS, **options):
        elit_bert.show(source, **options)
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"sentences": "3,7"}, "37"),
        ({"sentences": [3, 7]}, "37"),
        ({"sentences": 3}, "3"),
        ({"sentences": "7, 1-2,2"}, "127"),
        ({"sentences": (3, 5)}, "345"),
        ({"sentences": (7, None)}, "78"),
        ({"sent_id": "2-4"}, "4"),
        ({"sent_id": ["s2-4", "2-8"], "sentences": 1}, "148"),
        ({"sentences": "3,7", "sent_id": "2-4", "gold": CORPUS}, "347"),
    ],
)
def test_sentences_are_chosen_by_number_or_id(shown, options, numbers):
    assert re.findall(r"# W(\d)", shown(**options)) == list(numbers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sentences": "3,9"}, "asks for 9, but the file has only 8"),
        ({"sentences": "3;7"}, "such as 3,7 or 1-20, not '3;7'"),
        ({"sent_id": "2-9"}, "no sentence has the id '2-9'"),
        ({"rows": "lemma,pos"}, "not 'pos'"),
        ({"to": "png"}, "needs a file of its own"),
        ({"sentences": 7, "gold": CORPUS[:5]}, "the gold file ends"),
    ],
)
def test_a_wrong_choice_is_refused(shown, options, message):
    with pytest.raises(InputError, match=message):
        shown(**options)


def test_the_rows_are_those_asked_for(shown):
    assert "1 W1  w1  X  dep" in shown(sentences=1, rows="lemma,upos")
    assert "1 W1  dep" in shown(sentences=1, rows="none")
    drawing = place(picture_of(SYSTEM, GOLD, ["id", "feats", "xpos"]))
    assert [text.content for text in drawing.columns[1]] == ["cut", "2", "VB", "NN"]


@pytest.mark.parametrize("word", ["tea", "茶"])
def test_a_long_caption_is_whole_and_inside_the_picture(shown, word):
    sentence = chain([word * 70, word * 70, "end"])
    assert shown([sentence]).startswith(f"# {sentence.text}\n")
    picture = picture_of(chain(["Go"]))._replace(title=sentence.text)
    drawing = place(picture)
    lines = [line.content for line in drawing.caption]
    assert len(lines) > 1 and "".join(lines).replace(" ", "") == "".join(sentence.forms)
    assert max(extent(line, SMALL_SIZE) for line in lines) < drawing.width < 400


def test_every_kind_has_one_layout(tmp_path):
    for kind in ("svg", "png", "pdf", "tex"):
        elit_bert.show([SYSTEM], tmp_path / f"tree.{kind}", gold=[GOLD])
    svg = ElementTree.parse(tmp_path / "tree.svg").getroot()
    size = np.array([float(svg.get("width")), float(svg.get("height"))])
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", (tmp_path / "tree.pdf").read_bytes())
    assert np.allclose(np.array(box.groups(), float) / 0.75, size, atol=1)
    assert np.allclose(np.array(Image.open(tmp_path / "tree.png").size) / 3, size, atol=1)
    tex = (tmp_path / "tree.tex").read_text()
    arcs = re.findall(r"\\depedge\[edge height=(\d+)pt.*\]\{(\d)\}\{(\d)\}", tex)
    placed = [arc for arc in place(picture_of(SYSTEM, GOLD)).arcs if arc.head]
    assert arcs == [(f"{a.level * 40 / 3:.0f}", str(a.head), str(a.dependent)) for a in placed]


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_needs_no_font_of_the_machine(tmp_path, monkeypatch):
    monkeypatch.setattr("elit_bert.visualize.figure.findSystemFonts", list)
    for name, forms in (("a", ["喝", "茶", "。"]), ("b", ["們", "書", "。"])):
        elit_bert.show([chain(forms)], tmp_path / f"{name}.png")
    assert (tmp_path / "a.png").read_bytes() != (tmp_path / "b.png").read_bytes()  # so no boxes
    elit_bert.show([chain(["喝", "茶"]), chain(SPECIAL)], tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"DroidSansFallback" in content and b"/Count 2" in content


@pytest.mark.parametrize(("word", "cause"), [("سلام", "the script of"), ("\U00013000", "U.13000")])
def test_a_figure_that_would_be_wrong_is_refused(tmp_path, monkeypatch, word, cause):
    monkeypatch.setattr("elit_bert.visualize.figure.findSystemFonts", list)
    with pytest.raises(InputError, match=f"{cause}.*write a .svg"):
        elit_bert.show([chain([word])], tmp_path / "tree.pdf")
    assert not list(tmp_path.iterdir())


def test_users_text_stays_text_in_tex(shown):
    tex = shown([chain(SPECIAL)], to="tex", rows="none")
    row = next(line for line in tex.splitlines() if line.startswith("    {[a]}"))
    assert re.split(r" \\&\[\d+pt\] ", row.strip(" \\"))[1:8] == [
        *(r"{\textbackslash{}input\{x\}}", r"{\symbol{38}}", r"{50\%}"),
        *(r"{\$x\_1\textasciicircum{}2\$}", r"{\#\textasciitilde{}}"),
        *(r"{\textbar{}\textless{}\textgreater{}}", r"{-{\kern0pt}-}"),
    ]
    assert "program = pdflatex" in tex and r"\input" not in tex
    assert r"\usepackage{xeCJK}" in shown([chain(["茶"])], to="tex")
    assert r"\setmainfont" in shown([chain(["чай"])], to="tex")


def test_latex_prints_the_special_characters(tmp_path):
    find = ["kpsewhich", "standalone.cls", "tikz-dependency.sty", "lmodern.sty"]
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")) or subprocess.call(find):
        pytest.skip("LaTeX, one of its packages or pdftotext is not installed")
    elit_bert.show([chain(SPECIAL)], tmp_path / "tree.tex")
    subprocess.run(["pdflatex", "-halt-on-error", "tree.tex"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["pdftotext", "-raw", "tree.pdf", "-"], cwd=tmp_path)
    assert [word for word in SPECIAL if word not in printed.decode()] == []


def test_a_word_outside_all_spans_shows_no_label_unless_the_gold_one_differs():
    def sentence(*labels):
        return Sentence([Token("Ann", upos="X", misc=f"NER={label}") for label in labels])

    words = picture_of(sentence("B-PER", "O", "O"), sentence("B-PER", "O", "B-LOC")).words
    assert [(*word.values, *word.gold_values) for word in words] == [
        ("X B-PER", ""),
        ("X", ""),
        ("X O", "X B-LOC"),
    ]
