import json
from itertools import product

import numpy as np
import pytest

import elit_bert
from elit_bert import InputError, Sentence
from elit_bert.corpus.span_labels import SCHEMES, closest_scheme, read_spans, write_spans
from elit_bert.tasks.spans import SpanHead
from tests.support import SMALL, TRAIN

PEOPLE, PLACES = ["Ida", "Tom Lee", "Mia van Dam"], ["Rome", "New Delhi"]
LEARNS = SMALL | {"training.steps": 60, "training.learning_rate": 0.02, "inputs.min_count": 1}
WRITTEN = {
    "iob1": "I-PER I-PER I-PER B-PER O I-LOC",
    "bio": "B-PER I-PER I-PER B-PER O B-LOC",
    "ioe": "I-PER I-PER E-PER E-PER O E-LOC",
    "bioes": "B-PER I-PER E-PER S-PER O S-LOC",
    "bilou": "B-PER I-PER L-PER U-PER O U-LOC",
    "bmes": "B-PER M-PER E-PER S-PER O S-LOC",
}


def corpus(scheme="bio", row="{word}\t{label}"):
    """Sentences such as "Show Ida Tom Lee around Rome ."."""
    text = ""
    for first, second, place in product(PEOPLE, PEOPLE, PLACES):
        words, spans = ["Show"], []
        for phrase, kind in ((first, "PER"), (second, "PER"), ("around", ""), (place, "LOC")):
            spans += [(len(words), len(words) + len(phrase.split()), kind)] if kind else []
            words += phrase.split()
        pairs = zip([*words, "."], write_spans(spans, len(words) + 1, scheme), strict=True)
        rows = (row.format(n=n, word=w, label=label) for n, (w, label) in enumerate(pairs, 1))
        text += "\n".join(rows) + "\n\n"
    return text


def train(source, out, settings=None):
    options = {"bert": "none", "device": "cpu", "settings": LEARNS | (settings or {})}
    return elit_bert.train("spans", source, out, dev=source, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    (folder / "train.txt").write_text(corpus())
    return train(folder / "train.txt", folder / "model").folder


def predicted(source, models, name="out.txt", **options):
    elit_bert.predict_to(source, source.with_name(name), models, **options)
    return source.with_name(name).read_text("utf-8").replace("# predicted = NER\n", "")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_is_read_written_and_recognised(scheme):
    labels, spans = WRITTEN[scheme].split(), [(0, 3, "PER"), (3, 4, "PER"), (5, 6, "LOC")]
    assert read_spans(labels) == spans
    assert write_spans(spans, 6, scheme) == labels
    assert closest_scheme([labels]) == scheme


@pytest.mark.parametrize(
    ("scheme", "row", "opening"),
    [
        ("iob1", "{word} NN B-NP {label}", "-DOCSTART- -X- -X- O\n\n"),
        ("bioes", "{word}\t{label}", "-DOCSTART-\tO\n\n"),
        ("bio", "{n}\t{word}" + "\t_" * 7 + "\tGloss=x|NER={label}", ""),
    ],
)
def test_a_file_is_learned_and_written_back_as_it_was(scheme, row, opening, file, tmp_path):
    source = file(opening + corpus(scheme, row))
    model = train(source, tmp_path / "model")
    assert json.loads((model.folder / "run.json").read_text())["result"]["metric"] == "SPAN_F"
    # No gold label can pass through.
    wrong = file(source.read_text().replace("-PER", "-LOC"), "wrong.txt")
    expected = source.read_text().replace("NN B-NP", "_ _")  # They could not be marked as copied.
    for runtime in ("mxnet", "onnx"):
        assert predicted(wrong, model.folder, runtime=runtime) == expected


def test_no_scores_give_an_illegal_sequence():
    random, head = np.random.RandomState(0), SpanHead("ner", ["A", "B"], "bioes", bias=0)
    sentences = [Sentence.from_forms("x" * length) for length in random.randint(1, 9, 200)]
    scores, crf = 5 * random.randn(8, 200, 9), [random.randn(9, 9), *random.randn(2, 9)]
    head.decode(scores.copy(), sentences, *crf)
    legal = [
        t
        for t in product(head.labels, repeat=3)
        if list(t) == write_spans(read_spans(t), 3, "bioes")
    ]
    for row, sentence in enumerate(sentences):
        labels = sentence.span_labels("ner")
        assert labels == write_spans(read_spans(labels), len(labels), "bioes")
        if len(sentence) == 3:  # It is the best legal one, and no repair of another.
            paths = np.array([list(map(head.labels.index, tags)) for tags in legal])
            totals = scores[np.arange(3), row, paths].sum(axis=1) + crf[1][paths[:, 0]]
            totals += crf[0][paths[:, :-1], paths[:, 1:]].sum(axis=1) + crf[2][paths[:, -1]]
            assert tuple(labels) == legal[totals.argmax()]


def test_a_pipeline_gives_spans_with_their_characters(model, file):
    text = "It rained.  Show Ida Tom\nLee around New Delhi."
    pipeline = elit_bert.load(["english", model])
    sentence = pipeline(text, lines="wrapped")[-1]
    found = [(span.label, span.text, text[span.start : span.end]) for span in sentence.entities]
    assert found[1:] == [("PER", "Tom Lee", "Tom\nLee"), ("LOC", "New Delhi", "New Delhi")]
    assert sentence[0].head == 0
    record = json.loads(
        predicted(file(text), pipeline, "out.jsonl", lines="wrapped").splitlines()[-1]
    )
    last = {"label": "LOC", "text": "New Delhi", "start": 36, "end": 45, "words": [6, 7]}
    assert record["entities"][-1] == last
    (doc,) = elit_bert.to_spacy(pipeline(text, lines="wrapped"))
    assert (doc.ents[-1].label_, doc.ents[-1].start_char, doc.ents[-1].end_char) == ("LOC", 36, 45)
    assert "SpaceAfter=No|NER=I-LOC" in predicted(
        file(text), pipeline, "out.conllu", lines="wrapped"
    )


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("Show\nIda\n", "Show\tO\nIda\tB-PER\n"),
        ("Show\tB-LOC\nIda\tO\n", "Show\tO\nIda\tB-PER\n"),
        ("Show\tVB\nIda\tNNP\n", "Show\tVB\tO\nIda\tNNP\tB-PER\n"),
        ("Show VB B-VP\nIda NNP B-NP\n", "Show VB B-VP O\nIda NNP B-NP B-PER\n"),
    ],
)
def test_a_column_file_gains_a_column(given, written, model, file, caplog):
    source = file(f"{given}\n" * 3)
    assert predicted(source, model) == f"{written}\n" * 3
    elit_bert.write(elit_bert.load(model).predict(elit_bert.read(source)), source)
    assert source.read_text() == f"{written}\n" * 3
    assert not caplog.messages


def test_given_labels_can_be_kept(model, file):
    source = file("Show\tB-ORG\nIda\tO\nTom\t_\nLee\t_\naround\tO\nRome\t_\n.\tO\n")
    (sentence,) = elit_bert.predict(source, model, keep_existing=True, probabilities=True)
    assert [token.ner for token in sentence] == ["B-ORG", "O", "B-PER", "I-PER", "O", "B-LOC", "O"]
    assert sentence[5].probabilities["ner"] > 0.5 and not sentence[0].probabilities


def test_chunks_are_learned_when_asked_for(file, tmp_path):
    source = file(corpus(row="{word} NN {label} O").replace("PER", "NP").replace("LOC", "PP"))
    with pytest.raises(InputError, match="has no entities"):
        train(source, tmp_path / "model")
    model = train(source, tmp_path / "model", {"head.columns": "chunk"})
    (sentence,) = model.predict([["Show", "Ida", "Ida", "around", "Rome", "."]])
    assert [span.label for span in sentence.chunks] == ["NP", "NP", "PP"]
    with pytest.raises(InputError, match="find no entities; use english"):
        print(sentence.entities)


def test_a_treebank_may_label_only_the_words_in_spans(file, tmp_path):
    full = corpus(row="{n}\t{word}" + "\t_" * 7 + "\tNER={label}")
    source = file(full.replace("NER=O", "_"), "sparse.conllu")
    assert predicted(source, train(source, tmp_path / "model").folder) == full


def test_corpora_that_cannot_teach_spans_are_refused(file, tmp_path):
    with pytest.raises(InputError, match=r"en-train.conllu has no entities.*NER=B-PER"):
        train(TRAIN, tmp_path / "model")
    with pytest.raises(InputError, match=r"line 1: .*word 2 has 'PER'"):
        train(file(corpus().replace("B-PER", "PER", 1)), tmp_path / "model")


def test_other_labels_are_another_run(file, tmp_path):
    briefly, text = {"training.steps": 1}, corpus(row="{word} NN {label}")
    train(file(text), tmp_path / "model", briefly)
    with pytest.raises(InputError, match="differs in training data"):
        train(file(text.replace("B-LOC", "O", 1)), tmp_path / "model", briefly)


def test_compare_takes_the_task(file, tmp_path):
    source, out = file(corpus()), tmp_path / "out"
    test = file(corpus().replace(".\tO", "!\tO"), "test.txt")
    options = {"dev": source, "test": test, "seeds": [1], "bert": "none", "settings": LEARNS}
    elit_bert.compare("spans", source, out, device="cpu", **options)
    (page,) = (path.read_text("utf-8") for path in out.glob("*.md"))
    assert "Span F1" in page and "| LOC " in page and "100.00" in page
