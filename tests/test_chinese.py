"""The included Chinese models, on text as people write it."""

import pickle

import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.errors import UnavailableError
from elit_bert.models.folder import INCLUDED_MODELS
from elit_bert.models.language import is_chinese
from tests.support import run_command

SHORT = "我们今天见面。"
TEXT = (
    "他说：“我们明天去北京大\n学。”大家都很高兴。“你真的要去吗？”\n\n"
    "LeBron James 在 2020 年訪問了臺灣,花了1,280.50元.請看https://example.com/a?b=1。"
)


@pytest.fixture(scope="module", params=["chinese", "chinese-large"])
def chinese(request):
    try:
        return elit_bert.load(request.param)
    except UnavailableError as error:
        pytest.skip(str(error))


def test_both_scripts_get_sentences_words_trees_and_entities(chinese):
    first, second, question, mixed, address = found = chinese(TEXT, lines="wrapped")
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


def test_a_dictionary_keeps_terms_whole(chinese):
    (sentence,) = chinese("我用iPhone 15 Pro看《三体》。", dictionary=["iPhone 15 Pro", "三体"])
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


def test_chinese_text_chooses_the_default_model(file, caplog):
    with caplog.at_level("INFO", "elit_bert"):
        (sentence,) = elit_bert.predict(file(SHORT, "zh.txt"))
    assert sentence.forms == ["我们", "今天", "见面", "。"]
    assert "the model is `chinese`" in caplog.text
    default = pickle.loads(pickle.dumps(elit_bert.load(dictionary=["今天见面"])))
    assert default(SHORT)[0].forms == ["我们", "今天见面", "。"]
    assert default("It rains.")[0][1].lemma == "rain"


def test_one_output_has_one_language_but_a_folder_may_have_both(file, tmp_path):
    zh, en = file(SHORT, "zh.txt"), file("It rained all day.", "en.txt")
    for files in ([zh, en], [en, zh]):
        with pytest.raises(InputError, match="each language apart"):
            list(elit_bert.predict(files))
    elit_bert.predict_to([zh, en], out_dir=tmp_path / "out")
    outputs = sorted((tmp_path / "out").glob("*.gz"))
    assert [next(elit_bert.read(path))[0].form for path in outputs] == ["It", "我们"]
    with_code = file("请运行 import numpy as np and print it", "code.txt")
    assert len(list(elit_bert.predict([zh, with_code]))) == 2


def test_workers_and_shards_take_the_chinese_model_too(file):
    text = file(f"{SHORT * 5}\n\n" * 700 + "The end.\n", "zh.txt")
    named = run_command("predict", text, "--model", "chinese", "--threads", "1").stdout
    assert run_command("predict", text, "--threads", "2").stdout == named
    last = run_command("predict", text, "--shard", "701/701").stdout
    assert b"end" in last and named.endswith(last)


def test_an_english_model_that_is_named_keeps_chinese_text(caplog):
    assert elit_bert.load("english-fast")(SHORT)[0].forms != ["我们", "今天", "见面", "。"]
    assert caplog.messages == ["the text seems to be in Chinese, but the model is English"]
