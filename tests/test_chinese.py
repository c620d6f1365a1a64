"""The included Chinese models, on text as people write it."""

import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.errors import UnavailableError
from elit_bert.models.folder import INCLUDED_MODELS
from elit_bert.models.language import is_chinese

TEXT = (
    "他说：“我们明天去北京大\n学。”大家都很高兴。“你真的要去吗？”\n\n"
    "LeBron James 在 2020 年訪問了臺灣,花了1,280.50元.請看https://example.com/a?b=1。"
)


@pytest.fixture(scope="module")
def large():
    try:
        return elit_bert.load("chinese-large")
    except UnavailableError as error:
        pytest.skip(str(error))


def test_both_scripts_get_sentences_words_trees_and_entities(large):
    first, second, question, mixed, address = found = large(TEXT, lines="wrapped")
    assert [first.text, second.text] == ["他说：“我们明天去北京大学。”", "大家都很高兴。"]
    assert question.forms[-3:] == ["吗", "？", "”"]
    assert "1,280.50" in mixed.forms and "https://example.com/a?b=1" in address.forms
    assert [(word.form, word.deprel) for word in first if word.head in (0, 2)][:2] == [
        ("他", "nsubj"),
        ("说", "root"),
    ]
    entities = [entity for sentence in found for entity in sentence.entities]
    assert [(each.label, each.text, TEXT[each.start : each.end]) for each in entities] == [
        ("ORG", "北京大学", "北京大\n学"),
        ("PER", "LeBron James", "LeBron James"),
        ("LOC", "臺灣", "臺灣"),
    ]


def test_a_dictionary_keeps_terms_whole(large):
    (sentence,) = large("我用iPhone 15 Pro看《三体》。", dictionary=["iPhone 15 Pro", "三体"])
    assert sentence.forms == ["我", "用", "iPhone 15 Pro", "看", "《", "三体", "》", "。"]


def test_the_models_are_small():
    files = INCLUDED_MODELS["chinese-large"][0].parent.rglob("*")
    assert sum(path.stat().st_size for path in files) <= 16_000_000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("你好", True),
        ("我们用 Python and the numpy library 来处理这些很大的数据文件。", True),
        ("He wrote 你好世界 on it.", False),
        ("東京大学の研究者が発表した。", False),
        ("2020", False),
    ],
)
def test_chinese_is_told_from_japanese_and_from_quotations(text, expected):
    assert is_chinese(text) is expected


def test_the_default_model_names_the_chinese_one(english):
    with pytest.raises(InputError, match=r"in Chinese.*--model chinese-large"):
        english("你好")
