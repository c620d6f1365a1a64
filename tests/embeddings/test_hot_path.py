"""The code that works on whole blocks gives what a plain loop over the words gives."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import elit_bert
from elit_bert.config import InputConfig
from elit_bert.embeddings.bert.embedder import _pool
from elit_bert.embeddings.bert.tokenizer import Subwords
from elit_bert.embeddings.features import (
    RESERVED_ENTRIES,
    Featurizer,
    collect_vocabularies,
    spelling,
    word_shape,
)
from tests.support import DEV, TEST


@given(st.text("aAbéÉßǅⅷʰ中1²-", max_size=12))
@example("Ab")
@example("中a")
def test_a_words_shape_follows_its_letters(form):
    kinds = [
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in form
    ]
    assert word_shape(form) == "".join("".join(run)[:2] for _, run in groupby(kinds))[:8]


def test_each_word_of_a_block_gets_its_own_entries():
    config = InputConfig(spelling_size=4, min_count=1)
    vocabularies = collect_vocabularies(config, list(elit_bert.read(DEV)))
    sentences = list(elit_bert.read(TEST))
    examples = Featurizer(config, vocabularies, False, None, []).examples(sentences)

    def ids(table, keys):
        entries = [*RESERVED_ENTRIES, *vocabularies[table]]
        return [entries.index(key) if key in entries else 0 for key in keys]

    for sentence, (_, _, (words, spellings)) in zip(sentences, examples, strict=True):
        assert words.tolist() == [ids("words", [form.lower()]) for form in sentence.forms]
        assert spellings.tolist() == [ids("spelling", spelling(form)) for form in sentence.forms]


@pytest.mark.parametrize("pooling", ["average", "last"])
def test_a_words_vector_comes_from_its_own_subwords(pooling):
    counts = np.array([1, 3, 1, 2, 11, 1])
    states = np.random.default_rng(0).standard_normal((counts.sum(), 4), np.float32)
    words = np.split(states, np.cumsum(counts)[:-1])
    plain = [word.mean(axis=0) if pooling == "average" else word[-1] for word in words]
    pooled = _pool(states, Subwords(np.arange(len(states)), counts), pooling)
    np.testing.assert_allclose(pooled, plain, atol=1e-6)
