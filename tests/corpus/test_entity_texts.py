"""An entity's text has the spaces that were written, and no others."""

from elit_bert import Sentence


def test_chinese_words_are_joined_without_spaces_unless_the_text_has_them():
    words = Sentence.from_forms(["第", "3", "师", "在", "New", "York"])
    sentence = words.with_span_labels("ner", ["B-ORG", "I-ORG", "I-ORG", "O", "B-LOC", "I-LOC"])
    assert [entity.text for entity in sentence.entities] == ["第3师", "New York"]
    sentence.comments = ["# text = 第 3 师在New York"]
    assert [entity.text for entity in sentence.entities] == ["第 3 师", "New York"]
