"""Rules for Chinese punctuation, which a treebank without dialogue cannot teach."""

import numpy as np

from elit_bert.tasks.segmenter.atoms import as_read, find_atoms
from elit_bert.tasks.segmenter.boundaries import Boundaries


def test_a_stop_is_a_token_and_ends_a_sentence_before_an_opening_quote():
    text = "好。“去吗？”"
    is_last, odds = np.arange(len(text)) == len(text) - 1, np.ones(len(text))
    found = Boundaries(text, find_atoms(text), as_read(list(text), True), is_last, odds, -odds)
    found._set_chinese_marks_apart()
    assert [text[last] for last in found.token_ends(False)] == ["好", "。", "吗", "”"]
    assert np.flatnonzero(found.is_last).tolist() == [1]
