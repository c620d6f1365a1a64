"""A joint model learns entities and chunks beside its other columns."""

import numpy as np
import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.tasks.spans import SpanHead, merge_span_files
from tests.tasks.test_spans import LEARNS, corpus

WORDS = ["Show", "Tom", "Lee", "Ida", "around", "New", "Delhi", "."]
ENTITIES = [("PER", "Tom Lee"), ("PER", "Ida"), ("LOC", "New Delhi")]


def treebank(misc="_"):
    """The sentences of `corpus`, in which every word hangs on the first."""
    text = corpus(row="{n}\t{word}\t_\tX\t_\t_\t1\tdep\t_\t" + misc)
    return text.replace("Show\t_\tX\t_\t_\t1\tdep", "Show\t_\tVERB\t_\t_\t0\troot")


def files(folder, *texts):
    paths = [folder / f"{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def train(paths, out, settings=None):
    # The trees are learned at once, so only the last step is scored.
    settings = LEARNS | {"training.eval_steps": 60} | (settings or {})
    return elit_bert.train("joint", paths, out, dev=paths, bert="none", settings=settings)


@pytest.mark.parametrize(
    "texts",
    [
        [treebank("NER={label}")],
        [corpus(), treebank().replace("Show", "Lead", 17)],
    ],
    ids=["one file", "files that share one sentence"],
)
def test_entities_are_learned_beside_tags_and_trees(texts, tmp_path):
    model = train(files(tmp_path, *texts), tmp_path / "model")
    assert model.columns == ["upos", "head", "deprel", "ner"]
    for runtime in ("mxnet", "onnx"):
        (sentence,) = elit_bert.load(model.folder, runtime=runtime)([WORDS])
        assert [(span.label, span.text) for span in sentence.entities] == ENTITIES
        assert [token.head for token in sentence] == [0] + [1] * 7


def test_spans_move_to_the_treebanks_sentence_with_the_same_words(tmp_path):
    paths = files(tmp_path, corpus() + "Rome\tB-LOC\n", treebank())
    given = list(elit_bert.read(paths))
    *merged, alone = merge_span_files(given)
    assert merged == [
        gold.with_span_labels("ner", spans.span_labels("ner"))
        for spans, gold in zip(given[:18], given[19:], strict=True)
    ]
    assert (alone[0].form, alone[0].ner, alone[0].xpos) == ("Rome", "B-LOC", "_")
    assert given == list(elit_bert.read(paths))


def test_only_a_file_with_spans_teaches_that_a_word_is_outside_them(tmp_path):
    sparse = treebank("NER={label}").replace("NER=O", "_")
    merged = merge_span_files(list(elit_bert.read(files(tmp_path, sparse, treebank()))))
    assert (merged[0][0].ner, merged[-1][0].ner) == ("O", "_")


def test_the_first_word_follows_the_root_as_it_would_a_word_outside_spans():
    head = SpanHead("ner", ["PER"], "bio", 0, is_joint=True)
    transitions, sentence = np.zeros((5, 5)), elit_bert.Sentence.from_forms(["Ida"])
    transitions[0, head.labels.index("S-PER")] = 1
    head.decode(np.zeros((2, 1, 5)), [sentence], transitions, np.eye(5)[0] * 9, np.zeros(5))
    assert sentence[0].ner == "B-PER"
    assert head.targets([sentence])[0][:, 0].tolist() == [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1]]


def test_a_faulty_label_is_refused(tmp_path):
    paths = files(tmp_path, treebank("NER={label}").replace("B-LOC", "LOC", 1))
    with pytest.raises(InputError, match=r"0.txt, line 1.*word 5 has 'LOC'"):
        train(paths, tmp_path / "model")


def test_spans_can_be_turned_off_or_demanded(tmp_path):
    with_spans, without = files(tmp_path, treebank("NER={label}"), treebank())
    model = train([with_spans], tmp_path / "model", {"head.spans": False, "training.steps": 1})
    assert model.columns == ["upos", "head", "deprel"]
    with pytest.raises(InputError, match=r"head.spans is true, but .*1.txt has no entities"):
        train([without], tmp_path / "other", {"head.spans": True})
