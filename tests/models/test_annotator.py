"""A sentence's analysis depends neither on its neighbours nor on how the work is divided."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import elit_bert
from elit_bert.corpus.contents import tree_fault
from elit_bert.models import annotator
from tests.stored.make import FOLDER
from tests.strategies import SEEDED
from tests.support import DEV

KNOWN = sorted({token.form for sentence in elit_bert.read(DEV) for token in sentence})
WORDS = st.sampled_from(KNOWN) | st.text("aZ9.é雨", min_size=1, max_size=6)
SENTENCES = st.lists(st.lists(WORDS, min_size=1, max_size=12), min_size=2, max_size=6)


@cache
def load(name, bert, runtime):
    return elit_bert.load([FOLDER / "format2" / name], bert=bert, runtime=runtime, device="cpu")


@pytest.mark.parametrize("name", ["tagger", "tree", "graph", "joint", "transition", "linear"])
@settings(SEEDED, max_examples=8)
@given(sentences=SENTENCES, block=st.integers(1, 80), batch=st.none() | st.integers(1, 40))
def test_batches_and_blocks_do_not_matter(name, bert, runtime, sentences, block, batch):
    pipeline = load(name, bert, runtime)
    alone = [pipeline([words])[0] for words in sentences]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(annotator, "BLOCK_WORDS", block)
        assert pipeline(sentences, batch_words=batch) == alone
    if "head" in pipeline.columns:
        assert not any(map(tree_fault, alone))


def test_an_enormous_paragraph_is_annotated_in_parts(monkeypatch):
    pipeline = elit_bert.load(["english-fast"], device="cpu")
    text = "The cat sat on the mat. " * 40
    whole, sizes, complete = pipeline(text), [], pipeline.complete

    def recorded(block, *arguments):
        sizes.append(sum(map(len, block)))
        complete(block, *arguments)

    monkeypatch.setattr(annotator, "BLOCK_WORDS", 35)
    monkeypatch.setattr(pipeline, "complete", recorded)
    assert pipeline(text) == whole
    assert sizes == [70] * 4


@pytest.mark.parametrize("given", [[["Go", "."], ["a"] * 9], "Go.\n" + "a " * 9])
def test_a_long_sentence_is_refused_before_its_block_is_annotated(given, english, monkeypatch):
    monkeypatch.setattr(english, "complete", lambda *_: pytest.fail("the block was annotated"))
    with pytest.raises(elit_bert.InputError, match="it has 9 words, and --max-words is 8"):
        english(given, max_words=8, lines="sentence")


def test_a_model_can_be_called_like_a_pipeline(english):
    words = [["Rain", "fell", "."]]
    assert english.models[-1](words) == english(words)


@pytest.mark.parametrize("has_tree", [True, False])
def test_a_graph_goes_only_with_the_tree_that_the_input_had(has_tree, bert):
    parser, tagger = load("tree", bert, "onnx"), load("tagger", bert, "onnx")
    sentence = next(iter(elit_bert.read(DEV)))
    sentence.clear([] if has_tree else ["head", "deprel"])
    parsed = elit_bert.Pipeline([*parser.models, *parser.models])([sentence])
    for (result,) in (parsed, tagger(parsed)):
        assert any(token.edges for token in result) != has_tree
