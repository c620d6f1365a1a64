import json

import pytest

import elit_bert
from elit_bert.cli.main import main
from elit_bert.corpus.contents import with_named_span_column
from tests.support import REFERENCE, tabbed

CASES = json.loads((REFERENCE / "span_scores.json").read_text())
ROWS = {
    "two columns": lambda n, label: f"w{n}\t{label}",
    "CoNLL-2003": lambda n, label: f"w{n} NN B-NP {label}",
    "MISC": lambda n, label: f"{n}\tw{n}" + "\t_" * 7 + f"\tSpaceAfter=No|NER={label}",
}


def text(sentences, row=ROWS["two columns"]):
    blocks = ([row(n, label) for n, label in enumerate(s.split(), 1)] for s in sentences)
    return "".join("\n".join(rows) + "\n\n" for rows in blocks)


@pytest.mark.parametrize("layout", ROWS)
@pytest.mark.parametrize("letters", CASES)
def test_damaged_labels_score_as_in_seqeval(letters, layout, file):
    case = CASES[letters]
    files = (file(text(case[side], ROWS[layout]), side) for side in ("gold", "system"))
    scores = elit_bert.evaluate(*files)
    for kind, expected in case["scores"].items():
        prefix = "span_" if kind == "micro avg" else f"span:{kind}:"
        assert [scores[prefix + name] for name in "prf"] == pytest.approx(expected)


def test_the_two_files_may_differ_in_scheme_and_format(file):
    gold = file(text(["I-PER I-PER B-PER O I-LOC"]), "gold")
    system = file(text(["B-PER L-PER U-PER O U-PER"], ROWS["MISC"]), "system.conllu")
    scores = elit_bert.evaluate(gold, system)
    assert scores["span_f"] == pytest.approx(200 / 3)
    assert (scores["span:PER:system"], scores["span:LOC:r"]) == (3, 0)


def test_chunks_beside_entities_have_their_own_scores(file, capsys):
    gold = file("Ida NNP B-NP B-PER\nsang VBD B-VP O\n", "gold")
    system = file("Ida NNP B-NP B-PER\nsang VBD I-NP O\n", "system")
    assert main(["evaluate", str(gold), str(system)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["SPAN_F", "100.00"] in lines and ["CHUNK_F", "0.00"] in lines
    assert ["NP", "1", "1", "0.00", "0.00", "0.00"] in lines


def test_a_chunker_that_finds_nothing_scores_nothing(file):
    gold, system = file("Ida NNP B-NP\nsang VBD B-VP\n", "g"), file("Ida NNP O\nsang VBD O\n", "s")
    assert elit_bert.evaluate(gold, system)["span_f"] == 0


def test_other_words_are_compared_by_their_characters(file):
    gold = file(tabbed("New B-LOC\nYork I-LOC\n's O\n\nIda B-PER"), "gold")
    system = file(tabbed("NewYork B-LOC\n' O\ns B-PER\nIda B-PER"), "system")
    scores = elit_bert.evaluate(gold, system)
    assert (scores["span_r"], scores["span_p"]) == pytest.approx((100, 200 / 3))


def test_breakdowns_and_significance_count_spans(file):
    gold, system = file(text(["B-X I-X O B-X"] * 9), "g"), file(text(["B-X O O B-X"] * 9), "s")
    scores = elit_bert.evaluate(gold, system, by="length", against=gold)
    assert (scores["length:1-10:gold"], scores["length:1-10:f"]) == (18, 50)
    assert scores["against:span_f:gap"] == -50


@pytest.mark.parametrize("label", ["0", "LOC", "b-X", "X-B"])
def test_a_label_in_no_scheme_is_refused(label, file):
    good, bad = file(text(["B-X O O"]), "good"), file(text([f"B-X {label} O"]), "bad")
    for pair in ((good, bad), (bad, good)):
        with pytest.raises(elit_bert.InputError, match=f"bad, line 1.*word 2 has '{label}'"):
            elit_bert.evaluate(*pair)


def test_tags_are_not_taken_for_spans(file):
    tags = file(text(["S V RD S E SP FS"]))
    assert "span_f" not in elit_bert.evaluate(tags, tags)


def test_only_span_labels_move_out_of_an_unnamed_column(file):
    (tagged,) = elit_bert.read(file("Ida\tNNP\nsang\tVBD\n", "tags.txt"))
    assert with_named_span_column(tagged, "ner") is tagged
    (labelled,) = elit_bert.read(file("Ida\tB-PER\nsang\tO\n", "spans.txt"))
    moved = with_named_span_column(labelled, "ner")
    assert [(word.xpos, word.ner) for word in moved] == [("_", "B-PER"), ("_", "O")]
    # A second model in the same program must not erase them.
    assert with_named_span_column(moved, "ner").entities == labelled.entities != []
