import pytest

from elit_bert import InputError
from elit_bert.corpus.formats.brackets import read_trees
from tests.support import SHARED, needs_shared

ENGLISH = """*x* A banner of the release *x*

( (S
    (NP-SBJ-1 (NNS Owls) (PRN (-LRB- -LRB-) (CD 1\\/2) (-RRB- -RRB-)))
    (VP (VBP try) (S (NP-SBJ (-NONE- *-1)) (VP=2 (TO to) (VB sleep))))
    (. .) ))
((FRAG (# #) (SYM <)))
"""
CHINESE = """<DOC>
<DOCID>MADE-UP (1)</DOCID>
<HEADLINE>
<S ID=1>
( (IP-HLN (NP-SBJ (-NONE- *pro*)) (VP (VV 喝) (NP-OBJ (NN-SHORT 茶\u3000叶) (PU （)))) )
</S>
</HEADLINE>
</DOC>
"""


def tagged(path):
    return [" ".join(f"{t.form}_{t.xpos}" for t in tree.sentence()) for tree in read_trees(path)]


def test_traces_go_and_escapes_are_undone(file):
    assert tagged(file(ENGLISH)) == [
        "Owls_NNS (_-LRB- 1/2_CD )_-RRB- try_VBP to_TO sleep_VB ._.",
        "#_# <_SYM",
    ]


def test_a_tree_prints_whole_for_the_converters(file):
    printed = str(next(read_trees(file(ENGLISH))))
    assert "(NP-SBJ (-NONE- *-1))" in printed and "\n" not in printed
    assert str(next(read_trees(file(printed, "again")))) == printed


@pytest.mark.parametrize("encoding", ["gb2312", "utf-8"])
def test_chinese_markup_and_encodings(encoding, file):
    assert tagged(file(CHINESE.encode(encoding))) == ["喝_VV 茶\u3000叶_NN （_PU"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n(S (NN a)\n", "line 2: the tree that begins here lacks a closing"),
        ("<S>\n(S (NN a)\n</S>\n<S>\n(S (NN a)))\n", "line 2: the tree that begins here lacks"),
        ("(S (NN a)))\n", r"line 1: '\)' stands outside"),
        ("(S\n(NN a b))\n", "line 2: the word 'b' has no tag"),
        ("(S (NN a (NN b)))\n", "a bracket opens after the word 'a'"),
        ("(S (NN))\n", "holds no word"),
        ("(S " * 5000, "never closed"),
    ],
)
def test_a_damaged_tree_is_refused_with_its_line(text, message, file):
    with pytest.raises(InputError, match=message):
        list(read_trees(file(text)))


@needs_shared
def test_a_real_file():
    assert len(tagged(SHARED / "formats/brackets/gum_news.ptb")) == 765
