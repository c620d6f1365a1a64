from contextlib import suppress
from itertools import product

import pytest
from udtools import Validator as OfficialValidator

import elit_bert
from elit_bert import InputError, Sentence, Token
from elit_bert.corpus.formats import conllu
from elit_bert.corpus.lines import split_blocks
from elit_bert.corpus.raw_text import string_lines
from elit_bert.corpus.validation import Validator
from tests.support import tabbed

VALID = tabbed("""
    # newpar
    # sent_id = a
    # text = Café won't.
    1 Café café NOUN NN Case=Acc,Nom|Number=Sing 2 nsubj 2:nsubj|3.1:obl:für _
    2-3 won't _ _ _ _ _ _ _ SpaceAfter=No
    2 wo will AUX MD _ 0 root 0:root _
    3 n't not PART RB _ 2 advmod 2:advmod _
    3.1 go go VERB _ _ _ _ 2:conj _
    4 . . PUNCT . _ 2 punct 2:punct Gloss=stop

    # newdoc
    # sent_id = b
    # text = Yes
    1 Yes yes INTJ UH _ 0 root 0:root Lang=en
""")


@pytest.fixture(scope="module")
def passes_officially():
    validator = OfficialValidator(lang="en", level=2, output=None)
    return lambda path: validator.validate_files([str(path)]).passed()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Yes", "Yes", None),
        ("# text = Café won", "#text=Café \u00a0won", None),
        ("café", "ca fé", None),
        ("é", "e\u0301", "NFC"),
        ("café", "caf\ufffd", "U+FFFD"),
        ("café", "ca  fé", "two together"),
        ("# sent_id = b\n", "", "no `# sent_id`"),
        ("= b", "= a", "of an earlier sentence"),
        ("= b", "= b c", "has a space"),
        ("= b", "= b/c", "slash"),
        ("# text = Yes\n", "", "no `# text`"),
        ("# text = Yes\n", "# text = Yes\n" * 2, "doubled `# text`"),
        ("= Yes", "= No", "'No' stands where word 1 is 'Yes'"),
        ("= Yes", "= Yes sir", "'sir' is left over"),
        ("= Yes", "= Yes ", "ends in a space"),
        ("Café won", "Caféwon", "no space follows word 1"),
        ("won't.", "won't .", "stands where word 4"),
        ("# newdoc\n", "# newdoc\n" * 2, "doubled `# newdoc`"),
        ("Gloss=stop", "SpaceAfter=No", "new paragraph"),
        ("Gloss=stop", "SpaceAfter=Yes", "MISC"),
        ("Gloss=stop", "Gloss=a|Gloss=b", "repeats an attribute"),
        ("2:advmod\t_", "2:advmod\tSpaceAfter=No", "part of a token"),
        ("INTJ", "UH", "a UPOS that UD lacks (UH)"),
        ("INTJ", "_", "without UPOS"),
        ("UH", "U H", "space in XPOS"),
        ("Number=Sing", "Number", "not Name=Value"),
        ("Number=Sing", "Animacy=Hum", "not sorted"),
        ("Number=Sing", "Case=Dat", "repeats a feature"),
        ("Acc,Nom", "Nom,Acc", "not sorted"),
        ("\tadvmod", "\tneg", "a label that UD lacks (neg)"),
        ("\tadvmod", "\tadvmod:Neg", "a label that UD lacks"),
        ("\tadvmod", "\t_", "without a label"),
        ("2\tadvmod", "_\tadvmod", "without a head"),
        ("2\tadvmod", "0\tadvmod", "several roots"),
        ("2\tadvmod", "3\tadvmod", "cycle"),
        ("2:advmod", "_", "does not reach (3)"),
        ("2:advmod", "2:advmod|3:dep", "from the word itself"),
        ("2:advmod", "2:advmod|2.4:dep", "from none"),
        ("2:advmod", "2:advmod|1:dep", "not sorted"),
        ("2:advmod", "2:neg", "UD lacks the label neg"),
        ("für", "Für", "UD lacks the label"),
        ("0:root\tLang", "_\tLang", "only some sentences"),
        ("won't\t_", "won't\twill", "in a multiword token"),
        ("2-3", "2-5", "misplaced"),
        ("2-3", "1-3", "misplaced"),
        ("3.1", "3.2", "misplaced"),
        ("_\t2:conj", "conj\t2:conj", "on an empty node"),
    ],
)
def test_writing_warns_just_where_the_official_validator_fails(
    old, new, reason, passes_officially, file, tmp_path, caplog
):
    assert old in VALID
    elit_bert.convert(file(VALID.replace(old, new)), tmp_path / "out.conllu")
    assert passes_officially(tmp_path / "out.conllu") == (reason is None)
    assert reason in caplog.text if reason else not caplog.text


def test_each_kind_of_fault_is_named_once_and_only_for_conll_u(tmp_path, caplog):
    sentences = [Sentence([Token("a", upos=tag)]) for tag in ("X", "X", "DT", "NN")]
    elit_bert.write(sentences, tmp_path / "out", format="conllx")
    assert not caplog.text
    elit_bert.write(sentences, tmp_path / "out")
    first, second = caplog.messages
    assert "a word without a head; a word without a label" in first
    assert second.endswith("a UPOS that UD lacks (DT)")


def test_the_quick_check_passes_nothing_that_the_full_one_refuses():
    usual = tabbed("""
        # newpar
        # sent_id = a
        # text = We don't go.
        1 We we PRON PRP Case=Nom 4 nsubj _ NER=O
        2-3 don't _ _ _ _ _ _ _ _
        2 do do AUX VBP _ 4 aux _ _
        3 n't not PART RB _ 4 advmod _ _
        4 go go VERB VB _ 0 root _ SpaceAfter=No
        5 . . PUNCT . _ 4 punct _ _
    """)
    passed = 0
    for place, new in product(range(len(usual)), ["", " ", "_", "1", "e\u0301", "|SpaceAfter=No"]):
        with suppress(InputError):
            text = usual[:place] + new + usual[place + (len(new) < 2) :]
            sentence = conllu.parse(next(split_blocks(string_lines(text))))
            validator = Validator()
            validator._has_graphs = False
            if validator._is_plainly_valid(sentence):
                assert all("sent_id" in fault.kind for fault in validator.faults(sentence)), text
                passed += 1
    assert passed > 100
