"""In a script without spaces, a pipeline's segmenter reads the parser's transformer."""

import pytest

import elit_bert
from elit_bert.config import InputConfig
from elit_bert.training import train as training
from tests.support import SMALL, TRAIN

CHINESE = TRAIN.with_name("zh-train.conllu")


def test_both_models_of_a_chinese_pipeline_read_the_transformer(bert, tmp_path):
    sentences = list(elit_bert.read(CHINESE))[:4]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(training.ON_TRANSFORMER, "training.steps", 1)
        settings = SMALL | {"training.steps": 1}
        elit_bert.train("pipeline", sentences, tmp_path, bert=bert, settings=settings)
    pipeline = elit_bert.load(tmp_path)
    assert [model.sources.bert.folder for model in pipeline.models] == [bert, bert]
    assert "".join(word.form for s in pipeline("我们走了。") for word in s) == "我们走了。"


@pytest.mark.parametrize(("corpus", "has_bert"), [(TRAIN, True), (CHINESE, False)])
def test_other_segmenters_read_none(bert, corpus, has_bert):
    parser = InputConfig(bert=str(bert) if has_bert else "none")
    assert training.segmenter_config(parser, list(elit_bert.read(corpus))).inputs.bert == "none"
